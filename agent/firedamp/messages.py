"""What a gateway publishes. Topics are relative to `firedamp/GATEWAY/`."""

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


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else format_time(seconds)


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


@dataclass(slots=True)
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

    def payload(self) -> Payload:
        return {
            "name": self.name,
            "threshold": self.threshold,
            "probability": self.probability,
            "seconds": self.seconds,
            "earliest_seconds": self.earliest_seconds,
        }


@dataclass(slots=True)  # never changed, but a frozen one takes four times as long to make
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
        step = self.step_seconds
        payload: Payload = {
            "schema": SCHEMA,
            "name": self.name,
            "sensor": self.sensor,
            "status": self.status,
            "origin": _time(self.origin),
            "expires": format_time(self.expires),
            "step_seconds": int(step) if step == int(step) else step,
            "unit": self.unit,
            "model": self.model,
        }
        if self.status == "ok":
            payload.update(
                last=self.last,
                mean=self.mean,
                lower=self.lower,
                upper=self.upper,
                coverage=self.coverage,
                limits=[limit.payload() for limit in self.limits],
                imputed=self.imputed,
                missing_inputs=self.missing_inputs,
            )
        if self.reason:
            payload.update(reason=self.reason, detail=self.detail, key=self.key)
        return payload


@dataclass(frozen=True, slots=True)
class Estimate:
    """The present value of something that is not measured. Only status `ok` has the figures."""

    name: str
    status: Status
    origin: float | None
    expires: float | None
    unit: str | None
    model: str
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    coverage: float | None = None
    extrapolating: bool | None = None
    missing_inputs: Sequence[str] = ()
    reason: str | None = None
    """Why the status is not `ok`. With `detail` and `key`, it is a `Problem`."""
    detail: str | None = None
    key: str | None = None

    @property
    def topic(self) -> str:
        return topic_of("estimate", self.name)

    def payload(self) -> Payload:
        return {
            "schema": SCHEMA,
            "name": self.name,
            "status": self.status,
            "origin": _time(self.origin),
            "expires": _time(self.expires),
            "unit": self.unit,
            "value": self.value,
            "lower": self.lower,
            "upper": self.upper,
            "coverage": self.coverage,
            "extrapolating": self.extrapolating,
            "missing_inputs": self.missing_inputs,
            "model": self.model,
            "reason": self.reason,
            "detail": self.detail,
            "key": self.key,
        }


@dataclass(frozen=True, slots=True)
class Alarm:
    """A limit's state. A change has a higher `id`; a repeat keeps it, and `time` and `value`."""

    sensor: str
    limit: str
    id: int
    state: AlarmState
    time: float
    value: float | None
    threshold: float
    low: bool
    expires: float
    maintenance: bool = False
    reason: str | None = None
    """Why the state is `unknown`, or why no reading can end it. See `Problem`."""
    forecast: Payload | None = None
    """What the newest forecast said of this limit when the state changed."""
    detail: str | None = None
    key: str | None = None
    late: bool = False
    """The reading that raised it was not the sensor's newest."""
    held: bool = False
    """The state has changed too often, so improvements are held back."""
    crossings: int = 0
    """How often the true state has come back to the held one. The hold's end gives the total."""
    label: str | None = None
    unit: str | None = None
    action: str | None = None
    since: float | None = None
    """When the state began. None stands for `time`."""
    why: str | None = None
    """Of a `warning`: the newest measured facts."""

    @property
    def topic(self) -> str:
        return topic_of("alarm", self.sensor, self.limit)

    def payload(self) -> Payload:
        return {
            "schema": SCHEMA,
            "sensor": self.sensor,
            "limit": self.limit,
            "id": self.id,
            "state": self.state,
            "time": format_time(self.time),
            "value": self.value,
            "threshold": self.threshold,
            "side": "low" if self.low else "high",
            "expires": format_time(self.expires),
            "maintenance": self.maintenance,
            "reason": self.reason,
            "detail": self.detail,
            "key": self.key,
            "late": self.late,
            "held": self.held,
            "crossings": self.crossings,
            "forecast": self.forecast,
            "label": self.label,
            "unit": self.unit,
            "action": self.action,
            "since": format_time(self.time if self.since is None else self.since),
            "why": self.why,
        }


@dataclass(frozen=True, slots=True)
class LatestReading:
    """A sensor's newest value, and its extremes since the last such message."""

    sensor: str
    label: str | None
    unit: str | None
    value: float | None
    time: float | None
    low: float | None
    high: float | None
    expires: float
    """On the gateway's clock. With a `reason`, it has already come."""
    reason: str | None = None
    maintenance: bool = False
    out_of_range: bool = False

    @property
    def topic(self) -> str:
        return topic_of("reading", self.sensor)

    def payload(self) -> Payload:
        return {
            "schema": SCHEMA,
            "sensor": self.sensor,
            "label": self.label,
            "unit": self.unit,
            "value": self.value,
            "time": _time(self.time),
            "min": self.low,
            "max": self.high,
            "expires": format_time(self.expires),
            "reason": self.reason,
            "maintenance": self.maintenance,
            "out_of_range": self.out_of_range,
        }


@dataclass(frozen=True, slots=True)
class Condition:
    """What `status` says of an agent beside its state. The fields are the message's keys."""

    config: str | None = None
    models: Mapping[str, str] = field(default_factory=dict)
    problems: Sequence[str] = ()
    refused_files: Mapping[str, int] = field(default_factory=dict)
    ready: bool = False
    timezone: str | None = None
    trial: bool = False


@dataclass(frozen=True, slots=True)
class Notice:
    """A line for the log, which the engine cannot write itself. It is never published."""

    text: str
    error: Exception | None = None


Published: TypeAlias = Forecast | Estimate | Alarm
Message: TypeAlias = Published | Notice
