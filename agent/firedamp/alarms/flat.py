"""For how long a sensor has given the same value."""

from math import inf, nan

from firedamp.state import Stateful, stored


class Flatness(Stateful):
    """Counts in the times at which the readings were taken, which no clock's step moves.

    >>> flatness = Flatness()
    >>> readings = (0.3, 100.0, False), (0.5, 20.0, True), (0.3, 160.0, False), (0.4, 170.0, False)
    >>> [flatness.add(*reading) for reading in readings]
    [0.0, 0.0, 60.0, 0.0]
    """

    STATE = stored(value="_value", began="_began", latest="_latest")

    def __init__(self) -> None:
        self._value, self._began, self._latest = nan, -inf, -inf

    def add(self, value: float, taken: float, late: bool) -> float:
        """Returns the seconds. A late reading from before the spell does not end it."""
        self._latest = max(self._latest, taken)
        if value != self._value and not (late and taken < self._began):
            self._value, self._began = value, self._latest
        return self._latest - self._began
