"""Each sensor's last value, for as long as it holds.

A node sends a value only when it changes, so the last one holds while we are sure to have missed
nothing. It turns stale at a gap in the node's sequence numbers, when the link is lost, and when a
birth does not bring it again.
"""

from dataclasses import dataclass
from math import inf

from firedamp.decode.sparkplug.births import Address
from firedamp.decode.sparkplug.wire import Metric

DEVICE_BIRTH_SECONDS = 5.0
"""How long after a node's birth those of its devices may come."""
CONFIRMATIONS, CONFIRMATION_SECONDS = 3, 31.0
"""A clock is confirmed by three readings over a minute, and a steady value comes only once."""


@dataclass(slots=True)
class LastValue:
    """What is known of one sensor."""

    source: Address | None = None
    """Where it was last heard."""
    metric: Metric | None = None
    """None while it is stale."""
    stale_at: float = inf
    """When the wait ends for a birth to bring it again."""
    refresh_at: float = inf
    """When to ask for a birth, so that a value which stands still does not pass for silence."""
    confirmations: int = 0
    """Births asked for early, since the sensor was last trusted."""

    def is_at(self, address: Address) -> bool:
        """Behind a wildcard there are other nodes, whose faults do not concern this sensor."""
        source = self.source or address
        return source.node == address.node and address.device in ("", source.device)

    def metric_at(self, address: Address) -> Metric | None:
        return self.metric if self.source and self.source[1:] == address[1:] else None

    def take(self, metric: Metric, address: Address) -> None:
        self.source, self.metric, self.stale_at = address, metric, inf

    def invalidate(self) -> None:
        self.metric, self.stale_at, self.refresh_at, self.confirmations = None, inf, inf, 0

    def judged(self, trusted: bool, now: float) -> None:
        self.confirmations = 0 if trusted else self.confirmations + 1
        if 0 < self.confirmations <= CONFIRMATIONS:
            self.refresh_at = min(self.refresh_at, now + CONFIRMATION_SECONDS)

    def await_birth(self, now: float) -> None:
        """To doubt the value at once would turn each rebirth into two alarm changes."""
        if self.metric:
            self.metric, self.stale_at = None, now + DEVICE_BIRTH_SECONDS
