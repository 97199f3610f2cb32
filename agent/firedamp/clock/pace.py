"""How far apart a sensor's readings are, and whether their timestamps keep pace with real time."""

from math import inf

from firedamp.state import Stateful, stored

TOLERANCE = 0.02
"""Timestamps keep pace while they gain or lose no more than this share of the time elapsed."""
BURST_SECONDS = 1.0
"""Readings that arrive closer together than this are one arrival."""
PATIENCE_ARRIVALS, PATIENCE_SECONDS = 2, 60.0
"""An offset that nothing has matched for this long is given up."""


class Pace(Stateful):
    """Counts the arrivals whose offset (timestamp less arrival time) matches an earlier one's.

    Only the newest reading of a batch has the true offset, so a reading that falls short is
    ignored. One that runs ahead starts the count again, as each reading of a backlog does.

    >>> live, backlog = Pace(), Pace()
    >>> [live.keeps(time, now) for time, now in [(0, 5), (5, 5), (10, 15), (15, 15)]]
    [False, False, False, True]
    >>> [backlog.keeps(time, now) for time, now in [(0, 0), (10, 9), (20, 18), (30, 27)]]
    [False, False, False, False]
    """

    STATE = stored(
        offset="offset",
        since="since",
        matches="matches",
        raced="raced",
        _matched="_matched",
        _gain="_gain",
        _misses="_misses",
        _time="_time",
        _now="heard",
    )

    def __init__(self) -> None:
        self.heard = 0.0
        """When the last reading came."""
        self.reset()

    def reset(self) -> None:
        self.offset = self.since = self._matched = 0.0
        self._gain = 0.0  # of the last reading that was near the offset
        self.matches = self._misses = 0
        self.raced = False
        """Some reading has run ahead since the last reset."""
        self._time = inf

    def keeps(self, time: float, now: float) -> bool:
        """Take a reading, and tell whether it is a new match."""
        gain, slack = time - now - self.offset, TOLERANCE * (now - self.since)
        in_order, self._time = time >= self._time, time
        self._misses, self.heard = self._misses + (now - self.heard >= BURST_SECONDS), now
        slipped = self._misses > PATIENCE_ARRIVALS and now - self._matched > PATIENCE_SECONDS
        if not in_order or gain > slack or (gain < -slack and slipped):
            self.raced |= in_order and gain > BURST_SECONDS
            self.offset, self.since, self._matched = time - now, now, now
            self.matches, self._misses, self._gain = 0, 0, 0.0
        elif gain >= -slack and now - self._matched >= BURST_SECONDS:
            # A backlog that has fallen short passes through the offset as it gains again.
            steady = gain - self._gain <= TOLERANCE * (now - self._matched) + BURST_SECONDS
            self.matches += steady
            self._misses, self._matched, self._gain = 0, now, gain
            return steady
        return False


class Period(Stateful):
    """The usual time between events: the shortest of the last three, so that no outage counts.

    >>> period = Period()
    >>> for time in 0, 600, 600.5, 4000:
    ...     period.add(time)
    >>> period.seconds
    600
    """

    STATE = stored(seconds="seconds", _last="_last", _intervals="_intervals")

    def __init__(self, burst_seconds: float = BURST_SECONDS) -> None:
        self._burst_seconds = burst_seconds
        self.seconds = 0.0
        """Zero until there have been two."""
        self._last = inf
        self._intervals: list[float] = []

    @property
    def typical(self) -> float:
        """The median of the last five, which one early event does not shorten either."""
        return sorted(self._intervals)[(len(self._intervals) - 1) // 2] if self._intervals else 0.0

    @property
    def settled(self) -> bool:
        """One interval alone may hide a missed event."""
        return len(self._intervals) > 1

    @property
    def regular(self) -> bool:
        """Whether the typical interval has come twice, so that it is no outage."""
        typical = self.typical
        return sum(abs(each - typical) < 0.2 * typical for each in self._intervals) > 1

    def shares_interval(self, other: "Period") -> bool:
        """Whether any recent intervals agree. Outages and clock steps may spoil all the rest."""
        return any(abs(a - b) < 0.1 * a for a in self._intervals for b in other._intervals)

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
