"""All that `watch` knows of the mine. It reads no clock, and hands what must last to the store."""

import secrets
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import ceil, inf
from statistics import mode
from typing import cast

from firedamp.episodes import ALARMING, GAP, Episode, dated, doubt_alarm, removal
from firedamp.errors import UserError
from firedamp.messages import Payload
from firedamp.surface.logbook import MAX_SEEN, Logbook
from firedamp.surface.payloads import parse
from firedamp.surface.store.format import BLIND, SpanState
from firedamp.surface.store.reader import Change
from firedamp.surface.store.writer import SurfaceWriter
from firedamp.surface.subscriber import Gateway, Held, Subscriber, seconds
from firedamp.units import format_time

MAX_FACES = 200
MAX_TOPICS, MAX_TOPICS_A_FACE = 20_000, 5000
FIGURES_SHARE = 0.75
"""Of those topics. The rest is kept for alarms."""
MAX_TOPIC_LENGTH = 1500
WRONG_CLOCK_SECONDS, PACE_SECONDS = 60.0, 15.0
"""A sensor's clock is wrong if two readings in turn are dated so far off, and alike within this."""
PAUSE_SECONDS = 30.0
"""Three readings. After a longer pause, the link may have been cut."""
SETTLE_SECONDS = 2.0
"""After subscribing, until the broker has sent what it retains."""
ORPHAN_SECONDS = 300.0
"""A gateway that is online repeats each of its limits ten times in this."""


def changed_at(alarm: Held) -> float:
    return seconds(alarm.message["time"]) if alarm.message["time"] else alarm.arrived


