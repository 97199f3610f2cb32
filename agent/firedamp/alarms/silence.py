"""For how long a sensor's reading is trusted, and what it means when no other follows."""

from math import inf

from firedamp.alarms import problems
from firedamp.messages import Problem
from firedamp.state import Stateful, stored

SILENT_READINGS = 3
"""A default `max_silence` is this many of a slow sensor's usual gaps, within its bounds."""
SLOW_SHARE = 0.95
"""Readings that come this share of `max_silence` apart will often come just too late."""


class Silence(Stateful):
    """A sensor is slow if it falls silent before it has been heard for the `shortest` silence.

    A forecast's long step may stretch the default `max_silence`, but only for such a sensor.

    >>> fast, slow = Silence(300.0, 10800.0), Silence(300.0, 10800.0)
    >>> for reading in range(3):
    ...     fast.hear(10.0 * reading)
    ...     slow.hear(600.0 * reading)
    >>> fast.seconds, slow.seconds
    (300.0, 1800.0)
    """

    STATE = stored(heard="_heard", began="_began", gap="_gap", usual="usual_gap")

    def __init__(self, shortest: float, longest: float) -> None:
        self._shortest, self._longest = shortest, longest
        self._heard = self._began = self._gap = inf
        self.usual_gap = 0.0
        """Of a slow sensor: the shorter of the last two, so that no outage counts. Else zero."""

    @property
    def seconds(self) -> float:
        return min(max(SILENT_READINGS * self.usual_gap, self._shortest), self._longest)

    def hear(self, now: float) -> None:
        gap, began = now - self._heard, min(self._began, now)
        if gap >= SLOW_SHARE * self._shortest:
            if self._heard - began < self._shortest:
                self.usual_gap, self._gap = min(gap, self._gap), gap
            began = now
        elif now - began >= self._shortest:
            self.usual_gap, self._gap = 0.0, inf
        self._heard, self._began = now, began

    def slowness(self, section: str) -> Problem | None:
        slow = self.usual_gap >= SLOW_SHARE * self.seconds
        return problems.slow(section, self.usual_gap, self.seconds) if slow else None
