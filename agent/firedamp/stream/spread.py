"""How far one input usually moves within a horizon: the unit in which a network sees it."""

from collections import deque
from math import isnan, nan, sqrt

from firedamp.state import Stateful
from firedamp.stream.running import FadingMean

HALF_LIFE_HORIZONS = 300
LASTING_HALF_LIFE_HORIZONS = 5000
FLOOR_SHARE = 0.5
"""Of the lasting spread. A quiet week must not turn the next shift's first cut into an outburst."""
MOST_SPREADS = 8
"""No single change, such as that of a calibration, counts for more."""


class Spread(Stateful):
    """The running RMS of horizon-long changes. It is never zero.

    >>> spread = Spread(horizon=1)
    >>> for value in 1, 3, 1, 3, 1:
    ...     spread.add(value)
    >>> spread.value, spread.changes
    (2.0, 4.0)
    """

    STATE = ("value", "_recent", "_lasting", "_past")

    def __init__(self, horizon: int) -> None:
        self.value = 1e-6
        self._horizon = horizon
        self._recent = FadingMean(HALF_LIFE_HORIZONS * horizon)
        self._lasting = FadingMean(LASTING_HALF_LIFE_HORIZONS * horizon)
        self._past: deque[float] = deque(maxlen=horizon)

    @property
    def changes(self) -> float:
        """How many it rests on."""
        return self._recent.n

    def add(self, value: float) -> None:
        """The next slot's value, or NaN in an outage."""
        if isnan(value):
            return self.interrupt()
        past = self._past
        earlier, steps = past[0] if past else nan, len(past)
        past.append(value)
        if not steps:
            return None
        # With less than a horizon behind it, a change is stretched as a random walk's would be.
        square = (value - earlier) ** 2 * self._horizon / steps
        if square > (most := (MOST_SPREADS * self.value) ** 2) and self._recent.get():
            square = min(square, max(most, (0.1 * earlier) ** 2))
        self._recent.add(square)
        self._lasting.add(square)
        variance = max(self._recent.get(), FLOOR_SHARE**2 * self._lasting.get())
        self.value = max(sqrt(variance), 1e-5 * abs(value), 1e-6)
        return None

    def interrupt(self) -> None:
        self._past.clear()
