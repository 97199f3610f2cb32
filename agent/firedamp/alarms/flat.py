"""For how long a sensor has given the same value."""

from math import nan

from firedamp.state import Stateful, stored


class Flatness(Stateful):
    """A `late` value ends no spell, since it may be a buffer's. But it may be the first of one.

    >>> flatness = Flatness()
    >>> [flatness.add(*reading) for reading in [(0.3, 100.0), (0.3, 160.0), (0.4, 170.0)]]
    [0.0, 60.0, 0.0]
    >>> [flatness.add(*reading) for reading in [(0.5, 180.0, True), (0.5, 190.0)]]
    [0.0, 10.0]
    """

    STATE = stored(value="_value", began="_began", last="_last")

    def __init__(self) -> None:
        self._value, self._began = self._last = nan, 0.0  # the latter among late values too

    def add(self, value: float, elapsed: float, late: bool = False) -> float:
        """Returns the seconds. `elapsed` is the readings' own time, which no clock's step moves."""
        if value != self._last[0]:
            self._last = value, elapsed
        if value != self._value:
            if late:
                return 0.0
            self._value, self._began = self._last
        self._began = min(self._began, elapsed)
        return elapsed - self._began
