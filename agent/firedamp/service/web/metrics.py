"""The agent's Prometheus metrics, read from its cards and its health report at each scrape.

The hot path keeps plain counts and knows nothing of Prometheus. Labels are names from the config
or the code. The metrics that `watch` has too are in `samples.py`.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import ceil

from prometheus_client import Metric
from prometheus_client.core import HistogramMetricFamily

from firedamp import __version__
from firedamp.messages import Payload
from firedamp.service.load import LATENCY_BOUNDS_SECONDS
from firedamp.service.web.report import HealthReport, StoreState
from firedamp.service.web.samples import CardRows, Rows, figures, metric, one_of, words

MAX_HORIZON_SAMPLES = 60
"""A longer horizon is thinned evenly, and keeps its last step."""


def collect(cards: Sequence[Payload], report: HealthReport) -> Iterator[Metric]:
    rows = CardRows([({}, card) for card in cards])
    yield from rows.metrics()
    yield from _cards(rows)
    yield from _horizons([(at, f) for at, f in rows.forecasts if f["status"] == "ok"])
    yield from _agent(report)


# Each table below has a metric an entry: its name, its meaning, and its samples or their key.
# fmt: off

def _cards(rows: CardRows) -> Iterator[Metric]:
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


def _horizons(live: Rows) -> Iterator[Metric]:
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
    yield one_of("store_state", [({}, {"state": v.store_state})], "state", StoreState)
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
