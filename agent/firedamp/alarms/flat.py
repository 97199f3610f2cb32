"""For how long a sensor has given the same value, whatever its clock has done meanwhile."""

from math import inf
from typing import NamedTuple

from firedamp.clock.sensor_clock import MAX_JUMP_SECONDS
from firedamp.state import Records, Stateful, stored


class SeenValue(NamedTuple):
    value: float
    time: float
    arrival: float = inf
    """On the gateway's monotonic clock. Infinite if that is not known."""


class Flatness(Stateful):
    """Counts in the readings' own time, and in monotonic time where their dates cannot tell.

    >>> flatness = Flatness()
    >>> flatness.add(0.3, time=1000.0, now=0.0), flatness.add(0.3, time=1060.0, now=1.0)
    (0.0, 60.0)
    >>> flatness.carry(time=9000.0, now=11.0)  # the clock was set
    >>> flatness.add(0.3, time=9000.0, now=11.0)
    70.0
    """

    STATE = stored(
        since="since", last=Records("last", SeenValue), misdated=Records("_misdated", SeenValue)
    )

    def __init__(self) -> None:
        self.since = inf
        self.last: SeenValue | None = None
        self._misdated: SeenValue | None = None

    def add(self, value: float, time: float, now: float) -> float:
        """Take a reading that is in order. Returns for how long the value has been the same."""
        if not self.last or value != self.last.value or time < self.since:
            self.since = time
        elif time - self.last.time > MAX_JUMP_SECONDS:  # no outage is that long
            self.carry(time, now)
        if (first := self._misdated) and value == first.value:
            self.since = min(self.since, time - (now - first.arrival))
            if self.last and first.time >= self.last.time:  # a queue comes all at once
                self.since = min(self.since, first.time)
        self.last, self._misdated = SeenValue(value, time, now), None
        return time - self.since

    def add_misdated(self, value: float, time: float, now: float) -> None:
        """One that is out of order may begin a flat spell. It ends none, since it may be old."""
        if not self._misdated or value != self._misdated.value:
            self._misdated = SeenValue(value, time, now)

    def carry(self, time: float, now: float) -> None:
        """Go on from a date that does not follow on from the last one."""
        if last := self.last:
            self.since += time - last.time - max(now - last.arrival, 0.0)
            self.last = SeenValue(last.value, time, now)
