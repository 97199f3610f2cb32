"""For how long a sensor's last value holds, and when to ask for it again.

A node sends a value only when it changes, so the last one holds while we are sure to have missed
nothing. It turns stale at a gap in the node's sequence numbers, a lost link and a restart. Like an
alias, it is then a guess, which can raise an alarm and end none. It is kept with its device's
birth, and forgotten with that.
"""

from dataclasses import dataclass
from math import inf

from firedamp.decode.sparkplug.births import Source

DEVICE_BIRTH_SECONDS = 5.0
"""How long after a node's birth those of its devices may come."""
CONFIRMATIONS, CONFIRMATION_SECONDS = 3, 31.0
"""A clock is confirmed by three readings over a minute, and a steady value comes only once."""


@dataclass(slots=True)
class LastValue:
    """What is known of one sensor."""

    source: Source | None = None
    """Where it was last heard."""
    holds: bool = False
    """It was no guess, and nothing has been missed since it came."""
    reached: set[str] | None = None
    """The limits that it is past, whatever its quality."""
    stale_at: float = inf
    """When the wait ends for a birth to bring it again."""
    refresh_at: float = inf
    """When to ask for a birth, so that a value which stands still does not pass for silence."""
    confirmations: int = 0
    """Births asked for early, since the sensor was last trusted."""

    def invalidate(self) -> None:
        self.holds, self.stale_at, self.refresh_at, self.confirmations = False, inf, inf, 0

    def judged(self, trusted: bool, now: float) -> None:
        self.confirmations = 0 if trusted else self.confirmations + 1
        if 0 < self.confirmations <= CONFIRMATIONS:
            self.refresh_at = min(self.refresh_at, now + CONFIRMATION_SECONDS)

    def await_birth(self, now: float) -> None:
        """To doubt the value at once would turn each rebirth into two alarm changes."""
        if self.holds:
            self.holds, self.stale_at = False, now + DEVICE_BIRTH_SECONDS
