"""What a gateway publishes. Topics are relative to `firedamp/GATEWAY/`.

A message's fields are the keys of its payload, in the same order.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias
from urllib.parse import quote

from firedamp.units import format_time

SCHEMA = 1
LIFETIME_SECONDS = 90.0
"""How long an alarm or status message holds. The service repeats them well within it."""
_FIGURES = ("last", "mean", "lower", "upper", "coverage", "limits", "imputed", "missing_inputs")

Payload: TypeAlias = dict[str, Any]
Status: TypeAlias = Literal["ok", "warming_up", "no_data", "failed"]
AlarmState: TypeAlias = Literal["clear", "warning", "exceeded", "unknown"]


@lru_cache(maxsize=4096)
def topic_of(*levels: str) -> str:
    """Join names into a topic, in which none can add a level or a wildcard.

    >>> topic_of("alarm", "CO/CO2", "#1")
    'alarm/CO%2FCO2/%231'
    """
    unsafe = r"[/+#%\x00-\x1f\x7f-\x9f]"
    return "/".join(re.sub(unsafe, lambda c: quote(c[0], safe=""), level) for level in levels)


def _payload(message: object, *times: str) -> Payload:
    """Its fields, with those that are `times` spelled out."""
    payload = {"schema": SCHEMA, **vars(message)}
    for key in times:
        if payload[key] is not None:
            payload[key] = format_time(payload[key])
    return payload


class Problem(NamedTuple):
    """Why a sensor or a forecast is in doubt, or stuck."""

    reason: str
    """From a fixed list in the code, so that it can be a metric's label."""
    detail: str | None = None
    """A sentence for people. It may quote what a sensor sent."""
    key: str | None = None
    """The config key that settles it, such as `sensors.ch4.range`."""

    def __str__(self) -> str:
        key = self.key and f"The key is {self.key}."
        return " ".join(filter(None, [f"{self.reason}.", self.detail, key]))


@dataclass
class LimitForecast:
    """What a forecast says of one limit."""

    name: str
    threshold: float
    probability: float
    """Of reaching the threshold within the horizon."""
    seconds: float | None
    """From the origin until the mean reaches it, if it does."""
    earliest_seconds: float | None = None
    """From the origin until it may plausibly be reached. Never None while the limit warns."""
    warn_probability: float | None = None
    """The probability from which the limit now warns."""


@dataclass  # never changed, but a frozen one takes four times as long to make
class Forecast:
    """`mean[k]` is for `origin + (k + 1) * step_seconds`. Only status `ok` has the figures."""

    name: str
    sensor: str
    status: Status
    origin: float | None
    expires: float
    step_seconds: float
    unit: str | None
    model: str
    last: float | None = None
    mean: Sequence[float] = ()
    lower: Sequence[float] = ()
    upper: Sequence[float] = ()
    coverage: float | None = None
    limits: Sequence[LimitForecast] = ()
    imputed: float = 0.0
    missing_inputs: Sequence[str] = ()
    reason: str | None = None
    """Why the status is not `ok`. With `detail` and `key`, it is a `Problem`."""
    detail: str | None = None
    key: str | None = None

    @property
    def topic(self) -> str:
        return topic_of("forecast", self.name)

    def payload(self) -> Payload:
        payload = _payload(self, "origin", "expires")
        payload["limits"] = [vars(limit).copy() for limit in self.limits]
        if self.step_seconds % 1 == 0:
            payload["step_seconds"] = int(self.step_seconds)
        if self.status != "ok":
            for key in _FIGURES:
                del payload[key]
        if not self.reason:
            del payload["reason"], payload["detail"], payload["key"]
        return payload


@dataclass(frozen=True)
class Estimate:
    """The present value of something that is not measured. Only status `ok` has the figures."""

    name: str
    status: Status
    origin: float | None
    expires: float | None
    unit: str | None
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    coverage: float | None = None
    extrapolating: bool | None = None
    missing_inputs: Sequence[str] = ()
    model: str = field(kw_only=True)
    reason: str | None = None
    """Why the status is not `ok`, or that it extrapolates. See `Problem`."""
    detail: str | None = None
    key: str | None = None

    @property
    def topic(self) -> str:
        return topic_of("estimate", self.name)

    def payload(self) -> Payload:
        return _payload(self, "origin", "expires")


@dataclass(frozen=True)
class Alarm:
    """A limit's state. A change has a higher `id`; a repeat keeps it, and `time` and `value`."""

    sensor: str
    limit: str
    id: int
    state: AlarmState
    time: float
    value: float | None
    threshold: float
    side: Literal["high", "low"]
    expires: float
    maintenance: bool = False
    reason: str | None = None
    """Why the state is `unknown`, or why no reading can end it. See `Problem`."""
    detail: str | None = None
    key: str | None = None
    late: bool = False
    """The reading that raised it was not the sensor's newest."""
    held: bool = False
    """The state has changed too often, so improvements are held back."""
    crossings: int = 0
    """How often the true state has come back to the held one. The hold's end gives the total."""
    forecast: Payload | None = None
    """What the newest forecast said of this limit when the state changed."""
    label: str | None = None
    unit: str | None = None
    action: str | None = None
    since: float | None = None
    """When the state began. None stands for `time`."""
    why: str | None = None
    """Of a `warning`: the newest measured facts."""
    warn_probability: float | None = None
    """From which the limit now warns, if it has a forecast."""
    peak: float | None = None
    """The furthest plausible reading of the exceedance that stands, or that this change ends."""
    out_of_range: float | None = None
    """Likewise its furthest reading outside the sensor's range, which is never the peak."""
    false_a_week: float | None = None
    """The limit's budget of false warnings, by which a review judges them."""

    @property
    def topic(self) -> str:
        return topic_of("alarm", self.sensor, self.limit)

    def payload(self) -> Payload:
        payload = _payload(self, "time", "expires", "since")
        return payload | {"since": payload["since"] or payload["time"]}


@dataclass(frozen=True)
class LatestReading:
    """A sensor's newest value, and its extremes since the last such message."""

    sensor: str
    label: str | None
    unit: str | None
    value: float | None
    time: float | None
    min: float | None
    max: float | None
    expires: float
    """On the gateway's clock. With a `reason`, it has already come."""
    reason: str | None = None
    maintenance: bool = False
    out_of_range: bool = False
    zone: str | None = None
    mixture: Payload | None = None
    """Only an explosibility has these two: Coward's `triangle`, and the `path` of its samples."""

    @property
    def topic(self) -> str:
        return topic_of("reading", self.sensor)

    def payload(self) -> Payload:
        payload = _payload(self, "time", "expires")
        if not self.zone:
            del payload["zone"], payload["mixture"]
        return payload


@dataclass(frozen=True)
class Condition:
    """What `status` says of an agent beside its state."""

    config: str | None = None
    models: Mapping[str, str] = field(default_factory=dict)
    problems: Sequence[str] = ()
    refused_files: Mapping[str, int] = field(default_factory=dict)
    ready: bool = False
    timezone: str | None = None
    trial: bool = False


@dataclass(frozen=True)
class Notice:
    """A line for the log, which the engine cannot write itself. It is never published."""

    text: str
    error: Exception | None = None


Published: TypeAlias = Forecast | Estimate | Alarm
Message: TypeAlias = Published | Notice
