"""What the live page shows: a card for each sensor and estimate, worst first.

A card's times are on its sensor's clock, and come with that clock's `now`. So the page compares
none of them with the gateway's date or the browser's.
"""

from collections import defaultdict
from collections.abc import Sequence

from firedamp.messages import Alarm, Payload
from firedamp.service.vitals import Vitals
from firedamp.view import EstimateView, ForecastView, SensorView, View

WORST_FIRST = ("exceeded", "warning", "unknown", "clear", "unlimited")
"""The last is for a figure that is sound but has no limit, and so cannot be called clear."""


def board(view: View, vitals: Vitals) -> Payload:
    forecasts: dict[str, list[ForecastView]] = defaultdict(list)
    for forecast in view.forecasts:
        forecasts[forecast.message.sensor].append(forecast)
    cards = [_sensor(sensor, forecasts.pop(sensor.name, [])) for sensor in view.sensors]
    cards += [_unmeasured(name, each) for name, each in forecasts.items()]
    cards += [_estimate(estimate) for estimate in view.estimates]
    return {
        "gateway": vitals.gateway,
        "connected": vitals.connected,
        "stalled": vitals.unhealthy,
        "problems": [
            each for each in (*vitals.unready, *vitals.degraded) if each not in vitals.unhealthy
        ],
        "cards": sorted(cards, key=_rank),
    }


def _rank(card: Payload) -> tuple[int, ...]:
    """Chances count in fifths, and ties keep the config's order, so that cards seldom move."""
    exceeded = sum(limit["state"] == "exceeded" for limit in card["limits"])
    chance = max((c.probability for f in card["forecasts"] for c in f["chances"]), default=0)
    bare = not card["limits"], not card["forecasts"]
    return WORST_FIRST.index(card["state"]), -exceeded, -int(5 * chance), *bare


def _sensor(sensor: SensorView, forecasts: Sequence[ForecastView]) -> Payload:
    states = [alarm.state for alarm in sensor.alarms]
    return {
        "kind": "sensor",
        "name": sensor.name,
        "unit": sensor.unit,
        "state": min(
            [*states, "unknown" if sensor.trouble else "unlimited"], key=WORST_FIRST.index
        ),
        "value": sensor.value,
        "trouble": sensor.trouble,
        "maintenance": sensor.maintenance or any(alarm.maintenance for alarm in sensor.alarms),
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
    }


def _unmeasured(name: str, forecasts: Sequence[ForecastView]) -> Payload:
    """For a target that no sensor gives."""
    first = forecasts[0]
    return _bare("forecast", name, first.message.unit, first.message.status) | {
        "now": first.now,
        "forecasts": [_forecast(forecast) for forecast in forecasts],
    }


def _estimate(estimate: EstimateView) -> Payload:
    message = estimate.message
    return _bare("estimate", message.name, message.unit, message.status) | {
        "value": message.value,
        "lower": message.lower,
        "upper": message.upper,
        "coverage": message.coverage,
        "extrapolating": message.extrapolating,
        "missing_inputs": message.missing_inputs,
    }


def _bare(kind: str, name: str, unit: str | None, status: str) -> Payload:
    sound = status == "ok"
    return {
        "kind": kind,
        "name": name,
        "unit": unit,
        "state": "unlimited" if sound else "unknown",
        "value": None,
        "trouble": None if sound else status.replace("_", " "),
        "readings": (),
        "limits": (),
        "forecasts": (),
    }


def _forecast(forecast: ForecastView) -> Payload:
    message = forecast.message
    return {
        "name": message.name,
        "status": message.status,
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
        "chances": message.limits,
        "missing_inputs": message.missing_inputs,
        "score": forecast.score,
    }
