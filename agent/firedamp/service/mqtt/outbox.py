"""All that the agent publishes. In order: the marker, alarm changes, repeats, forecasts, readings.

Changes are kept until the broker has them. The rest expires, so it waits only in memory, and
after an outage only the newest of each topic goes out.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from math import inf

import orjson

from firedamp import __version__
from firedamp.engine import Engine
from firedamp.messages import (
    LIFETIME_SECONDS,
    SCHEMA,
    Alarm,
    Condition,
    Estimate,
    Forecast,
    LatestReading,
    Published,
    topic_of,
)
from firedamp.service.logs import about, log
from firedamp.service.mqtt.alarm_queue import AlarmQueue, shortened_to_fit
from firedamp.service.mqtt.backlog import MARKER_PATIENCE_SECONDS
from firedamp.service.mqtt.link import Link
from firedamp.service.mqtt.readings import Readings
from firedamp.service.store.records import QueuedAlarm
from firedamp.units import format_time

REPEAT_SECONDS = LIFETIME_SECONDS / 3
ECHO_SECONDS = 5.0
"""A change is repeated this soon, so that the broker's retained copy is one that expires."""
RECOUNT_SECONDS = 2.0
"""The least pause before a held alarm's repeat, so that a flood of crossings stays bounded."""
STATUS_SECONDS = 5.0
"""A changed condition is published at once, but no more often than this."""
RUSH_SECONDS, GATHER_SECONDS = 0.005, 0.02
"""A forecast that comes so soon after the last waits this long for more, since one publish at a
time wakes the loop again for each answer. No alarm waits for them."""
MAX_FORECASTS = 10_000
MAX_WAIT_SECONDS = 30.0
MIN_LIFETIME_SECONDS = 10.0
NO_FIGURES_SECONDS = 3600.0
"""The MQTT expiry of a forecast without figures, which cannot be mistaken for an all-clear."""

Answer = Forecast | Estimate


