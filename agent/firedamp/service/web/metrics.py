"""The metrics of the agent's cards, read at each scrape. Its own are in `health.py`.

The engine keeps plain counts and knows nothing of Prometheus. Labels are names from the config
or the code. The metrics that `watch` has too are in `samples.py`.
"""

from collections.abc import Iterator, Sequence
from math import ceil

from prometheus_client import Metric

from firedamp.messages import Payload
from firedamp.service.web.samples import CardRows, figures, metric, words

MAX_HORIZON_SAMPLES = 60
"""A longer horizon is thinned evenly, and keeps its last step."""


# Each table has a metric an entry: its name, its meaning, and its samples or their key.
# fmt: off

def collect(cards: Sequence[Payload]) -> Iterator[Metric]:
    rows = CardRows([({}, card) for card in cards])
    yield from rows.metrics()
    yield from figures(rows.sensors,
        ("readings_total", "Valid readings.", "accepted"),
        ("sensor_timestamp_seconds", "The newest valid reading's own time.", "last_time"),
        ("sensor_silence_seconds", "Time since its last reading arrived.", "silent_seconds"),
        ("sensor_max_silence_seconds", "How long a reading stays fresh.", "max_silence_seconds"),
        ("sensor_clock_skew_seconds", "How far its clock is ahead of the gateway's.",
            "skew_seconds"))
    yield metric("readings_rejected_total", "Payloads or records that gave no valid reading.",
        ((at | {"reason": why}, n) for at, s in rows.sensors for why, n in s["rejected"].items()))
    yield metric("alarm_held_crossings", "Crossings of the limit during the present hold.",
        ((at, a["crossings"]) for at, a in rows.limits if a["held"]))

    yield metric("forecast_info", "Always 1. The forecast's sensor and the model that is loaded.",
        ((at | {"sensor": f["sensor"], "model": f["model_id"]}, 1) for at, f in rows.forecasts))
    yield from figures(rows.forecasts,
        ("forecasts_total", "Forecasts made.", "published"),
        ("forecasts_shed_total", "Forecasts left out under overload.", "shed"),
        ("forecast_failures_total", "Slots on which the model failed.", "failures"),
        ("forecast_imputed_slots_total", "Slots that were imputed, over all inputs.",
            "imputed_slots"),
        ("forecast_imputed_ratio", "The share of the newest window that is imputed.", "imputed"),
        ("forecast_origin_timestamp_seconds", "The newest forecast's origin.", "origin"))
    yield from figures([(at, f["score"]) for at, f in rows.forecasts if f["score"]],
        ("forecast_error_ratio", "Recent RMSE over that of persistence, as published.",
            "error_ratio"),
        ("forecast_model_error_ratio", "The same for the model, also while set aside.",
            "model_error_ratio"),
        ("forecast_coverage_ratio", "The share of recent truths inside the band.", "coverage"))

    yield words("estimate_info", "Always 1. The estimate's unit and its model.",
        rows.estimates, "unit", "model")
    yield from figures(rows.estimates,
        ("estimates_total", "Estimates made.", "published"),
        ("estimates_shed_total", "Estimates left out under overload.", "shed"),
        ("estimate_failures_total", "Slots on which the model failed.", "failures"),
        ("estimate_lower", "The lower edge of the estimate's interval.", "lower"),
        ("estimate_upper", "The upper edge of the estimate's interval.", "upper"),
        ("estimate_extrapolating", "1 while an input is outside what training saw.",
            "extrapolating"))

    live = [(at, f) for at, f in rows.forecasts if f["status"] == "ok"]
    steps = [
        (at | {"horizon_seconds": f"{(k + 1) * f['step_seconds']:.10g}"}, f, k)
        for at, f in live
        for k in range(len(f["mean"]) - 1, -1, -ceil(len(f["mean"]) / MAX_HORIZON_SAMPLES))[::-1]
    ]
    for name, meaning, edge in (
        ("forecast_value", "The mean forecast for horizon_seconds after the origin.", "mean"),
        ("forecast_lower", "The lower edge of the forecast's band.", "lower"),
        ("forecast_upper", "The upper edge of the forecast's band.", "upper"),
    ):
        yield metric(name, meaning, ((at, f[edge][k]) for at, f, k in steps))
    yield metric("forecast_missing_inputs", "Inputs that the newest forecast had to do without.",
        ((at, len(f["missing_inputs"])) for at, f in live))

# fmt: on
