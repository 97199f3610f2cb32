"""How far one input usually moves within a horizon: the unit in which a network sees it."""

from collections import deque
from math import sqrt

from firedamp.scaling.running import FadingMean
from firedamp.state import Stateful, stored

HALF_LIFE_HORIZONS = 300
LASTING_HALF_LIFE_HORIZONS = 5000
FLOOR_SHARE = 0.5
"""Of the lasting spread. A quiet week must not turn the next shift's first cut into an outburst."""
MOST_SPREADS = 8
"""No single change, such as that of a calibration, counts for more."""
LEAST_SPREAD = 1e-6
OVERSIZE, GROSS_OVERSIZE = 3, 10
"""Ratios of a spread to the largest of the recent values."""


class Spread(Stateful):
    """The running RMS of horizon-long changes. It is never zero.

    >>> spread = Spread(horizon=1)
    >>> for value in 1, 3, 1, 3, 1:
    ...     spread.add(value)
    >>> spread.value, spread.changes
    (2.0, 4.0)
    """

    STATE = stored(value="value", _recent="_recent", _lasting="_lasting", _past="_past")

    def __init__(self, horizon: int) -> None:
        self.value = LEAST_SPREAD
        self._horizon = horizon
        self._recent = FadingMean(HALF_LIFE_HORIZONS * horizon)
        self._lasting = FadingMean(LASTING_HALF_LIFE_HORIZONS * horizon)
        self._past: deque[float] = deque(maxlen=horizon)

    @property
    def changes(self) -> float:
        """How many changes it rests on."""
        return self._recent.weight

    def add(self, value: float) -> None:
        """The next slot's value. A slot without one calls for `interrupt`."""
        past, recent, lasting = self._past, self._recent, self._lasting
        if steps := len(past):
            # With less than a horizon behind it, a change is stretched as a random walk's would be.
            change, most = value - past[0], MOST_SPREADS * self.value
            square = change * change * self._horizon / steps
            if square > most * most and recent.value:
                square = min(square, max(most * most, 0.01 * min(past[0] ** 2, value**2)))
            recent.add(square)
            lasting.add(square)
            floor = FLOOR_SHARE**2 * lasting.value
            rms = sqrt(recent.value if recent.value > floor else floor)
            self.value = max(rms, 1e-5 * abs(value), LEAST_SPREAD)
        past.append(value)

    def interrupt(self) -> None:
        self._past.clear()


class Oversize(Stateful):
    """Tells when a spread has long been far larger than the values themselves, and so is obsolete.

    >>> spread, oversize = Spread(horizon=1), Oversize(least_slots=1, most_slots=3)
    >>> for value in [1000, 2000] * 10:
    ...     spread.add(value)
    >>> [oversize.add(value, spread) for value in (200, 1000, 200, 200, 200)]
    [False, False, False, False, True]
    """

    STATE = stored(_slots="_slots", _peak="_peak")

    def __init__(self, least_slots: float, most_slots: float) -> None:
        self._least_slots, self._most_slots = least_slots, most_slots
        self._slots, self._peak = 0, 0.0

    def add(self, value: float, spread: Spread) -> bool:
        if OVERSIZE * abs(value) >= spread.value or spread.value <= LEAST_SPREAD:
            self._slots, self._peak = 0, 0.0
            return False
        self._slots, self._peak = self._slots + 1, max(self._peak, abs(value))
        # A spread expires sooner if it is far out of proportion or rests on little evidence.
        share = min(GROSS_OVERSIZE * self._peak / spread.value, 1) or 1
        needed = min(share * self._most_slots, spread.changes / 2)
        if obsolete := self._slots >= max(needed, self._least_slots):
            self._slots, self._peak = 0, 0.0
        return obsolete
