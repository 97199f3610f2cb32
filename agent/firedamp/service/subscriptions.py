"""What the session is subscribed to, and whether what arrives is news or the broker's backlog.

A reading without a time that waited at the broker must not clear an alarm, yet MQTT does not mark
queued messages. So the agent sends itself a marker: all that comes before it was queued.
"""

import secrets
from collections.abc import Iterable
from math import inf

from paho.mqtt.reasoncodes import ReasonCode

from firedamp.service.link import Link
from firedamp.service.logs import about, log

MARKER_SECONDS = 0.5
"""The marker is sent again this often, since a full queue drops the newest message."""
QUIET_SECONDS, IDLE_SECONDS = 2.0, 10.0
"""With no marker, the backlog ends after so long a silence, or so much idle time in all."""
RETRY_SECONDS = 30.0
_FILTERS_AT_ONCE = 8
"""Some brokers take no more in one packet."""


class Subscriptions:
    """`held` are the filters that the session may still have from an earlier run."""

    def __init__(self, link: Link, marker_topic: str, held: Iterable[str]) -> None:
        self._link, self.marker_topic = link, marker_topic
        self.held = set(held)
        self.refused: dict[str, str] = {}
        self.draining = True
        """Readings are, or may be, waiting at the broker."""
        self.due = inf
        self._wanted: list[str] = []
        self._asked: dict[int, tuple[bool, list[str]]] = {}  # id -> to subscribe or not, filters
        self._token = b""
        self._idle_seconds = self._quiet_seconds = 0.0

    @property
    def live(self) -> bool:
        return not (self.draining or self._asked)

    def follow(self, filters: Iterable[str]) -> None:
        before, self._wanted = self._wanted, [*filters, self.marker_topic]
        self.held.update(self._wanted)
        self.refused = {each: why for each, why in self.refused.items() if each in self._wanted}
        if self._link.connected:
            self._ask([each for each in self._wanted if each not in before])

    def start(self, resumed: bool, now: float) -> None:
        """A connection is up. Only a `resumed` session can have a backlog."""
        self._ask(self._wanted)
        self._token, self._idle_seconds, self._quiet_seconds = secrets.token_hex(8).encode(), 0, 0
        self.draining, self.due = resumed, now + RETRY_SECONDS
        if resumed:
            self.step(now)

    def stop(self) -> None:
        self.draining, self.due = True, inf
        self._asked.clear()

    def step(self, now: float) -> None:
        """Call once `due`."""
        self.due = now + (MARKER_SECONDS if self.draining else RETRY_SECONDS)
        if not self.draining:
            self._ask(list(self.refused))
        elif self._quiet_seconds < QUIET_SECONDS and self._idle_seconds < IDLE_SECONDS:
            self._link.publish(self.marker_topic, self._token, retain=False, lifetime=IDLE_SECONDS)
        else:
            self.draining = False
            log.warning(
                "%s did not come back, so the end of the broker's backlog is a guess: "
                "let the agent read and write that topic",
                self.marker_topic,
            )

    def waited(self, seconds: float) -> None:
        self._idle_seconds += seconds
        self._quiet_seconds += seconds

    def hear_backlog(self) -> None:
        self._quiet_seconds = 0.0

    def hear_marker(self, payload: bytes) -> None:
        if payload == self._token:
            self.draining = False

    def answered(self, mid: int, reasons: list[ReasonCode]) -> None:
        subscribing, filters = self._asked.pop(mid, (False, []))
        if not subscribing:
            self.held -= set(filters) - set(self._wanted)
            return
        for topic_filter, reason in zip(filters, reasons, strict=False):
            self.refused.pop(topic_filter, None)
            if reason.is_failure and topic_filter != self.marker_topic:
                why = f"the broker refused the subscription to {topic_filter} ({reason})"
                self.refused[topic_filter] = why
                log.error("%s", why, extra=about(topic_filter))

    def _ask(self, filters: list[str]) -> None:
        """The new come first, so that no reading falls between an old filter and its successor."""
        client = self._link.client
        assert client
        for subscribing, asked in (True, filters), (False, sorted(self.held - set(self._wanted))):
            for start in range(0, len(asked), _FILTERS_AT_ONCE):
                some = asked[start : start + _FILTERS_AT_ONCE]
                if subscribing:
                    _, mid = client.subscribe([(each, 1) for each in some])
                else:
                    _, mid = client.unsubscribe(some)
                self._asked[mid or 0] = (subscribing, some)
