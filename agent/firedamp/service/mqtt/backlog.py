"""Whether what arrives now may have waited in the broker's queue. It uses no socket or clock.

A reading without a time that waited there must not clear an alarm. MQTT marks no queued message
and no end of the queue. It promises only that a session which was not resumed has no queue, and
that one publisher's messages on one topic keep their order. So a marker that the agent sends to
itself may overtake the queue, and on some brokers it does.

What holds on every broker is that a queue empties only by coming faster than it fills. After a
resumed session, all that arrives is therefore in doubt until both of these are true:

    the marker has come back                  which covers a queue that is slow but keeps order
    a round has brought no surge of messages  which covers a queue that the marker overtook

A round is two seconds in which the agent waited for messages and the broker was free to send them.
"""

from firedamp.service.logs import log

ROUND_SECONDS = 2.0
SURGE_FACTOR, SURGE_MARGIN = 1.5, 2.0
"""A surge is more messages a second than this many times the usual pace, plus the margin."""
SLOWDOWN = 0.1
"""A round at this share of the fastest one is no surge either: the queue came much faster."""
MARKER_PATIENCE_SECONDS = 10.0
"""Of waiting, after which the marker is given up. So is it after a round with no message."""
SURGE_PATIENCE_SECONDS = 110.0
"""Of waiting, after which a surge that goes on is taken for the sensors' new pace. With the last
round and the work between the waits, that is within the two minutes that an alarm's reason gives.
"""
PACE_SECONDS = 600.0
"""The usual pace is an average over about this long."""


class Backlog:
    """`pace` is the usual number of messages a second, as an earlier run measured it."""

    def __init__(self, pace: float = 0.0) -> None:
        self.doubtful = True
        """What arrives may have been queued. While the link is down, readings may be queuing."""
        self.awaiting_marker = True
        self._queued = 0
        self._pace = pace
        self._messages = 0.0  # since `_since`, which began the round or the measuring of the pace
        self._since = self._fastest = 0.0
        self._idle_seconds = self._round_idle_seconds = 0.0

    @property
    def queued(self) -> int:
        """How many messages have come ahead of the marker, while it is still awaited."""
        return self._queued if self.awaiting_marker else 0

    def connect(self, resumed: bool, now: float) -> None:
        self.doubtful = self.awaiting_marker = resumed
        self._idle_seconds = self._fastest = 0.0
        self._count_from(now)

    def disconnect(self, now: float) -> None:
        self._pace, self._queued = self.pace(now), 0
        self.doubtful = self.awaiting_marker = True

    def on_marker(self) -> None:
        # Markers that were given up are part of a slow queue, and must count towards its rate.
        self._messages += self.doubtful and not self.awaiting_marker
        self.awaiting_marker = False

    def count_message(self) -> None:
        self._messages += 1
        self._queued += 1

    def waited(self, idle_seconds: float, now: float) -> None:
        """Call after each wait on a connection whose broker was not held up by our acks."""
        if not self.doubtful:
            if now - self._since > PACE_SECONDS:
                self._pace = self.pace(now)
                self._count_from(now)
            return
        self._idle_seconds += idle_seconds
        self._round_idle_seconds += idle_seconds
        if self._round_idle_seconds >= ROUND_SECONDS:
            self._end_round(self._messages / max(now - self._since, ROUND_SECONDS))
            self._count_from(now)

    def pace(self, now: float) -> float:
        """Live messages a second. What was measured before counts for less as time goes on."""
        if self.doubtful:
            return self._pace
        seconds = max(now - self._since, ROUND_SECONDS)
        weight = min(seconds / PACE_SECONDS, 1.0) if self._pace else 1.0
        return weight * self._messages / seconds + (1 - weight) * self._pace

    def _end_round(self, rate: float) -> None:
        if self.awaiting_marker and (not rate or self._idle_seconds >= MARKER_PATIENCE_SECONDS):
            self.awaiting_marker = False
            log.warning(
                "the marker did not come back, so the end of the broker's backlog is less sure: "
                "let the agent read and write its topic firedamp/GATEWAY/marker"
            )
        self._fastest = max(self._fastest, rate)
        usual = max(SURGE_FACTOR * self._pace + SURGE_MARGIN, SLOWDOWN * self._fastest)
        if self.awaiting_marker:
            return
        if rate <= usual:
            self.doubtful = False
        elif self._idle_seconds >= SURGE_PATIENCE_SECONDS:
            log.warning(
                "messages keep coming at %.3g a second, against %.3g before the connection; "
                "taking them as live from now on",
                *(rate, self._pace),
            )
            self.doubtful, self._pace = False, rate

    def _count_from(self, now: float) -> None:
        self._since, self._messages, self._round_idle_seconds = now, 0, 0.0
