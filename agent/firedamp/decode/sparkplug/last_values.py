"""Each sensor's last value, for as long as it holds.

A node sends a value only when it changes, so the last one holds while we are sure to have missed
nothing. It turns stale at a gap in the node's sequence numbers, and when the link is lost. Like an
alias, it is then a guess, which can raise an alarm and end none. A birth or a death ends it.
"""

from dataclasses import dataclass
from math import inf

from firedamp.decode.format import ABSENT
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
    holds: bool = False
    """Nothing has been missed since it came."""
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
        if not (self.metric and self.source and self.source[1:] == address[1:]):
            return None
        return self.metric if self.holds else self.metric._replace(guessed=True)

    def take(self, metric: Metric, address: Address) -> Metric:
        """One that brings only a quality keeps the last value, and makes that no surer."""
        only_quality = metric.value is ABSENT and metric.quality is not None
        if only_quality and (held := self.metric_at(address)):
            metric = metric._replace(value=held.value, guessed=held.guessed or metric.guessed)
        else:
            self.holds, self.stale_at = True, inf
        self.source, self.metric = address, metric
        return metric

    def invalidate(self) -> None:
        self.holds, self.stale_at, self.refresh_at, self.confirmations = False, inf, inf, 0

    def forget(self) -> None:
        self.invalidate()
        self.metric = None

    def judged(self, trusted: bool, now: float) -> None:
        self.confirmations = 0 if trusted else self.confirmations + 1
        if 0 < self.confirmations <= CONFIRMATIONS:
            self.refresh_at = min(self.refresh_at, now + CONFIRMATION_SECONDS)

    def await_birth(self, now: float) -> None:
        """To doubt the value at once would turn each rebirth into two alarm changes."""
        if self.holds:
            self.stale_at = now + DEVICE_BIRTH_SECONDS
        self.metric, self.holds = None, False
