"""What the agent's /metrics and that of `watch` share: the metrics of cards, and a scrape's answer.

A figure that is unknown or stale has no sample, since zero would read as clean air.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from math import isfinite
from types import SimpleNamespace
from typing import Any, TypeAlias, get_args

from prometheus_client import PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.samples import Sample

from firedamp.messages import AlarmState, Payload, Status
from firedamp.service.web.server import Reply

Labels: TypeAlias = dict[str, str]
Rows: TypeAlias = Sequence[tuple[Labels, Payload]]
"""Things of one kind, such as sensors or limits, each with the labels that name it."""


def metric(name: str, meaning: str, samples: Iterable[tuple[Labels, float | None]]) -> Metric:
    """A counter if its name ends as a counter's must, else a gauge. `up` is Prometheus's own."""
    name = name if name == "up" else f"firedamp_{name}"
    kind = "counter" if name.endswith("_total") else "gauge"
    family = Metric(name.removesuffix("_total"), meaning, kind)
    family.samples = [
        Sample(name, labels, float(value))
        for labels, value in samples
        if value is not None and isfinite(value)
    ]
    return family


def figures(rows: Rows, *table: tuple[str, str, str]) -> Iterator[Metric]:
    """Each entry is a metric's name, its meaning, and the key of its figure in a row."""
    for name, meaning, key in table:
        yield metric(name, meaning, ((at, row[key]) for at, row in rows))


def singles(*table: tuple[str, str, float]) -> Iterator[Metric]:
    """Each entry is a metric's name, its meaning, and its one figure."""
    return (metric(name, meaning, [({}, value)]) for name, meaning, value in table)


def words(name: str, meaning: str, rows: Rows, *keys: str) -> Metric:
    """A 1 for each row, with these of its keys as labels."""
    samples = ((at | {key: row[key] or "" for key in keys}, 1) for at, row in rows)
    return metric(name, meaning, samples)


def one_of(name: str, rows: Rows, key: str, states: Any) -> Metric:
    """A sample for each value of the `Literal`, so that a change ends no series."""
    samples = (
        (at | {key: each}, row[key] == each) for at, row in rows for each in get_args(states)
    )
    return metric(name, f"1 for the present {key}, and 0 for the others.", samples)


class CardRows:
    """What is on some cards, kind by kind. Each card comes with the labels of its face."""

    def __init__(self, cards: Rows) -> None:
        self.sensors, self.estimates = (
            [(at | {kind: card["name"]}, card) for at, card in cards if card["kind"] == kind]
            for kind in ("sensor", "estimate")
        )
        self.limits = _within(self.sensors, "limits", "limit")
        self.forecasts = _within(cards, "forecasts", "forecast")
        self.chances = _within(_within(self.sensors, "forecasts", "forecast"), "limits", "limit")

    # fmt: off
    def metrics(self) -> Iterator[Metric]:
        """Those that the gateway and `watch` both have."""
        sensors, limits = self.sensors, self.limits
        yield words("sensor_info", "Always 1. The sensor's unit and label.",
            sensors, "unit", "label")
        yield from figures(sensors,
            ("sensor_value", "The newest reading, while it is fresh and valid.", "value"),
            ("sensor_maintenance", "1 during a declared calibration.", "maintenance"))
        yield metric("sensor_trouble", "1 while the sensor cannot be trusted, with the reason.",
            ((at | {"reason": s["trouble"]}, 1) for at, s in sensors if s["trouble"]))

        yield metric("limit_threshold", "The limit, in the sensor's unit.",
            ((at | {"side": "low" if a["low"] else "high"}, a["threshold"]) for at, a in limits))
        yield one_of("alarm_state", limits, "state", AlarmState)
        yield metric("alarm_changes_total", "Changes into each state, outside calibrations.",
            ((at | {"state": state}, a["changes"].get(state, 0))
             for at, a in limits for state in get_args(AlarmState)))
        yield from figures(limits,
            ("alarm_maintenance", "1 while the state is put down to calibration gas.",
                "maintenance"),
            ("alarm_held", "1 while improvements are held back, after too many changes.", "held"))

        yield one_of("forecast_status", self.forecasts, "status", Status)
        yield from figures(self.forecasts,
            ("forecast_fallback", "1 while the model is set aside for doing badly.", "fallen_back"))
        yield from figures(self.chances,
            ("forecast_limit_probability", "Of reaching the limit within the horizon.",
                "probability"),
            ("forecast_warn_probability", "From which the limit now warns.", "warn_probability"),
            ("forecast_time_to_limit_seconds", "Until the mean reaches the limit, if it does.",
                "seconds"),
            ("forecast_earliest_seconds", "How soon the limit may plausibly be reached.",
                "earliest_seconds"))

        yield one_of("estimate_status", self.estimates, "status", Status)
        yield from figures(self.estimates, ("estimate_value", "The newest estimate.", "value"))

        kinds = {"sensor": sensors, "forecast": self.forecasts, "estimate": self.estimates}
        for kind, rows in kinds.items():
            yield words(f"{kind}_problem",
                "1 while anything is wrong, with the key that settles it.",
                [(at, row) for at, row in rows if row.get("reason")], "reason", "key")
    # fmt: on


def _within(rows: Rows, key: str, label: str) -> Rows:
    return [(at | {label: each["name"] or ""}, each) for at, row in rows for each in row[key]]


def scraped(metrics: Iterable[Metric]) -> Reply:
    """The answer to /metrics: these, and those of the process."""
    collector: Any = SimpleNamespace(collect=lambda: chain(metrics, PROCESS_COLLECTOR.collect()))
    return Reply(generate_latest(collector), "text/plain; version=0.0.4; charset=utf-8")
