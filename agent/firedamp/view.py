"""A frozen picture of the engine, for metrics and the live page.

`look` only reads numbers and frozen values, so another thread may call it at any time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan

from firedamp.alarms.sensor import Sensor
from firedamp.engine import Engine
from firedamp.forecast.channels import EstimateChannel, ForecastChannel
from firedamp.forecast.outlook import Score
from firedamp.messages import Alarm, Estimate, Forecast


@dataclass(frozen=True, slots=True)
class SensorView:
    name: str
    unit: str | None
    value: float | None
    """The newest valid reading. None once it is stale, or the sensor is faulty."""
    time: float | None
    """That reading's own time. It outlasts the value."""
    silent_seconds: float | None
    """Since anything was last heard. None before the first reading."""
    max_silence_seconds: float
    trouble: str | None
    """Why the sensor cannot be trusted, such as `silent` or `fault code`."""
    maintenance: bool
    skew_seconds: float | None
    """How far the sensor's clock is ahead of the gateway's."""
    readings: int
    rejected: Mapping[str, int]
    recent: Sequence[tuple[float, float]]
    """The last readings as (time, value), oldest first."""
    alarms: Sequence[Alarm]


@dataclass(frozen=True, slots=True)
class Counts:
    published: int
    shed: int
    failures: int
    imputed_slots: int


@dataclass(frozen=True, slots=True)
class ForecastView:
    message: Forecast
    """The newest. Its status leaves `ok` when it goes stale."""
    model_id: str
    horizon_steps: int
    score: Score | None
    counts: Counts
    window: Sequence[tuple[float, float, bool]]
    """The target's slots as (time, value, imputed), oldest first, less those in an outage."""


@dataclass(frozen=True, slots=True)
class EstimateView:
    message: Estimate
    counts: Counts


@dataclass(frozen=True, slots=True)
class View:
    sensors: Sequence[SensorView]
    forecasts: Sequence[ForecastView]
    estimates: Sequence[EstimateView]


def look(engine: Engine, now: float, wall: float) -> View:
    return View(
        [_sensor(sensor, now, wall) for sensor in engine.sensors.values()],
        [_forecast(c, message) for c in engine.forecasts.values() if (message := c.message)],
        [EstimateView(last, _counts(c)) for c in engine.estimates.values() if (last := c.message)],
    )


def _sensor(sensor: Sensor, now: float, wall: float) -> SensorView:
    time, value = sensor.last or (None, None)
    # Judged by the clock too, so that a stalled engine shows no value either.
    trouble = sensor.trouble or ("silent" if now > sensor.fresh_until else None)
    heard = sensor.heard
    return SensorView(
        name=sensor.name,
        unit=sensor.config.unit,
        value=None if trouble else value,
        time=time,
        silent_seconds=None if heard is None else max(now - heard, 0.0),
        max_silence_seconds=sensor.max_silence,
        trouble=trouble,
        maintenance=sensor.in_maintenance(now),
        skew_seconds=sensor.skew_seconds,
        readings=sensor.readings,
        rejected=dict(sensor.rejected),
        recent=tuple(sensor.recent),
        alarms=[alarm for limit in sensor.limits if (alarm := limit.message(wall))],
    )


def _forecast(channel: ForecastChannel, message: Forecast) -> ForecastView:
    task, slots = channel.plan.task, []
    if window := channel.window:
        pairs = zip(window.values[:, 0].tolist(), window.imputed[:, 0].tolist(), strict=True)
        slots = [
            (slot * task.step_seconds, value, imputed)
            for slot, (value, imputed) in enumerate(pairs, window.slot + 1 - len(window.values))
            if not isnan(value)
        ]
    forecaster = channel.forecaster
    return ForecastView(
        message, forecaster.model_id, task.horizon, forecaster.score, _counts(channel), slots
    )


def _counts(channel: ForecastChannel | EstimateChannel) -> Counts:
    return Counts(channel.published, channel.shed, channel.failures, channel.imputed_slots)