@dataclass(slots=True)
class Face(Gateway):
    heard: float = -inf
    """When it last gave a sign of life."""
    span: tuple[SpanState, float] | None = None
    online_since: float = inf
    alarm_refused: float = -inf
    """When one of its alarms was last unreadable, or found no room."""
    skews: dict[str, float] = field(default_factory=dict)
    """By sensor: how far its clock is ahead of the surface's, if it is wrong."""
    forecast_until: dict[str, float] = field(default_factory=dict)
    """By sensor: when its last forecast with figures expires."""
    changes: dict[tuple[str, ...], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    """By sensor and limit: changes into each state, outside calibrations."""

    def orphans(self, now: float) -> list[str]:
        """Topics that a gateway which is online no longer sends, and never withdrew."""
        if now - self.online_since < ORPHAN_SECONDS:
            return []
        return [
            topic
            for topic, held in self.held.items()
            if now - held.arrived > ORPHAN_SECONDS and not self.is_current(held, now)
        ]


class Mine:
    """For one thread at a time. Faces and alarms outlast a restart, in doubt until heard again."""

    def __init__(self, store: SurfaceWriter, timezone: str | None = None) -> None:
        self.store, self._timezone = store, timezone
        self.subscriber = Subscriber(parse, Face)
        self.logbook = Logbook(store.episodes("settled = ?", inf), store.newest_changes(MAX_SEEN))
        self.client_id = store.state("client_id") or f"firedamp-watch-{secrets.token_hex(4)}"
        self.version = 0
        """Rises when something has happened that the page must show, and a kill must not undo."""
        self.faces = cast(dict[str, Face], self.subscriber.gateways)
        self.listening_since = inf
        self.received = 0
        self.refused: Counter[str] = Counter()
        self._removed: list[str] = store.state("removed") or []
        self._saved_version = 0
        self._restore()

    @property
    def listening(self) -> bool:
        return self.listening_since < inf

    @property
    def timezone(self) -> str | None:
        """As it was given, or else as most gateways have it."""
        zones = [each.status.message["timezone"] for each in self.faces.values() if each.status]
        return self._timezone or mode([*filter(None, zones)] or [None])

    @property
    def unsaved(self) -> bool:
        return self.version != self._saved_version

    def gain_broker(self, now: float) -> None:
        self.listening_since = now
        self.logbook.doubt("", "", None, now)
        self.version += 1

    def lose_broker(self, now: float) -> None:
        self.subscriber.lose_broker()
        if self.listening:
            self.listening_since = inf
            self.logbook.doubt("", "", BLIND["not_listening"], now)
            self.version += 1
        for name, face in self.faces.items():
            if face.span and face.span[0] == "online":  # a silent link is found out well after
                self.store.set_span(name, *face.span, min(max(face.heard, face.span[1]), now))
            face.span, face.online_since = None, inf

    def hear(self, topic: str, payload: bytes, now: float, retained: bool = False) -> None:
        """A message that is refused is counted, and raises `ValueError`."""
        self.received += 1
        root, name, kind = [*topic.split("/"), "", ""][:3]
        if name in self._removed and retained:  # what the broker keeps does not bring a face back
            return
        face = self.faces.get(name)
        old, why = face.held.get(topic) if face else None, "no room"
        try:
            if payload and not old and root == "firedamp":
                self._check_room(face, topic, kind)
            why = "unreadable"
            new = self.subscriber.hear(topic, payload, now, retained)
        except ValueError:
            self.refused[why] += 1
            if face and kind == "alarm":
                face.alarm_refused = now
            raise
        if face and old and not payload:
            self._forget(name, topic, old, now)
        if not new:
            return
        if not face:
            face = self.faces[name]
            face.heard, face.span = now, ("no_contact", now)
            self._removed = [each for each in self._removed if each != name]
            self.version += 1
        if not retained:
            # The broker may have kept an alarm for days, while `watch` was away.
            sent_by = min(new.expires - face.ahead_seconds, now)
            face.heard = max(face.heard, sent_by) if kind == "alarm" else now
        hear = self._hear_alarm if kind == "alarm" else self._hear_other
        hear(name, topic, new, old)

    def tick(self, now: float) -> None:
        """Call about once a second: it finds out who has fallen silent."""
        if abs(now - self.listening_since) < SETTLE_SECONDS or not self.listening:
            return
        for name, face in self.faces.items():
            contact = face.contact(now)
            face.online_since = min(face.online_since, now) if contact == "online" else inf
            state, start = face.span or (contact, min(self.listening_since, now))
            if now < start:  # the clock was set back
                state, start = contact, now
            if contact != state:
                # Contact is found to be lost well after it was.
                turn = min(max(face.heard, start), now) if contact == "no_contact" else now
                self.store.set_span(name, state, start, turn)
                state, start = contact, turn
                self.version += 1
            face.span = state, start
            self.store.set_span(name, state, start, now)
            self.logbook.doubt(name, "", BLIND.get(contact), start)

    def save(self, now: float) -> None:
        """Raises what the store's `commit` does."""
        self._saved_version = self.version
        for episode in self.logbook.take_changed():
            self.store.set_episode(episode)
        faces = {name: [face.heard, face.ahead_seconds] for name, face in self.faces.items()}
        states = {"faces": faces, "removed": self._removed, "client_id": self.client_id}
        states |= {"timezone": self.timezone, "listened": now if self.listening else None}
        for name, body in states.items():
            if body is not None:
                self.store.set_state(name, body)
        self.store.commit(now)

    def store_again(self) -> None:
        """Give a new store all that stands."""
        for name, face in self.faces.items():
            for topic, held in face.held.items():
                self.store.hold(topic, held.arrived, held.message)
                if held.kind == "alarm":
                    self._record(name, held, held.message, changed_at(held))
        for episode in [*self.logbook.open.values(), *self.logbook.alarms()]:
            self.store.set_episode(episode)

    def acknowledge(self, episode: Episode, answer: Payload) -> None:
        """It changes no state. The answer is a `time`, a `name` and a `note`."""
        episode.acknowledge(answer, episode.kind)
        self.logbook.changed[episode.key] = episode
        self.version += 1
        for limit, alarm in episode.worst.items():
            if alarm["kind"] == episode.kind:
                row = episode.face, episode.sensor, limit, alarm["id"], *answer.values()
                self.store.add_acknowledgement(*row)

    def remove(self, name: str, answer: Payload, now: float) -> None:
        """Take a face off the page until it speaks again. Of one that is online, its orphans."""
        if not (face := self.faces.get(name)):
            raise UserError("No such face is listed.")
        if not self.listening:
            raise UserError("Without the broker, nobody can tell whether this face is running.")
        whole = face.contact(now) != "online"
        topics = list(face.held) if whole else face.orphans(now)
        if not (whole or topics):
            raise UserError("This face is online. Stop its agent first.")
        for topic in topics:
            self._forget(name, topic, face.held.pop(topic), now)
        if whole:
            del self.faces[name]
            self._removed = [*self._removed[-MAX_FACES:], name]
            self.store.set_span(name, "removed", now, now)
            self.logbook.doubt(name, "", None, now)
            for episode in list(self.logbook.alarms()):
                if episode.face == name:
                    episode.waiting, self.logbook.changed[episode.key] = "", episode
        self.store.set_episode(removal(name, whole, answer))
        self.version += 1

    def _restore(self) -> None:
        for name, (heard, *_, ahead) in (self.store.state("faces") or {}).items():
            self.faces[name] = Face(heard=heard, ahead_seconds=ahead)
        for topic, arrived, payload in self.store.held():
            if topic.split("/")[1] in self.faces:
                self.subscriber.hear(topic, payload, arrived, retained=True)
        self.subscriber.lose_broker()
        if listened := self.store.state("listened"):
            self.logbook.doubt("", "", "watch was not running", listened)

    def _check_room(self, face: Face | None, topic: str, kind: str) -> None:
        share = 1 if kind in ("alarm", "status") else FIGURES_SHARE
        topics = sum(len(each.held) for each in self.faces.values())
        full = len(face.held) >= share * MAX_TOPICS_A_FACE if face else len(self.faces) >= MAX_FACES
        if full or topics >= share * MAX_TOPICS or len(topic) > MAX_TOPIC_LENGTH:
            raise ValueError("there is no room for another face or topic, or its name is too long")

    def _hear_alarm(self, name: str, topic: str, new: Held, old: Held | None) -> None:
        message, (sensor, limit), face = new.message, new.names, self.faces[name]
        state, taken = message["state"], face.held[topic] is new
        alarmed = new.arrived if state in ALARMING else None
        self.store.describe(
            name, sensor, label=message["label"], unit=message["unit"], alarmed=alarmed
        )
        shared = new.arrived < face.shared_until
        repeat = old and all(old.message[key] == message[key] for key in ("id", "state", "time"))
        before, time = old.message["state"] if old else None, changed_at(new)
        message = message | {"sensor": sensor, "limit": limit, "taken": taken}
        if not old:
            self.store.undo_removal(name, sensor, limit, message["id"])
        if not repeat:
            if shared and not taken:
                return
            if not self.logbook.is_new(name, sensor, limit, message["id"], state, time):
                if not taken:
                    return
                if old:  # an old change stands once more, and that is news of now
                    time, message["time"] = new.arrived, format_time(new.arrived)
            if taken:
                self.store.hold(topic, new.arrived, new.message)
            self._record(name, new, message, time)
            if old and taken and before != state and not message["maintenance"]:
                face.changes[new.names][state] += 1
        skews = face.ahead_seconds, face.skews.get(sensor, 0.0)
        until = None if taken or not old else dated(old.message, changed_at(old), *skews)
        self.logbook.hear(name, message, dated(message, time, *skews), new.arrived, until)

    def _record(self, name: str, held: Held, message: Payload, time: float) -> None:
        names = name, held.names[0], "".join(held.names[1:])
        self.store.add_change(Change(*names, time, held.arrived, message))
        self.version += 1

    def _hear_other(self, name: str, topic: str, new: Held, old: Held | None) -> None:
        message, before = new.message, old.message if old else {}
        if message.get("trial"):  # `review` must know of it after the face has left or gone live
            self.store.set_state("trial/" + name, new.arrived)
        lasting = "state", "label", "unit", "timezone", "trial", "sensor"
        if not old or any(message.get(key) != before.get(key) for key in lasting):
            self.store.hold(topic, new.arrived, message)
            self.version += new.kind == "status"
        if new.kind == "reading":
            self._hear_reading(name, new, old)
        elif new.kind == "forecast" and (sensor := message["sensor"]):
            self.store.describe(
                name, sensor, unit=message["unit"], horizon_seconds=message["horizon_seconds"]
            )
            if message["status"] == "ok":
                self.faces[name].forecast_until[sensor] = seconds(message["expires"])

    def _hear_reading(self, name: str, new: Held, old: Held | None) -> None:
        [sensor], face, now = new.names, self.faces[name], new.arrived
        message, before = new.message, old.message if old else {}
        reason, value = message["reason"], message["value"]
        self.store.describe(name, sensor, label=message["label"], unit=message["unit"])
        gap = self.logbook.open.get((name, sensor, GAP))
        if reason != before.get("reason") or bool(reason) != bool(gap and "" in gap.standing):
            alarm = doubt_alarm(sensor, reason) | {"label": message["label"], "id": int(now * 1000)}
            self._record(name, new, alarm, now)
            self.logbook.hear(name, alarm, now, now)
        if value is None or not message["time"]:
            return
        time = seconds(message["time"])
        if not (reason or new.retained):
            fresh = new.expires - face.ahead_seconds - now
            self.store.describe(name, sensor, max_silence=ceil(fresh / 60) * 60)
        if all(message[key] == before.get(key) for key in ("time", "value", "min", "max")):
            return
        if old and before["time"] and not (reason or new.retained) and now - old.arrived > 5:
            ahead, earlier = time - now, seconds(before["time"]) - old.arrived
            if abs(ahead - earlier) < PACE_SECONDS:
                face.skews[sensor] = ahead if abs(ahead) > WRONG_CLOCK_SECONDS else 0.0
        unforeseen = {"no_forecast": time > face.forecast_until.get(sensor, -inf)}
        self.store.add_reading(name, sensor, time, now, message | unforeseen)
        low, high = (value if message[key] is None else message[key] for key in ("min", "max"))
        late = not old or now - old.arrived > PAUSE_SECONDS
        if message["out_of_range"] and not reason:  # only an extreme is
            self.logbook.read(name, sensor, value, value, True, value, late)
        self.logbook.read(name, sensor, low, high, not message["out_of_range"], value, late)

    def _forget(self, name: str, topic: str, held: Held, now: float) -> None:
        self.store.release(topic)
        self.version += 1
        if held.kind == "reading":
            self._record(name, held, doubt_alarm(held.names[0], "left the config"), now)
            self.logbook.doubt(name, held.names[0], None, now)
        elif held.kind == "alarm":
            self.faces[name].changes.pop(held.names, None)
            sensor, limit = held.names
            last = held.message | {"sensor": sensor, "limit": limit, "state": "removed"}
            last["time"] = format_time(now)
            self.store.add_change(Change(name, sensor, limit, now, now, last))
            self.logbook.hear(name, last, now, now)
