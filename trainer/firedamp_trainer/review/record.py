"""What a review needs of a store, in the same form for a gateway's and for the surface's.

Times are on the date of the machine that kept the store, unless they are called a sensor's own.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from firedamp.messages import LIFETIME_SECONDS, Payload
from firedamp.surface import subscriber
from firedamp.units import Floats

CONTEXT_SECONDS = 86400.0
"""How much is read on either side of a period, for the warnings and exceedances at its edges."""
STOPPED = "the agent was stopped or had failed"
LEFT = "left the config"
_SAME_MOMENT_SECONDS = 0.05


class Period(NamedTuple):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def within(self, other: "Period") -> "Period":
        """Its `seconds` are negative if the two do not meet."""
        return Period(max(self.start, other.start), min(self.end, other.end))

    def widened(self, seconds: float) -> "Period":
        return Period(self.start - seconds, self.end + seconds)


class Outage(NamedTuple):
    period: Period
    why: str
    incomplete: bool = False
    """The agent may have published meanwhile, and the store may not have heard it."""


class Change(NamedTuple):
    alarm: Payload
    published: float
    own_time: float | None = None
    """That of the reading or forecast which caused it, or None if the agent dated it."""

    @classmethod
    def of(cls, alarm: Payload, published: float) -> Self:
        if alarm["state"] == "removed":  # so its last state did not stand until the end
            return cls(alarm | {"state": "unknown", "reason": LEFT}, published)
        time = subscriber.seconds(alarm["time"])
        stamps = sent_at(alarm), alarm["id"] / 1000
        stamped = any(abs(time - stamp) < _SAME_MOMENT_SECONDS for stamp in stamps)
        return cls(alarm, published, None if stamped else time)


def sent_at(alarm: Payload) -> float:
    """By the gateway's date. A change that a later one overtook expires as it is made."""
    expires = subscriber.seconds(alarm["expires"])
    overtaken = abs(expires - alarm["id"] / 1000) < 1
    return expires if overtaken else expires - LIFETIME_SECONDS


class Readings(NamedTuple):
    """In the order of their arrival. At the surface, each stands for all since the one before."""

    arrivals: Floats
    own_times: Floats
    lowest: Floats
    highest: Floats
    plausible: Floats
    unforeseen: Floats
    """No forecast was being made."""
    of_alarm: Floats
    """It is only the value in an alarm. These three are 1 or 0."""
    max_silence: float


@dataclass
class SensorRecord:
    readings: Callable[[], Readings]
    """Loads them, so that only one sensor's need be in memory."""
    label: str | None
    unit: str | None
    horizon_seconds: float | None
    """None without a forecast."""
    limits: dict[str, list[Change]]
    """The one with no name has the doubts of the sensor itself."""


@dataclass
class FaceRecord:
    gateway: str
    covered: Period
    sensors: dict[str, SensorRecord]
    outages: list[Outage]
    date_correction: float = 0.0
    """The most that was added to the store's own date, where that was set meanwhile."""


@dataclass(frozen=True)
class Record:
    faces: Iterable[FaceRecord]
    at_surface: bool
    trials: list[str]
    """The gateways that were fed replays."""
