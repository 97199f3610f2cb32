"""How far apart a sensor's readings are, and whether their timestamps keep pace with real time."""

from statistics import correlation
from typing import NamedTuple

from firedamp.state import Records, Stateful, stored

DELAY_SECONDS = 31.0
"""How late a live reading may be: 30 s on its way, and one for a clock of whole seconds."""
DRIFT = 0.01
"""The share of the time that a sound clock may gain or lose."""
PACE_SECONDS = 60.0
PACE_ARRIVALS = 3
"""Timestamps must keep pace for this long, and over this many arrivals."""
MEMORY_SECONDS = 180.0
"""They are judged over this long, and one arrival more, once there have been so many."""
PAUSE_SECONDS = 5.0
"""Readings with no such pause between them are one arrival, for up to `DELAY_SECONDS`."""
STEADY_SHARE = 0.04
STEADY_ERRORS = 12
"""A steady gain is over this share of the time, and this many times its standard error."""


class Arrival(NamedTuple):
    began: float
    ended: float
    offset: float
    """The highest among its readings, of timestamp less arrival time."""
    readings: int


class Pace(Stateful):
    """Live readings keep their offset, give or take their delay. A backlog gains on it.

    >>> live, backlog = Pace(), Pace()
    >>> for now, delay in (0, 20.0), (40, 5.0), (80, 25.0):
    ...     live.add(now, offset=-delay)
    ...     backlog.add(now, offset=0.1 * now)
    >>> live.steady()[0], backlog.steady()
    (-5.0, None)
    """

    STATE = stored(arrivals=Records("arrivals", Arrival))

    def __init__(self) -> None:
        self.arrivals: list[Arrival] = []

    def add(self, now: float, offset: float) -> None:
        arrivals, new = self.arrivals, Arrival(now, now, offset, 1)
        for began, ended, highest, readings in arrivals[-1:]:
            if now - ended < PAUSE_SECONDS and now - began < DELAY_SECONDS:
                new = Arrival(began, now, max(highest, offset), readings + 1)
                del arrivals[-1]
        arrivals.append(new)
        while len(self._whole()) > PACE_ARRIVALS + 1 and now - arrivals[1].ended >= MEMORY_SECONDS:
            del arrivals[0]

    def steady(self) -> tuple[float, float] | None:
        """If the last arrivals have kept pace: their highest offset, and a bound on the clock's.

        The bound is from the most delayed of them. Drift widens it, so it is as at time zero.
        """
        if len(arrivals := self._whole()) < PACE_ARRIVALS:
            return None
        offsets = [each.offset for each in arrivals]
        seconds = arrivals[-1].ended - arrivals[0].ended
        lowest, highest = min(offsets), max(offsets)
        if seconds < PACE_SECONDS or highest - lowest > DELAY_SECONDS + DRIFT * seconds:
            return None
        # A slow backlog gains no more than delays vary, but it gains along a straight line.
        if offsets[-1] - offsets[0] > STEADY_SHARE * seconds:
            fit = correlation([each.ended for each in arrivals], offsets) ** 2
            if fit * (len(offsets) - 2) > STEADY_ERRORS**2 * (1 - fit):
                return None
        return highest, lowest + DELAY_SECONDS - DRIFT * arrivals[offsets.index(lowest)].ended

    def _whole(self) -> list[Arrival]:
        """The last arrival may be a batch that is not over."""
        match self.arrivals:
            case [*_, before, last] if last.readings < before.readings:
                return self.arrivals[:-1]
        return self.arrivals


class Period(Stateful):
    """The usual time between events: the shortest of the last three, so that no outage counts.

    >>> period = Period()
    >>> for interval in 600, 3400:
    ...     period.add(interval)
    >>> period.seconds
    600
    """

    STATE = stored(_intervals="_intervals")

    def __init__(self) -> None:
        self._intervals: list[float] = []

    @property
    def seconds(self) -> float:
        return min(self._intervals, default=0)

    def add(self, interval: float) -> None:
        self._intervals = [*self._intervals[-2:], interval]
