"""For how long a sensor has given the same value."""

from math import nan

from firedamp.state import Stateful, stored


class Flatness(Stateful):
    """
    >>> flatness = Flatness()
    >>> [flatness.add(*reading) for reading in [(0.3, 100.0), (0.3, 160.0), (0.4, 170.0)]]
    [0.0, 60.0, 0.0]
    """

    STATE = stored(value="_value", began="_began")

    def __init__(self) -> None:
        self._value, self._began = nan, 0.0

    def add(self, value: float, elapsed: float) -> float:
        """Returns the seconds. `elapsed` is the readings' own time, which no clock's step moves."""
        if value != self._value or elapsed < self._began:
            self._value, self._began = value, elapsed
        return elapsed - self._began
