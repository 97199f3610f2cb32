"""Alarm changes on their way to the broker: stored first, then sent in order, at least once."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from math import inf

import orjson

from firedamp.messages import LIFETIME_SECONDS
from firedamp.service.logs import about, log
from firedamp.service.mqtt.link import Link
from firedamp.service.store.journal import COMMIT_SECONDS, Journal
from firedamp.service.store.records import QueuedAlarm
from firedamp.units import format_time

MAX_CHANGES = 50_000
DISK_SECONDS = 0.25
"""How long a change waits to be stored. If it were sent first, a kill could undo it."""
_FOR_PEOPLE = (
    "label", "unit", "action", "since", "why", "peak", "out_of_range", "warn_probability",
    "false_a_week",
)  # fmt: skip


class AlarmQueue:
    def __init__(self, journal: Journal, undelivered: Iterable[QueuedAlarm]) -> None:
        self._journal = journal
        self.undelivered = OrderedDict((change.number, change) for change in undelivered)
        self.newest = {change.topic: change.number for change in self.undelivered.values()}
        """Of each topic that has any undelivered."""
        self.dropped = 0
        self._number = max(self.undelivered, default=0)
        self._unstored: deque[tuple[int, int, float]] = deque()  # number, ticket, deadline
        self._sendable = deque(self.undelivered)
        self._blocked: set[str] = set()

    def add(self, topic: str, payload: bytes, now: float, wall: float) -> None:
        self._number = number = self._number + 1
        self.undelivered[number] = change = QueuedAlarm(number, topic, wall, payload)
        self.newest[topic] = number
        self._journal.batch.changes.append(change)
        self._journal.commit_by(now)
        self._unstored.append((number, self._journal.ticket, now + DISK_SECONDS))
        if len(self.undelivered) > MAX_CHANGES:
            self.finish(next(iter(self.undelivered)), now)
            self.dropped += 1
            log.error("too many alarm changes wait; dropping the oldest", extra=about("changes"))

    @property
    def due(self) -> float:
        return self._unstored[0][2] if self._unstored else inf

    def release(self, now: float) -> None:
        """Allow sending those that are stored, or that have waited `DISK_SECONDS`."""
        unstored = self._unstored
        while unstored and (unstored[0][1] <= self._journal.settled or unstored[0][2] <= now):
            self._sendable.append(unstored.popleft()[0])
        while len(self._sendable) > MAX_CHANGES:
            self._sendable.popleft()

    def send(self, link: Link, wall: float) -> tuple[int, QueuedAlarm] | None:
        """Publish the next, if there is one, and return the publish's id with it."""
        while self._sendable:
            change = self.undelivered.get(self._sendable.popleft())
            if not change or change.topic in self._blocked:
                continue
            # A change that a newer one has replaced is sent already expired, and not retained.
            current, payload = self.newest.get(change.topic) == change.number, change.payload
            if payload:
                expires = wall + LIFETIME_SECONDS if current else min(change.wall, wall)
                payload = orjson.dumps(orjson.loads(payload) | {"expires": format_time(expires)})
                payload = shortened_to_fit(link, change.topic, payload)
            # It has no MQTT expiry. Mosquitto times that by its wall clock, so setting the clock
            # would drop the change from the queue of a bridge or of an absent subscriber.
            return link.publish(change.topic, payload, retain=current, lifetime=None), change
        return None

    def finish(self, number: int, now: float) -> None:
        if change := self.undelivered.pop(number, None):
            if self.newest.get(change.topic) == number:
                del self.newest[change.topic]
            self._journal.batch.delivered.append(number)
            self._journal.commit_by(now + COMMIT_SECONDS)

    def block(self, topic: str) -> None:
        """The broker refuses this topic. Its changes wait for `rewind`, and hold up no others."""
        self._blocked.add(topic)

    def rewind(self) -> None:
        """Start again from the oldest that the broker has not taken."""
        first_unstored = self._unstored[0][0] if self._unstored else inf
        self._sendable = deque(number for number in self.undelivered if number < first_unstored)
        self._blocked.clear()


def shortened_to_fit(link: Link, topic: str, alarm: bytes) -> bytes:
    """An alarm that is too large for the broker goes without its explanations, then its words."""
    if link.fits(topic, alarm):
        return alarm
    payload = orjson.loads(alarm) | {"detail": None, "key": None, "forecast": None}
    if link.fits(topic, alarm := orjson.dumps(payload)):
        return alarm
    return orjson.dumps({key: value for key, value in payload.items() if key not in _FOR_PEOPLE})
