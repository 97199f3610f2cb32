"""What goes into the engine. The same events in the same order give the same messages.

The engine reads no clock, so every event brings two. `now` is monotonic seconds and never goes
back, not even across a restart; silence and grace follow it. `wall` is the gateway's idea of
the date, which may be decades off; it stamps `expires`, and dates readings that have no time.
"""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(slots=True)  # never changed, but a frozen one takes four times as long to make
class Reading:
    """One finite value from one sensor, scaled but not yet checked against its range."""

    now: float
    wall: float
    sensor: str
    value: float
    time: float | None = None
    """The payload's time in epoch seconds, before the year 9000. None: it counts at arrival."""
    stored: bool = False
    """A broker or device kept it for a while (retained, queued, or marked historical)."""
    calibrating: bool = False
    """The device says that it is being calibrated."""
    age_seconds: float = 0.0
    """How much earlier `time` is than its message's own time. No clock skew explains that."""
    history: bool = False
    """It is never current: the device says that it is old, or its time is unreadable."""
    suspect: bool = False
    """It may be no measurement of this sensor: its alias is a guess, or its quality uncertain."""

    @property
    def alarm_only(self) -> bool:
        """It is suspect, or of any age. It can raise an alarm, but ends none and feeds no model."""
        return self.suspect or (self.stored and self.time is None)


@dataclass(frozen=True, slots=True)
class Rejection:
    """A payload, or a record in one, that gave no reading."""

    now: float
    wall: float
    sensor: str
    reason: str
    """From a fixed list in the code, never from a payload: it becomes a metric's label."""
    fault: bool = False
    """The sensor reports a fault (a code, bad quality, a death), so it is no longer trusted."""
    unreadable: bool = False
    """No longer set or read. Journals store fields by position, so it keeps its place."""
    sent: str | None = None
    """What came in place of a reading, as short text for people."""
    time: float | None = None
    """A fault's own time, if it has one. It shows the sensor's clock, as a reading's does."""


@dataclass(frozen=True, slots=True)
class LinkLost:
    """Readings may have been missed. It changes alarm states only, until the next fresh reading."""

    now: float
    wall: float
    sensor: str | None = None
    """The one sensor that is affected. None stands for all."""
    reason: str = "link lost"
    """From a fixed list in the code, like a rejection's."""


@dataclass(frozen=True, slots=True)
class Tick:
    """Time has passed. Needed only once `now` reaches `Engine.due`."""

    now: float
    wall: float
    listening: bool = True
    """False while readings may be waiting at the broker, so that no slot closes without them."""


@dataclass(frozen=True, slots=True)
class Started:
    """The process has started, and may have missed readings since the last event."""

    now: float
    wall: float
    same_boot: bool = False
    """The gateway has not rebooted since that event, so `now` has counted the whole pause."""


@dataclass(frozen=True, slots=True)
class Maintenance:
    """Someone declares that a sensor is being calibrated. Zero seconds ends it."""

    now: float
    wall: float
    sensor: str
    seconds: float


@dataclass(frozen=True, slots=True)
class Reset:
    """A forecast is to forget what it has learned."""

    now: float
    wall: float
    forecast: str


@dataclass(frozen=True, slots=True)
class ClockReset:
    """Someone declares that a sensor's clock was set back, and that its readings are live."""

    now: float
    wall: float
    sensor: str


@dataclass(frozen=True, slots=True)
class Overload:
    """Readings come faster than they are handled, or no longer do. Forecasts are shed meanwhile."""

    now: float
    wall: float
    shedding: bool


Event: TypeAlias = (
    Reading | Rejection | Tick | Started | Maintenance | Reset | ClockReset | Overload | LinkLost
)