class Outbox:
    def __init__(self, gateway: str, prefix: str, link: Link, changes: AlarmQueue) -> None:
        self._gateway, self._prefix, self._link, self.changes = gateway, prefix, link, changes
        self.forecasts: deque[tuple[Answer, float]] = deque()  # with when it was made
        self.gather_until = inf
        """While it is finite, the forecasts wait."""
        self._last_made = self._repeated = -inf
        self.readings = Readings()
        self.condition: Callable[[], Condition] = Condition
        """Is asked for each status."""
        self._told = Condition()
        self._status_not_before = -inf
        self.refused: dict[str, str] = {}
        """Topics whose last publish the broker refused, with the reason in words."""
        self.refusals = self.dropped = 0
        self.accepted = False
        """The broker has taken a publish on this connection."""
        self.repeat_due = self._round_due = inf
        self._holding = True
        self._held: set[str] = set()
        self._newest: dict[str, tuple[Answer, float]] = {}
        self._repeats: dict[str, Alarm | str] = {}  # the text is the status's state
        self._changed: set[str] = set()
        self._in_flight: dict[int, QueuedAlarm | LatestReading | str] = {}
        self.marker_topic = prefix + "marker"
        self._marker: bytes | None = None

    @property
    def empty(self) -> bool:
        waiting = self._repeats or self.forecasts or self.readings.waiting
        return not (self._in_flight or waiting or self.changes.due < inf)

    def put(self, message: Published, now: float, wall: float) -> None:
        if isinstance(message, Alarm):
            topic = self._prefix + message.topic
            self.changes.add(topic, _json(message), now, wall)
            self._repeats.pop(topic, None)
            self._echo(topic, now + ECHO_SECONDS)
            return
        self._newest[message.topic] = entry = (message, now)
        if self._holding:
            self.dropped += message.topic in self._held
            self._held.add(message.topic)
            return
        if not self.forecasts and now - self._last_made < RUSH_SECONDS:
            self.gather_until = now + GATHER_SECONDS
        self._last_made = now
        self.forecasts.append(entry)
        if len(self.forecasts) > MAX_FORECASTS or now - self.forecasts[0][1] > MAX_WAIT_SECONDS:
            newest = {waiting.topic: (waiting, made) for waiting, made in self.forecasts}
            self.dropped += len(self.forecasts) - len(newest)
            self.forecasts = deque(newest.values())

    def recount(self, short: str, now: float) -> None:
        """The gas has returned to a held alarm, whose repeat says so. That waits for no round."""
        self._echo(self._prefix + short, max(now, self._repeated + RECOUNT_SECONDS))

    def _echo(self, topic: str, due: float) -> None:
        if self._link.connected:
            self._changed.add(topic)
            self.repeat_due = min(self.repeat_due, due)

    def retained_topics(self, engine: Engine) -> set[str]:
        topics = [topic_of("forecast", name) for name in engine.forecasts]
        topics += [topic_of("estimate", name) for name in engine.estimates]
        for name, sensor in engine.sensors.items():
            topics += [topic_of("alarm", name, limit.name) for limit in sensor.limits]
            topics.append(topic_of("reading", name))
        return {self._prefix + topic for topic in ("status", *topics)}

    def clear(self, topic: str, now: float, wall: float) -> None:
        """Delete a retained message from the broker. `topic` includes the prefix."""
        self.changes.add(topic, b"", now, wall)
        self._repeats.pop(topic, None)
        self.refused.pop(topic, None)
        if self._newest.pop(short := topic.removeprefix(self._prefix), None):
            self.forecasts = deque(each for each in self.forecasts if each[0].topic != short)

    def queue_marker(self, token: bytes) -> None:
        self._marker = token

    def queue_status(self, state: str) -> None:
        self._repeats[self._prefix + "status"] = state

    def check_condition(self, now: float) -> None:
        """Call every second or so."""
        if self.accepted and now >= self._status_not_before and self.condition() != self._told:
            self._status_not_before = now + STATUS_SECONDS
            self.queue_status("online")

    def check_readings(self, now: float, *, last: bool = False) -> None:
        """Like forecasts, readings wait for the end of the broker's backlog."""
        if not self._holding:
            self.readings.check(now, last=last)

    def will(self, wall: float) -> tuple[str, bytes]:
        """It is written long before it is sent, so it has no time, and nothing that may change."""
        present = self.condition()
        lasting = Condition(timezone=present.timezone, trial=present.trial)
        return self._prefix + "status", self._status("offline", lasting, wall, dated=False)

    def _status(self, state: str, condition: Condition, wall: float, dated: bool = True) -> bytes:
        payload = {
            "schema": SCHEMA,
            "gateway": self._gateway,
            "state": state,
            "version": __version__,
            "time": format_time(wall) if dated else None,
            "expires": format_time(wall + LIFETIME_SECONDS * (state == "online")),
        }
        return orjson.dumps(payload | asdict(condition))

    def start(self, now: float) -> None:
        """A connection is up. The broker may have lost all that it retained."""
        self.repeat_now(now)
        self.refused.clear()

    def repeat_now(self, now: float) -> None:
        """As when the config has changed, and with it perhaps a label or an action."""
        if self._link.connected:
            self.repeat_due = self._round_due = now

    def go_live(self) -> None:
        """The broker's backlog has been worked through."""
        if self._holding:
            self._holding = False
            self.forecasts = deque(self._newest.values())
            self._held.clear()

    def stop(self) -> None:
        """The connection is lost."""
        self.dropped += len(self.forecasts)
        self._marker = None
        self._holding, self.accepted, self.repeat_due = True, False, inf
        for queue in self.forecasts, self._repeats, self._in_flight, self._changed:
            queue.clear()
        self.readings.stop()
        self.changes.rewind()

    def repeat(self, current: Iterable[Published], now: float) -> None:
        """Call once `repeat_due`, with what the engine says now."""
        whole, self._repeated = now >= self._round_due, now
        for message in current:
            topic = self._prefix + message.topic
            due = (whole or topic in self._changed) and topic not in self.changes.newest
            if due and isinstance(message, Alarm):
                self._repeats[topic] = message
        if whole:
            self._round_due = now + REPEAT_SECONDS
            self.queue_status("online")
            if self.refused and not self._in_flight:
                self.changes.rewind()
            for short, (answer, made) in self._newest.items():
                if answer.status != "ok" and now - made > NO_FIGURES_SECONDS / 2:
                    self._newest[short] = (answer, made := now)
                elif self._prefix + short not in self.refused:
                    continue
                if not self._holding:
                    self.forecasts.append((answer, made))
        self._changed.clear()
        self.repeat_due = self._round_due

    def send(self, now: float, wall: float) -> None:
        """Publish as much as the broker's window takes."""
        link, in_flight = self._link, self._in_flight
        self.changes.release(now)
        if now >= self.gather_until:
            self.gather_until = inf
        while link.connected and len(in_flight) < link.window:
            if token := self._marker:
                self._marker, topic = None, self.marker_topic
                mid = link.publish(topic, token, retain=False, lifetime=MARKER_PATIENCE_SECONDS)
                in_flight[mid] = topic
                continue
            if sent := self.changes.send(link, wall):
                in_flight[sent[0]] = sent[1]
                continue
            if self._repeats:
                topic = next(iter(self._repeats))
                payload, lifetime = self._encode_repeat(topic, self._repeats.pop(topic), wall)
            elif self.gather_until < inf:
                break
            elif self.forecasts:
                answer, made = self.forecasts.popleft()
                topic = self._prefix + answer.topic
                payload, lifetime = _encode_answer(answer, now - made)
            elif self.readings.waiting:
                reading, lifetime = self.readings.take(now, wall)
                topic, payload = self._prefix + reading.topic, _json(reading)
                if not link.fits(topic, payload):
                    payload = _json(replace(reading, label=None))
                in_flight[link.publish(topic, payload, retain=True, lifetime=lifetime)] = reading
                continue
            else:
                break
            in_flight[link.publish(topic, payload, retain=True, lifetime=lifetime)] = topic

    def acknowledged(self, mid: int, refusal: str | None, now: float) -> None:
        sent = self._in_flight.pop(mid, None)
        if sent is None or sent == self.marker_topic:  # the backlog copes with a refused marker
            return
        if isinstance(sent, LatestReading):
            self.readings.settle(sent.sensor, delivered=not refusal)
            sent = self._prefix + sent.topic
        topic = sent if isinstance(sent, str) else sent.topic
        if refusal:
            self.refusals += 1
            why = f"the broker refused a publish to {topic} ({refusal})"
            log.error("%s", why, extra=about(topic))
            # A topic that is only to be cleared is not worth insisting on.
            if isinstance(sent, str) or sent.payload:
                self.refused[topic] = why
                if isinstance(sent, QueuedAlarm):
                    self.changes.block(topic)
                return
        else:
            self.refused.pop(topic, None)
        self.accepted = True
        if isinstance(sent, QueuedAlarm):
            self.changes.finish(sent.number, now)

    def _encode_repeat(
        self, topic: str, repeat: Alarm | str, wall: float
    ) -> tuple[bytes, float | None]:
        """`exceeded` and `offline` get no expiry, so that they stay if the agent dies."""
        if isinstance(repeat, str):
            state, payload = repeat, self._encode_status(topic, repeat, wall)
        else:
            state, payload = repeat.state, shortened_to_fit(self._link, topic, _json(repeat))
        return payload, None if state in ("exceeded", "offline") else LIFETIME_SECONDS

    def _encode_status(self, topic: str, state: str, wall: float) -> bytes:
        """One that is too large for the broker goes without its lists."""
        self._told = self.condition()
        condition = self._told if state == "online" else replace(self._told, ready=False)
        if self._link.fits(topic, payload := self._status(state, condition, wall)):
            return payload
        problems = ["the problems are too long for the broker: see the gateway's log"]
        brief = replace(condition, models={}, problems=problems if condition.problems else ())
        return self._status(state, brief, wall)


def _encode_answer(answer: Answer, age_seconds: float) -> tuple[bytes, float]:
    """`expires` is on the sensor's clock, so the lifetime is measured from the origin."""
    if answer.status != "ok" or answer.origin is None or answer.expires is None:
        return _json(answer), NO_FIGURES_SECONDS
    left = max(answer.expires - answer.origin, MIN_LIFETIME_SECONDS) - age_seconds
    if left > 0:
        return _json(answer), left
    if isinstance(answer, Estimate):
        answer = replace(answer, value=None, lower=None, upper=None, extrapolating=None)
    return _json(replace(answer, status="no_data")), NO_FIGURES_SECONDS


def _json(message: Published | LatestReading) -> bytes:
    return orjson.dumps(message.payload(), option=orjson.OPT_SERIALIZE_NUMPY)
