"""What a review needs of a store, in the same form for a gateway's and for the surface's.

Times are on the date of the machine that kept the store, unless they are called a sensor's own.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from firedamp.messages import LIFETIME_SECONDS, AlarmState, Payload
from firedamp.surface import subscriber
from firedamp.units import Floats, Mask

HORIZON_WITHOUT_FORECAST_SECONDS = 600.0
CONTEXT_SECONDS = 86400.0
"""How much is read on either side of a period, for the warnings and exceedances at its edges."""
STOPPED = "the agent was stopped or had failed"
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


class Acknowledgement(NamedTuple):
    time: float
    name: str
    note: str


@dataclass(frozen=True)
class Change:
    id: int
    state: AlarmState
    published: float
    own_time: float | None
    """That of the reading or forecast which caused it, or None if the agent dated it."""
    value: float | None
    threshold: float
    low: bool
    maintenance: bool
    reason: str | None
    late: bool
    held: bool

    @classmethod
    def of(cls, alarm: Payload, published: float) -> Self:
        time = subscriber.seconds(alarm["time"])
        stamps = sent_at(alarm), alarm["id"] / 1000
        stamped = any(abs(time - stamp) < _SAME_MOMENT_SECONDS for stamp in stamps)
        return cls(
            id=alarm["id"],
            state=alarm["state"],
            published=published,
            own_time=None if stamped else time,
            value=alarm["value"],
            threshold=alarm["threshold"],
            low=alarm["side"] == "low",
            maintenance=alarm["maintenance"],
            reason=alarm["reason"],
            late=alarm.get("late", False),
            held=alarm.get("held", False),
        )


def sent_at(alarm: Payload) -> float:
    """By the gateway's date. A change that a later one overtook expires as it is made."""
    expires = subscriber.seconds(alarm["expires"])
    overtaken = abs(expires - alarm["id"] / 1000) < 1
    return expires if overtaken else expires - LIFETIME_SECONDS


@dataclass(frozen=True)
class Readings:
    """In the order of their arrival. At the surface, each stands for all since the one before."""

    arrivals: Floats
    own_times: Floats
    lowest: Floats
    highest: Floats
    plausible: Mask

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0), np.empty(0), np.empty(0), np.empty(0, bool))


@dataclass
class LimitRecord:
    changes: list[Change] = field(default_factory=list)
    acknowledgements: dict[int, Acknowledgement] = field(default_factory=dict)
    """By alarm id."""

    def remove(self, moment: float) -> None:
        """It has left the config, so its last state did not stand until the end."""
        if self.changes:
            last = replace(self.changes[-1], published=moment, own_time=None, value=None)
            self.changes.append(replace(last, state="unknown", reason="left the config"))


@dataclass
class SensorRecord:
    label: str | None = None
    unit: str | None = None
    horizon_seconds: float | None = None
    """None without a forecast."""
    max_silence: float = np.inf
    """Known only where the store has every reading."""
    readings: Readings = field(default_factory=Readings.none)
    limits: dict[str, LimitRecord] = field(default_factory=dict)


@dataclass(frozen=True)
class FaceRecord:
    gateway: str
    covered: Period
    sensors: dict[str, SensorRecord]
    outages: list[Outage]
    date_correction: float = 0.0
    """The most that was added to the store's own date, where that was set meanwhile."""


@dataclass(frozen=True)
class Record:
    faces: list[FaceRecord]
    at_surface: bool
    trials: list[str]
    """The gateways that were fed replays."""
