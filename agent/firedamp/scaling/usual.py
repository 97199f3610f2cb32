"""Where the target has lately been on routine days."""

from collections import deque
from math import inf, isnan, nan
from operator import sub

from firedamp.state import State, Stateful, stored

BLOCKS = 96
"""Of one horizon each: two days at a horizon of half an hour."""
NEWEST_BLOCKS = 2
"""These are left out, so that a rise is not its own reference."""
LATE_BLOCKS = 4
QUANTILE = 0.85
"""An earlier surge that took up less than the rest of the blocks does not become usual."""
SWING_QUANTILE = 0.6
FIRST_BLOCK_SLOTS = 3


class UsualRange(Stateful):
    """`high` is the level that most horizons stayed under, and `low` that which most stayed over.

    `floor` and `ceiling` also take in a level that has lately held for a whole horizon. `swing` is
    the usual distance between a horizon's lowest and highest value. All are NaN at first.

    >>> usual = UsualRange(horizon=3)
    >>> for value in [1, 2, 3] * 10 + [9, 9, 9] + [1, 2, 3] * 10:
    ...     usual.add(value)
    >>> usual.low, usual.high, usual.swing
    (1, 3, 2)
    """

    STATE = stored(_lows="_lows", _highs="_highs", _low="_low", _high="_high", _slots="_slots")

    def __init__(self, horizon: int) -> None:
        self.low = self.high = self.floor = self.ceiling = self.swing = nan
        self._block_slots = max(horizon, 2)
        self._lows: deque[float] = deque(maxlen=BLOCKS + NEWEST_BLOCKS)
        self._highs: deque[float] = deque(maxlen=BLOCKS + NEWEST_BLOCKS)
        self._low, self._high, self._slots = inf, -inf, 0  # of the open block

    def add(self, value: float) -> None:
        if isnan(value):
            return
        if value < self._low:
            self._low = value
        if value > self._high:
            self._high = value
        self._slots += 1
        # The first blocks are short, so that a sensor's first hour has a reference too.
        if self._slots >= min(self._block_slots, FIRST_BLOCK_SLOTS * (len(self._lows) + 1)):
            self._lows.append(self._low)
            self._highs.append(self._high)
            self._low, self._high, self._slots = inf, -inf, 0
            self._summarise()

    def restore(self, state: State) -> None:
        super().restore(state)
        if self._lows:
            self._summarise()

    def _summarise(self) -> None:
        count = max(len(self._lows) - NEWEST_BLOCKS, 1)
        lows, highs = list(self._lows)[:count], list(self._highs)[:count]
        rank = int(QUANTILE * (count - 1))
        self.low, self.high = sorted(lows)[-1 - rank], sorted(highs)[rank]
        self.floor = min(self.low, *list(self._highs)[-LATE_BLOCKS:])
        self.ceiling = max(self.high, *list(self._lows)[-LATE_BLOCKS:])
        self.swing = sorted(map(sub, highs, lows))[int(SWING_QUANTILE * (count - 1))]
