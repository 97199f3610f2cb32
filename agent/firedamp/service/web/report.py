"""The state of the service at one moment, for metrics and the health checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from firedamp.service.load import LATENCY_BOUNDS_SECONDS

StoreState: TypeAlias = Literal["ok", "replaced", "failing"]
"""`replaced`: it works, but a damaged one lies beside it. `failing`: nothing is being stored."""


@dataclass(frozen=True, slots=True)
class HealthReport:
    """Counts run from the process's start."""

    gateway: str
    timezone: str | None = None
    trial: bool = False
    connected: bool = False
    unhealthy: Sequence[str] = ()
    """Why /healthz fails. A restart may cure these."""
    unready: Sequence[str] = ()
    """Why /readyz fails. It includes `unhealthy`."""
    degraded: Sequence[str] = ()
    """What is wrong although alarms and forecasts go on. Both checks pass, and say it."""
    connections: int = 0
    messages_received: int = 0
    messages_published: int = 0
    publishes_refused: int = 0
    handler_errors: int = 0
    queues: Mapping[str, int] = field(default_factory=dict)
    """Entries waiting in `alarms` and `forecasts` (for the broker) and `store` (for the disk)."""
    dropped: Mapping[str, int] = field(default_factory=dict)
    """Entries that each of those queues has given up."""
    overloaded: bool = False
    store_state: StoreState = "ok"
    store_size_bytes: int = 0
    store_commits: int = 0
    store_failures: int = 0
    reloads: Mapping[str, int] = field(default_factory=dict)
    """Accepted changes, by `config` and `model`."""
    reloads_refused: Mapping[str, int] = field(default_factory=dict)
    refused_files: Mapping[str, int] = field(default_factory=dict)
    """Files of each kind that stand refused now, so that the last good one runs."""
    latency_counts: Sequence[int] = (0,) * (len(LATENCY_BOUNDS_SECONDS) + 1)
    """Messages by the time taken to handle each: one count a bound, not cumulative, then +Inf."""
    latency_sum_seconds: float = 0.0
