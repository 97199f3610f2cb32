"""For how long a sensor's reading is trusted, and what it means when no other follows."""

from firedamp.alarms import problems
from firedamp.clock.pace import Period
from firedamp.messages import Problem
from firedamp.state import State, Stateful, stored

SILENT_READINGS = 3
"""A default `max_silence` is this many of the sensor's usual intervals, within its bounds."""
SLOW_SHARE = 0.95
"""Readings that come this share of `max_silence` apart will often come just too late."""
USUAL_READINGS = 500
"""A sensor whose readings used to come in time is only dropping out, for this many lapses."""


class Silence(Stateful):
    """A forecast's long step may stretch the default, but only for a sensor that is as slow.

    >>> fast, slow = Silence(300, 10800), Silence(300, 10800)
    >>> for reading in range(3):
    ...     fast.hear(10.0 * reading)
    ...     slow.hear(600.0 * reading)
    >>> fast.seconds, slow.seconds
    (300, 1800.0)
    """

    STATE = stored(arrivals="_arrivals", timely="_timely")

    def __init__(self, shortest: float, longest: float) -> None:
        self.seconds = self._shortest = shortest
        self._longest, self._arrivals = longest, Period()
        self._timely = 0  # how many more readings have lately come in time than have not

    def hear(self, now: float) -> None:
        """A current reading has come."""
        self._arrivals.add(now)
        self._stretch()
        timely = 0 < self._arrivals.seconds < SLOW_SHARE * self.seconds
        self._timely = min(self._timely + 1, USUAL_READINGS) if timely else max(self._timely - 1, 0)

    def slowness(self, section: str) -> Problem | None:
        period = self._arrivals.seconds
        if self._timely or period < SLOW_SHARE * self.seconds:
            return None
        return problems.slow(section, period, self.seconds)

    def problem(self, section: str) -> Problem:
        return self.slowness(section) or problems.silent(section, self.seconds)

    def restore(self, state: State) -> None:
        super().restore(state)
        self._stretch()

    def _stretch(self) -> None:
        usual = SILENT_READINGS * self._arrivals.typical
        self.seconds = min(max(usual, self._shortest), self._longest)
