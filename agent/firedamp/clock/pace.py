"""How far apart a sensor's readings are, and whether their timestamps keep pace with real time."""

from math import inf
from typing import NamedTuple

from firedamp.state import Records, Stateful, stored

DELAY_SECONDS = 35.0
"""How late a live reading may be: 30 s on its way, and a few for clocks of whole seconds."""
DRIFT = 0.01
"""The share of the time that a sound clock may gain or lose."""
PACE_SECONDS, PACE_ARRIVALS = 60.0, 3
"""Timestamps must keep pace for this long, and over this many arrivals."""
BATCH_SECONDS = 5.0
"""Readings that come within this time are one arrival."""


class Arrival(NamedTuple):
    now: float
    offset: float
    """The highest among its readings, of timestamp less arrival time."""
    readings: int


class Pace(Stateful):
    """Live readings keep their offset, give or take their delay. A backlog gains on it.

    >>> live, backlog = Pace(), Pace()
    >>> for now, delay in (0, 20), (40, 5), (80, 25):
    ...     live.add(now, offset=-delay)
    ...     backlog.add(now, offset=0.1 * now)
    >>> live.steady_offset(), backlog.steady_offset()
    (-5.0, None)
    """

    STATE = stored(arrivals=Records("arrivals", Arrival))

    def __init__(self) -> None:
        self.arrivals: list[Arrival] = []
        """The last ones, and no more than it takes to judge."""

    def add(self, now: float, offset: float) -> None:
        arrivals = self.arrivals
        if arrivals and now - (last := arrivals[-1]).now < BATCH_SECONDS:
            arrivals[-1] = Arrival(last.now, max(last.offset, offset), last.readings + 1)
            return
        arrivals.append(Arrival(now, offset, 1))
        while len(arrivals) > PACE_ARRIVALS and now - arrivals[1].now >= PACE_SECONDS:
            del arrivals[0]

    def steady_offset(self) -> float | None:
        """The highest offset of the last arrivals, if they have kept pace."""
        if len(self.arrivals) < PACE_ARRIVALS:
            return None
        times, offsets, readings = zip(*self.arrivals, strict=True)
        seconds, highest = times[-1] - times[0], max(offsets)
        if seconds < PACE_SECONDS or readings[-1] < readings[-2]:  # a batch may not be over
            return None
        # A slow backlog gains no more than delays vary, but it gains along a straight line.
        rate = (offsets[-1] - offsets[0]) / seconds
        gains = rate > 2 * DRIFT and all(
            abs(offsets[0] + rate * (now - times[0]) - offset) < 1
            for now, offset, _ in self.arrivals
        )
        scattered = highest - min(offsets) > DELAY_SECONDS + DRIFT * seconds
        return None if gains or scattered else float(highest)


class Period(Stateful):
    """The usual time between events: the shortest of the last three, so that no outage counts.

    >>> period = Period()
    >>> for time in 0, 600, 600.5, 4000:
    ...     period.add(time)
    >>> period.seconds
    600
    """

    STATE = stored(seconds="seconds", _last="_last", _intervals="_intervals")

    def __init__(self, burst_seconds: float = 1.0) -> None:
        self._burst_seconds = burst_seconds
        self.seconds = 0.0
        """Zero until there have been two."""
        self._last = inf
        self._intervals: list[float] = []

    @property
    def typical(self) -> float:
        """The median of the last five, which one early event does not shorten either."""
        return sorted(self._intervals)[(len(self._intervals) - 1) // 2] if self._intervals else 0.0

    def start(self, time: float) -> None:
        """Take an event whose distance from the last one means nothing."""
        self._last = time

    def add(self, time: float) -> None:
        interval, self._last = abs(time - self._last), time
        if self._burst_seconds < interval < inf:
            intervals = self._intervals
            intervals.append(interval)
            del intervals[:-5]
            self.seconds = min(intervals[-3:])
