"""What the live page shows: a card for each sensor and estimate, worst first.

A card's times are on its sensor's clock, and come with that clock's `now`. So the page compares
none of them with the gateway's date or the browser's.
"""

from collections import defaultdict
from collections.abc import Sequence

from firedamp.engine.view import EstimateView, ForecastView, SensorView, View
from firedamp.messages import Alarm, Estimate, Forecast, Payload, Problem
from firedamp.service.web.ranking import excess, rank, worst
from firedamp.service.web.report import HealthReport


def board(view: View, report: HealthReport) -> Payload:
    forecasts: dict[str, list[ForecastView]] = defaultdict(list)
    for forecast in view.forecasts:
        forecasts[forecast.message.sensor].append(forecast)
    cards = [_sensor(sensor, forecasts.pop(sensor.name, [])) for sensor in view.sensors]
    cards += [_unmeasured(name, each) for name, each in forecasts.items()]
    cards += [_estimate(estimate) for estimate in view.estimates]
    return {
        "gateway": report.gateway,
        "timezone": report.timezone,
        "trial": report.trial,
        "connected": report.connected,
        "stalled": report.unhealthy,
        "problems": [
            each for each in (*report.unready, *report.degraded) if each not in report.unhealthy
        ],
        "cards": sorted(cards, key=rank),
    }


def _excess(alarm: Alarm, value: float) -> float:
    return excess(alarm.threshold, alarm.low, value)


def _sensor(sensor: SensorView, forecasts: Sequence[ForecastView]) -> Payload:
    states = [alarm.state for alarm in sensor.alarms]
    exceeded = [alarm for alarm in sensor.alarms if alarm.state == "exceeded"]
    # A reading out of range counts only on the dangerous side. On the other it is a fault code.
    newest = sensor.newest
    if not (newest and any(_excess(alarm, newest.value) >= 0 for alarm in sensor.alarms)):
        newest = sensor.last
    values = [newest.value] if newest else [a.value for a in exceeded if a.value is not None]
    keys = [sensor.problem and sensor.problem.key, *(each.message.key for each in forecasts)]
    return {
        "kind": "sensor",
        "name": sensor.name,
        "label": sensor.label,
        "unit": sensor.unit,
        "state": worst([*states, "unknown" if sensor.trouble else "unlimited"]),
        "value": sensor.value,
        "newest": newest and {**newest._asdict(), "out_of_range": newest != sensor.last},
        "excess": max((round(_excess(a, v), 2) for a in exceeded for v in values), default=0),
        "trouble": sensor.trouble,
        "problem": sensor.problem and sensor.problem._asdict(),
        "needs_setting": any(keys),
        "maintenance": sensor.maintenance or any(alarm.maintenance for alarm in sensor.alarms),
        "test_gas": bool(exceeded) and all(alarm.maintenance for alarm in exceeded),
        "now": sensor.now,
        "max_silence_seconds": sensor.max_silence_seconds,
        "readings": sensor.recent,
        "limits": [_limit(alarm) for alarm in sensor.alarms],
        "forecasts": [_forecast(forecast) for forecast in forecasts],
    }


def _limit(alarm: Alarm) -> Payload:
    return {
        "name": alarm.limit,
        "threshold": alarm.threshold,
        "low": alarm.low,
        "state": alarm.state,
        "since": alarm.since,
        "why": alarm.why,
        "action": alarm.action,
        "late": {"time": alarm.time, "value": alarm.value} if alarm.late else None,
        "held": alarm.held,
        "crossings": alarm.crossings,
    }


def _problem(message: Forecast | Estimate) -> Payload | None:
    if not message.reason:
        return None
    return Problem(message.reason, message.detail, message.key)._asdict()


def _unmeasured(name: str, forecasts: Sequence[ForecastView]) -> Payload:
    """For a target that no sensor gives."""
    first = forecasts[0]
    return _bare("forecast", name, first.message) | {
        "now": first.now,
        "forecasts": [_forecast(forecast) for forecast in forecasts],
    }


def _estimate(estimate: EstimateView) -> Payload:
    message = estimate.message
    return _bare("estimate", message.name, message) | {
        "problem": _problem(message),
        "value": message.value,
        "lower": message.lower,
        "upper": message.upper,
        "coverage": message.coverage,
        "extrapolating": message.extrapolating,
        "missing_inputs": message.missing_inputs,
    }


def _bare(kind: str, name: str, message: Forecast | Estimate) -> Payload:
    sound = message.status == "ok"
    return {
        "kind": kind,
        "name": name,
        "unit": message.unit,
        "state": "unlimited" if sound else "unknown",
        "value": None,
        "trouble": None if sound else message.status.replace("_", " "),
        "needs_setting": bool(message.key),
        "test_gas": False,
        "excess": 0,
        "readings": (),
        "limits": (),
        "forecasts": (),
    }


def _forecast(forecast: ForecastView) -> Payload:
    message = forecast.message
    return {
        "name": message.name,
        "status": message.status,
        "problem": _problem(message),
        "model": message.model,
        "origin": message.origin,
        "step_seconds": message.step_seconds,
        "horizon_seconds": forecast.horizon_steps * message.step_seconds,
        "window_seconds": forecast.window_steps * message.step_seconds,
        "slots": forecast.window,
        "last": message.last,
        "mean": message.mean,
        "lower": message.lower,
        "upper": message.upper,
        "coverage": message.coverage,
        "chances": [limit.payload() for limit in message.limits],
        "missing_inputs": message.missing_inputs,
        "score": forecast.score,
    }
