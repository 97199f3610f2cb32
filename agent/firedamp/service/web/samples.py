"""What the agent's /metrics and that of `watch` share: making a metric, and answering a scrape."""

from collections.abc import Callable, Iterable
from math import isfinite
from typing import Any, TypeAlias, get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

from firedamp.service.web.server import METRICS_TYPE, Reply

Labels: TypeAlias = dict[str, str]
Rows: TypeAlias = Iterable[tuple[Labels, float | None]]


def metric(name: str, meaning: str, rows: Rows) -> Metric:
    """A counter if its name ends as a counter's must, else a gauge. `up` is Prometheus's own."""
    name = name if name == "up" else f"firedamp_{name}"
    kind = "counter" if name.endswith("_total") else "gauge"
    family = Metric(name.removesuffix("_total"), meaning, kind)
    family.samples = [
        Sample(name, labels, float(value))
        for labels, value in rows
        if value is not None and isfinite(value)
    ]
    return family


def one_of(labels: Labels, label: str, states: Any, present: str) -> Rows:
    """A sample for each value of the `Literal`, so that a change ends no series."""
    return [(labels | {label: state}, state == present) for state in get_args(states)]


def problem(labels: Labels, reason: str, key: str | None) -> tuple[Labels, float]:
    return labels | {"reason": reason, "key": key or ""}, 1


def scraper(collector: Collector) -> Callable[[], Reply]:
    """What answers /metrics: the collector's metrics, and those of the process."""
    registry = CollectorRegistry()
    registry.register(collector)
    ProcessCollector(registry=registry)
    return lambda: Reply(generate_latest(registry), METRICS_TYPE)
