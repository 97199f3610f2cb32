"""An immutable view of the engine, for metrics and the live page.

`look` only reads numbers and frozen values, so another thread may call it at any time. It judges
freshness by the clock as well as by the engine's state, since the engine may be behind.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isnan

from firedamp.alarms.sensor import Sensor
from firedamp.engine.channel import Output
from firedamp.engine.channels import EstimateChannel, ForecastChannel
from firedamp.engine.core import Engine
from firedamp.forecast.records import RecentAccuracy
from firedamp.messages import Alarm, AlarmState, Estimate, Forecast, Problem
from firedamp.units import TimedValue

EXPIRED = Problem("expired", "No newer one has been made.")


@dataclass(frozen=True, slots=True)
class SensorView:
    name: str
    unit: str | None
    last: TimedValue | None
    """The newest valid reading, however old."""
    newest: TimedValue | None
    """The same, or a newer one that is out of range."""
    now: float | None
    """The present on the sensor's own clock, which may be far from the gateway's."""
    silent_seconds: float | None
    """Since anything was last heard. None before the first reading."""
    max_silence_seconds: float
    trouble: str | None
    """Why the sensor cannot be trusted, such as `silent` or `fault code`."""
    problem: Problem | None
    """The same in full, or else what keeps an alarm of a trusted sensor from settling."""
    maintenance: bool
    skew_seconds: float | None
    """How far the sensor's clock is ahead of the gateway's."""
    readings: int
    rejected: Mapping[str, int]
    recent: Sequence[tuple[float, float]]
    """The last readings as (time, value), oldest first."""
    alarms: Sequence[Alarm]
    changes: Mapping[str, Mapping[AlarmState, int]]
    """How often each limit has entered each state, other than during a calibration."""
    label: str | None = None

    @property
    def value(self) -> float | None:
        """None once it is stale, or the sensor is faulty."""
        return self.last.value if self.last and not self.trouble else None

    def doubted(self, reason: str, keep_warnings: bool = False) -> "SensorView":
        """With no value and no `clear`. An exceedance stands, and so does a state that is held."""
        ending = ("clear",) if keep_warnings else ("clear", "warning")
        alarms = [
            replace(alarm, state="unknown", value=None, reason=reason)
            if alarm.state in ending and (alarm.state == "clear" or not alarm.held)
            else alarm
            for alarm in self.alarms
        ]
        return replace(self, trouble=reason, problem=Problem(reason), alarms=alarms)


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
    window_steps: int
    score: RecentAccuracy | None
    counts: Counts
    window: Sequence[tuple[float, float, bool]]
    """The target's slots as (time, value, imputed), oldest first, less those in an outage."""
    now: float | None
    """The present on the clock that dates the forecast, which is its lead sensor's."""

    def doubted(self, problem: Problem) -> "ForecastView":
        if self.message.status != "ok":
            return self
        blank = replace(self.message, status="no_data", mean=(), lower=(), upper=(), limits=())
        return replace(self, message=_with_problem(blank, problem))


@dataclass(frozen=True, slots=True)
class EstimateView:
    message: Estimate
    counts: Counts

    def doubted(self, problem: Problem) -> "EstimateView":
        if self.message.status != "ok":
            return self
        blank = replace(
            self.message, status="no_data", value=None, lower=None, upper=None, extrapolating=None
        )
        return replace(self, message=_with_problem(blank, problem))


@dataclass(frozen=True, slots=True)
class View:
    sensors: Sequence[SensorView]
    forecasts: Sequence[ForecastView]
    estimates: Sequence[EstimateView]

    def doubted(self, reason: str) -> "View":
        """The view to show when nothing in it is known to be current."""
        return View(
            [sensor.doubted(reason) for sensor in self.sensors],
            [forecast.doubted(Problem(reason)) for forecast in self.forecasts],
            [estimate.doubted(Problem(reason)) for estimate in self.estimates],
        )

    def unlinked(self) -> "View":
        """The view as it will be once the engine has handled the loss of the link."""
        sensors = [
            sensor if sensor.trouble else sensor.doubted("link lost", keep_warnings=True)
            for sensor in self.sensors
        ]
        return replace(self, sensors=sensors)


def look(engine: Engine, now: float, wall: float) -> View:
    sensors = {name: _sensor(sensor, now, wall) for name, sensor in engine.sensors.items()}

    def clock_of(channel: ForecastChannel | EstimateChannel) -> float | None:
        lead = channel.sources[channel.grid.layout.lead].sensor
        return sensors[lead].now if lead else None

    return View(
        list(sensors.values()),
        [_forecast(c, f, clock_of(c)) for c in engine.forecasts.values() if (f := c.message)],
        [_estimate(c, e, clock_of(c)) for c in engine.estimates.values() if (e := c.message)],
    )


def _sensor(sensor: Sensor, now: float, wall: float) -> SensorView:
    last, newest, heard = sensor.last, sensor.newest or sensor.last, sensor.heard
    trouble, problem = sensor.trouble, sensor.problem
    view = SensorView(
        name=sensor.name,
        unit=sensor.config.unit,
        last=last,
        newest=newest,
        now=newest and max(last.time if last else -inf, sensor.order.date(now)),
        silent_seconds=None if heard == -inf else max(now - heard, 0.0),
        max_silence_seconds=sensor.max_silence,
        trouble=trouble,
        problem=problem,
        maintenance=sensor.in_maintenance(now),
        skew_seconds=sensor.skew_seconds,
        readings=sensor.readings,
        rejected=dict(sensor.rejected),
        recent=tuple(sensor.recent),
        alarms=[alarm for limit in sensor.limits if (alarm := limit.message(wall))],
        changes={limit.name: dict(limit.changes) for limit in sensor.limits},
        label=sensor.config.label,
    )
    if trouble:  # the engine has settled the warnings, but may not have ended a `clear` yet
        return replace(view.doubted(trouble, keep_warnings=True), problem=problem)
    return view.doubted("silent", keep_warnings=True) if now > sensor.fresh_until else view


def _forecast(channel: ForecastChannel, message: Forecast, now: float | None) -> ForecastView:
    task, slots = channel.plan.task, []
    if window := channel.window:
        pairs = zip(window.values[:, 0].tolist(), window.imputed[:, 0].tolist(), strict=True)
        slots = [
            (slot * task.step_seconds, value, imputed)
            for slot, (value, imputed) in enumerate(pairs, window.slot + 1 - len(window.values))
            if not isnan(value)
        ]
    forecaster = channel.forecaster
    view = ForecastView(
        message=message,
        model_id=forecaster.model_id,
        horizon_steps=task.horizon,
        window_steps=forecaster.length,
        score=forecaster.score,
        counts=_counts(channel),
        window=slots,
        now=now,
    )
    return view.doubted(EXPIRED) if _expired(message, now) else view


def _estimate(channel: EstimateChannel, message: Estimate, now: float | None) -> EstimateView:
    view = EstimateView(message, _counts(channel))
    return view.doubted(EXPIRED) if _expired(message, now) else view


def _expired(message: Forecast | Estimate, now: float | None) -> bool:
    return now is not None and message.expires is not None and now > message.expires


def _with_problem(message: Output, problem: Problem) -> Output:
    """A reason that names a key says more than any that can be found here."""
    if message.key:
        return message
    return replace(message, reason=problem.reason, detail=problem.detail)


def _counts(channel: ForecastChannel | EstimateChannel) -> Counts:
    return Counts(channel.published, channel.shed, channel.failures, channel.imputed_slots)
