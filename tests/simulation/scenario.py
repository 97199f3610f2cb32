"""A world as plain data: what is installed, and what goes wrong when."""

import json
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from simulation.gas import QUANTITIES

DEFAULT_SILENCE_SECONDS = 300.0
DEFAULT_FLAT_SECONDS = 86400.0
LONGEST_DELAY_SECONDS = 30.0
FASTEST_DRIFT = 0.01
"""An ordinary device's messages take up to that long, and its clock gains or loses this share."""


class Trouble(NamedTuple):
    """From second `at`, the method `kind` of `target` runs as a process."""

    at: float
    target: str
    """`gateway`, `broker`, or a device's name, alone or with `.gas`, `.clock` or `.uplink`."""
    kind: str
    seconds: float
    setting: Any = None


@dataclass(frozen=True)
class DevicePlan:
    name: str
    kind: str = "dated"
    """`dated` or `undated` JSON, `plain` numbers, `sparkplug`, or a dated or undated `analyser`."""
    quantity: str = "methane"
    calm: float = 0.3
    period: float = 10
    batch: int = 1
    qos: int = 1
    retain: bool = False
    skew_seconds: float = 0.0
    drift: float = 0.0
    delay_seconds: float = 0.0
    """Each message takes up to this long to reach the broker."""
    upload: str | None = None
    """How it sends what it kept while cut off: `oldest first`, `newest first`, `behind live`."""
    pace: float = 50
    """Of an upload, as a multiple of real time."""
    aliases: bool = False
    steady: bool = False
    """The gas has no noise, so a device that reports by exception sends nothing."""

    # What the config says of it. None leaves the default.
    max_silence: float | None = None
    max_flat: float | None = None
    ranged: bool = False
    forecast: bool = False
    rebirth: bool = False

    @property
    def interval(self):
        """Seconds between its messages."""
        return self.period * self.batch

    @property
    def silence_seconds(self):
        return self.max_silence or DEFAULT_SILENCE_SECONDS

    @property
    def flat_seconds(self):
        return self.max_flat or DEFAULT_FLAT_SECONDS

    @property
    def dated(self):
        return self.kind in ("dated", "sparkplug", "dated analyser")

    @property
    def measures(self):
        return QUANTITIES[self.quantity]


@dataclass(frozen=True)
class BrokerPlan:
    order: str = "as published"
    """Across topics, of a queue: `as published`, `at random` or `newest topic first`."""
    gap_seconds: float = 0.001
    """Between the messages of a queue."""
    capacity: int = 1000
    drops: str = "newest"
    queues_qos0: bool = False
    on_gateway: bool = False
    """A power cut takes it down too."""


@dataclass(frozen=True)
class Scenario:
    seed: int
    seconds: float
    devices: tuple[DevicePlan, ...]
    troubles: tuple[Trouble, ...] = ()
    broker: BrokerPlan = BrokerPlan()
    date_error_seconds: float = 0.0
    """Of the gateway, at first."""


def unusual(plan):
    """The fields of a plan that are not at their defaults."""
    values = {each.name: (getattr(plan, each.name), each.default) for each in fields(plan)}
    return {key: value for key, (value, usual) in values.items() if value != usual}


def to_json(scenario, **more):
    """One line, which gives the same world whatever becomes of `draw`."""
    return json.dumps(more | unusual(scenario), default=unusual)


def from_json(line):
    """The line's `case`, which says what once went wrong in it, and its world."""
    given = json.loads(line)
    given["devices"] = tuple(DevicePlan(**device) for device in given["devices"])
    given["troubles"] = tuple(Trouble(*trouble) for trouble in given.get("troubles", ()))
    given["broker"] = BrokerPlan(**given.get("broker", {}))
    return given.pop("case", ""), Scenario(**given)
