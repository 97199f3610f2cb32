"""Prometheus metrics, read from the engine's view and the health report at each scrape.

The hot path keeps plain counts and knows nothing of Prometheus. A figure that is unknown or stale
has no sample, since zero would read as clean air. Labels are names from the config or the code.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from math import ceil
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from firedamp import __version__
from firedamp.engine.view import EstimateView, ForecastView, SensorView, View
from firedamp.messages import AlarmState, Status
from firedamp.service.load import LATENCY_BOUNDS_SECONDS
from firedamp.service.web.report import HealthReport, StoreState
from firedamp.service.web.samples import metric, one_of, problem

MAX_HORIZON_SAMPLES = 60
"""A longer horizon is thinned evenly, and keeps its last step."""


class AgentCollector(Collector):
    def __init__(self, views: Callable[[], tuple[View, HealthReport]]) -> None:
        self._views = views

    def collect(self) -> Iterator[Metric]:
        view, report = self._views()
        yield from _sensors(view.sensors)
        yield from _alarms(view.sensors)
        yield from _forecasts(view.forecasts)
        yield from _skill(view.forecasts)
        yield from _estimates(view.estimates)
        yield from _agent(report)


# Each table below has a metric an entry: its name, its meaning, and its samples.
# fmt: off

def _sensors(sensors: Sequence[SensorView]) -> Iterator[Metric]:
    each = [({"sensor": sensor.name}, sensor) for sensor in sensors]
    yield metric("sensor_info", "Always 1. The sensor's unit.",
        ((at | {"unit": s.unit or ""}, 1) for at, s in each))
    yield metric("readings_total", "Valid readings.",
        ((at, s.readings) for at, s in each))
    yield metric("readings_rejected_total", "Payloads or records that gave no valid reading.",
        ((at | {"reason": why}, n) for at, s in each for why, n in s.rejected.items()))
    yield metric("sensor_value", "The newest reading, while it is fresh and valid.",
        ((at, s.value) for at, s in each))
    yield metric("sensor_timestamp_seconds", "The newest valid reading's own time.",
        ((at, s.last and s.last.time) for at, s in each))
    yield metric("sensor_trouble", "1 while the sensor cannot be trusted, with the reason.",
        ((at | {"reason": s.trouble}, 1) for at, s in each if s.trouble))
    yield metric("sensor_problem", "1 while anything is wrong, with the key that settles it.",
        (problem(at, s.problem.reason, s.problem.key) for at, s in each if s.problem))
    yield metric("sensor_silence_seconds", "Time since the sensor's last reading arrived.",
        ((at, s.silent_seconds) for at, s in each))
    yield metric("sensor_max_silence_seconds", "How long a reading stays fresh.",
        ((at, s.max_silence_seconds) for at, s in each))
    yield metric("sensor_clock_skew_seconds", "How far its clock is ahead of the gateway's.",
        ((at, None if s.trouble else s.skew_seconds) for at, s in each))
    yield metric("sensor_maintenance", "1 during a declared calibration.",
        ((at, s.maintenance) for at, s in each))


def _alarms(sensors: Sequence[SensorView]) -> Iterator[Metric]:
    each = [({"sensor": a.sensor, "limit": a.limit}, a) for s in sensors for a in s.alarms]
    yield metric("limit_threshold", "The limit, in the sensor's unit.",
        ((at | {"side": "low" if a.low else "high"}, a.threshold) for at, a in each))
    yield metric("alarm_state", "1 for the limit's present state, and 0 for the others.",
        (row for at, a in each for row in one_of(at, "state", AlarmState, a.state)))
    yield metric("alarm_changes_total", "Changes into each state, outside calibrations.",
        (({"sensor": s.name, "limit": limit, "state": state}, changes.get(state, 0))
         for s in sensors for limit, changes in s.changes.items()
         for state in get_args(AlarmState)))
    yield metric("alarm_maintenance", "1 while the state is put down to calibration gas.",
        ((at, a.maintenance) for at, a in each))
    yield metric("alarm_held", "1 while improvements are held back, after too many changes.",
        ((at, a.held) for at, a in each))
    yield metric("alarm_held_crossings", "Crossings of the limit during the present hold.",
        ((at, a.crossings) for at, a in each if a.held))


def _forecasts(forecasts: Sequence[ForecastView]) -> Iterator[Metric]:
    each = [({"forecast": f.message.name}, f.message, f) for f in forecasts]
    live = [(at, m) for at, m, _ in each if m.status == "ok"]
    steps = [
        (at | {"horizon_seconds": f"{(k + 1) * m.step_seconds:.10g}"}, m, k)
        for at, m in live
        for k in range(len(m.mean) - 1, -1, -ceil(len(m.mean) / MAX_HORIZON_SAMPLES))[::-1]
    ]
    chances = [(at | {"sensor": m.sensor, "limit": c.name}, c) for at, m in live for c in m.limits]
    yield metric("forecast_info", "Always 1. The forecast's sensor and the model that is loaded.",
        ((at | {"sensor": m.sensor, "model": f.model_id}, 1) for at, m, f in each))
    yield metric("forecast_status", "1 for the forecast's present status, and 0 for the others.",
        (row for at, m, _ in each for row in one_of(at, "status", Status, m.status)))
    yield metric("forecast_problem", "1 while anything is wrong, with the key that settles it.",
        (problem(at, m.reason, m.key) for at, m, _ in each if m.reason))
    yield metric("forecasts_total", "Forecasts made.",
        ((at, f.counts.published) for at, _, f in each))
    yield metric("forecasts_shed_total", "Forecasts left out under overload.",
        ((at, f.counts.shed) for at, _, f in each))
    yield metric("forecast_failures_total", "Slots on which the model failed.",
        ((at, f.counts.failures) for at, _, f in each))
    yield metric("forecast_imputed_slots_total", "Slots that were imputed, over all inputs.",
        ((at, f.counts.imputed_slots) for at, _, f in each))
    yield metric("forecast_imputed_ratio", "The share of the newest window that is imputed.",
        ((at, m.imputed) for at, m in live))
    yield metric("forecast_missing_inputs", "Inputs that the newest forecast had to do without.",
        ((at, len(m.missing_inputs)) for at, m in live))
    yield metric("forecast_origin_timestamp_seconds", "The newest forecast's origin.",
        ((at, m.origin) for at, m in live))
    yield metric("forecast_value", "The mean forecast for horizon_seconds after the origin.",
        ((at, m.mean[k]) for at, m, k in steps))
    yield metric("forecast_lower", "The lower edge of the forecast's band.",
        ((at, m.lower[k]) for at, m, k in steps))
    yield metric("forecast_upper", "The upper edge of the forecast's band.",
        ((at, m.upper[k]) for at, m, k in steps))
    yield metric("forecast_limit_probability", "Of reaching the limit within the horizon.",
        ((at, chance.probability) for at, chance in chances))
    yield metric("forecast_time_to_limit_seconds", "Until the mean reaches the limit, if it does.",
        ((at, chance.seconds) for at, chance in chances))
    yield metric("forecast_earliest_seconds", "How soon the limit may plausibly be reached.",
        ((at, chance.earliest_seconds) for at, chance in chances))


def _skill(forecasts: Sequence[ForecastView]) -> Iterator[Metric]:
    each = [({"forecast": f.message.name}, f.score) for f in forecasts if f.score]
    yield metric("forecast_error_ratio", "Recent RMSE over that of persistence, as published.",
        ((at, score.error_ratio) for at, score in each))
    yield metric("forecast_model_error_ratio", "The same for the model, also while set aside.",
        ((at, score.model_error_ratio) for at, score in each))
    yield metric("forecast_coverage_ratio", "The share of recent truths inside the band.",
        ((at, score.coverage) for at, score in each))
    yield metric("forecast_fallback", "1 while the model is set aside for doing badly.",
        ((at, score.fallen_back) for at, score in each))


def _estimates(estimates: Sequence[EstimateView]) -> Iterator[Metric]:
    each = [({"estimate": e.message.name}, e.message, e.counts) for e in estimates]
    yield metric("estimate_info", "Always 1. The estimate's unit and its model.",
        ((at | {"unit": m.unit or "", "model": m.model}, 1) for at, m, _ in each))
    yield metric("estimate_status", "1 for the estimate's present status, and 0 for the others.",
        (row for at, m, _ in each for row in one_of(at, "status", Status, m.status)))
    yield metric("estimate_problem", "1 while anything is wrong, with the key that settles it.",
        (problem(at, m.reason, m.key) for at, m, _ in each if m.reason))
    yield metric("estimates_total", "Estimates made.",
        ((at, counts.published) for at, _, counts in each))
    yield metric("estimates_shed_total", "Estimates left out under overload.",
        ((at, counts.shed) for at, _, counts in each))
    yield metric("estimate_failures_total", "Slots on which the model failed.",
        ((at, counts.failures) for at, _, counts in each))
    yield metric("estimate_value", "The newest estimate.",
        ((at, m.value) for at, m, _ in each))
    yield metric("estimate_lower", "The lower edge of the estimate's interval.",
        ((at, m.lower) for at, m, _ in each))
    yield metric("estimate_upper", "The upper edge of the estimate's interval.",
        ((at, m.upper) for at, m, _ in each))
    yield metric("estimate_extrapolating", "1 while an input is outside what training saw.",
        ((at, m.extrapolating) for at, m, _ in each))


def _agent(v: HealthReport) -> Iterator[Metric]:
    yield metric("agent_info", "Always 1. The gateway's name and the agent's version.",
        [({"gateway": v.gateway, "version": __version__}, 1)])
    for name, meaning, value in (
        ("trial", "1 if the agent is fed replays, and no live mine.", v.trial),
        ("healthy", "1 while /healthz passes.", not v.unhealthy),
        ("ready", "1 while /readyz passes.", not v.unready),
        ("degraded", "1 while something is wrong although alarms go on.", bool(v.degraded)),
        ("overloaded", "1 while forecasts are being shed.", v.overloaded),
        ("errors_total", "Bugs that were caught and logged.", v.handler_errors),
        ("mqtt_connected", "1 while connected to the broker.", v.connected),
        ("mqtt_connections_total", "Times that the broker accepted the agent.", v.connections),
        ("mqtt_received_total", "Messages from the broker.", v.messages_received),
        ("mqtt_published_total", "Messages to the broker.", v.messages_published),
        ("mqtt_refused_total", "Messages that the broker refused.", v.publishes_refused),
        ("store_size_bytes", "The store's size on disk.", v.store_size_bytes),
        ("store_commits_total", "Writes to the store.", v.store_commits),
        ("store_failures_total", "Writes to the store that failed.", v.store_failures),
    ):
        yield metric(name, meaning, [({}, value)])
    yield metric("store_state", "1 for the store's present state, and 0 for the others.",
        one_of({}, "state", StoreState, v.store_state))
    for name, meaning, label, counts in (
        ("queue_entries", "Entries waiting for the broker or the disk.", "queue", v.queues),
        ("queue_dropped_total", "Entries that a queue gave up.", "queue", v.dropped),
        ("reloads_total", "Changed configs and models that were taken.", "kind", v.reloads),
        ("reloads_refused_total", "Those that were refused.", "kind", v.reloads_refused),
        ("refused_files", "Files in whose place the last good one runs.", "kind", v.refused_files),
    ):
        yield metric(name, meaning, (({label: key}, n) for key, n in counts.items()))
    bounds = [*map(str, LATENCY_BOUNDS_SECONDS), "+Inf"]
    yield HistogramMetricFamily(
        "firedamp_handling_seconds", "Time to handle a message, with the forecasts that it brings.",
        list(zip(bounds, accumulate(v.latency_counts), strict=True)), v.latency_sum_seconds)

# fmt: on
