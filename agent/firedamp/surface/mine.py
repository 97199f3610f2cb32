"""All that `watch` knows of the mine. It reads no clock, and hands what must last to the store."""

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf

from firedamp.errors import UserError
from firedamp.messages import Payload, topic_of
from firedamp.surface.logbook import ALARMING, Logbook, changed_at
from firedamp.surface.payloads import parse
from firedamp.surface.store.format import SpanState
from firedamp.surface.store.reader import Acknowledgement, Change
from firedamp.surface.store.writer import SurfaceWriter
from firedamp.surface.subscriber import Gateway, Held, Subscriber, seconds
from firedamp.units import format_time

MAX_FACES = 200
MAX_TOPICS, MAX_TOPICS_A_FACE = 20_000, 5000
FIGURES_SHARE = 0.75
"""Of those topics. The rest is kept for alarms."""
MAX_TOPIC_LENGTH = 1500
CHART_READINGS = 180
SETTLE_SECONDS = 2.0
"""After subscribing, until the broker has sent what it retains."""
ORPHAN_SECONDS = 300.0
"""A gateway that is online repeats each of its limits ten times in this."""


@dataclass(slots=True)
class Face:
    gateway: Gateway
    heard: float
    """When it last gave a sign of life."""
    announced: str | None = None
    """Its contact, as the events last gave it."""
    span: tuple[SpanState, float] | None = None
    online_since: float = inf
    alarm_refused: float = -inf
    """When one of its alarms was last unreadable, or found no room."""
    charts: dict[str, "array[float]"] = field(default_factory=dict)
    """By sensor: times and values in turn, oldest first."""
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
            for topic, held in self.gateway.held.items()
            if now - held.arrived > ORPHAN_SECONDS and not self.gateway.is_current(held, now)
        ]


class Mine:
    """For one thread at a time. Faces and alarms outlast a restart, in doubt until heard again."""

    def __init__(self, store: SurfaceWriter, timezone: str | None = None) -> None:
        self.store, self._timezone = store, timezone
        self.subscriber = Subscriber(parse)
        self.logbook = Logbook(store.state("logbook") or {})
        self.faces: dict[str, Face] = {}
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
        statuses = [face.gateway.status for face in self.faces.values()]
        zones = Counter(zone for each in statuses if each and (zone := each.message["timezone"]))
        return self._timezone or max(zones, key=zones.__getitem__, default=None)

    @property
    def unsaved(self) -> bool:
        """Whether something has happened that a kill must not undo."""
        return self.logbook.version != self._saved_version

    def gain_broker(self, now: float) -> None:
        self.listening_since = now
        self.logbook.add("broker", None, now, state="listening")

    def lose_broker(self, now: float) -> None:
        self.subscriber.lose_broker()
        if self.listening:
            self.listening_since = inf
            self.logbook.add("broker", None, now, state="not_listening")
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
        old, why = face.gateway.held.get(topic) if face else None, "no room"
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
        face = face or self._add_face(name, now)
        if not retained:
            # The broker may have kept an alarm for days, while `watch` was away.
            sent_by = min(new.expires - face.gateway.ahead_seconds, now)
            face.heard = max(face.heard, sent_by) if kind == "alarm" else now
        hear = self._hear_alarm if kind == "alarm" else self._hear_other
        hear(name, topic, new, old)

    def tick(self, now: float) -> None:
        """Call about once a second: it finds out who has fallen silent."""
        if abs(now - self.listening_since) < SETTLE_SECONDS or not self.listening:
            return
        for name, face in self.faces.items():
            contact = face.gateway.contact(now)
            face.online_since = min(face.online_since, now) if contact == "online" else inf
            state, start = face.span or (contact, min(self.listening_since, now))
            if now < start:  # the clock was set back
                state, start = contact, now
            if contact != state:
                # Contact is found to be lost well after it was.
                turn = min(max(face.heard, start), now) if contact == "no_contact" else now
                self.store.set_span(name, state, start, turn)
                state, start = contact, turn
            face.span = state, start
            self.store.set_span(name, state, start, now)
            if contact != face.announced:
                face.announced = contact
                self.logbook.add("contact", name, now, state=contact)

    def save(self, now: float) -> None:
        """Raises what the store's `commit` does."""
        if self.unsaved:
            self._saved_version = self.logbook.version
            self.store.set_state("logbook", self.logbook.dump())
            self.store.set_state("removed", self._removed)
        faces = {
            name: [face.heard, face.announced, face.gateway.ahead_seconds]
            for name, face in self.faces.items()
        }
        self.store.set_state("faces", faces)
        if zone := self.timezone:
            self.store.set_state("timezone", zone)
        self.store.commit(now)

    def acknowledge(self, given: Acknowledgement) -> None:
        """It changes no state. Raises a `UserError` unless that very alarm waits for it."""
        topic = f"firedamp/{given.gateway}/{topic_of('alarm', given.sensor, given.limit)}"
        face = self.faces.get(given.gateway)
        alarms = face.gateway.held if face else {}
        # By its names, since a topic may spell them in more than one way.
        for each, alarm in alarms.items():
            if alarm.names == (given.sensor, given.limit):
                topic = each
        held = alarms.get(topic)
        standing = bool(held and held.message["id"] == given.id)
        about = held.message if held and standing else self.logbook.unanswered.get(topic)
        if not about or about["id"] != given.id:
            raise UserError("This alarm has changed meanwhile. Look at it again.")
        if answer := self.logbook.answer_to(topic, given.id):
            raise UserError(f"{answer['name']} has already acknowledged this alarm.")
        answer = {"id": given.id, "name": given.name, "note": given.note, "time": given.time}
        self.logbook.acknowledge(topic, answer, standing=standing)
        facts = {"sensor": given.sensor, "label": about["label"] or given.sensor}
        facts |= {"limit": given.limit, "state": about["state"]}
        self.logbook.add("acknowledged", given.gateway, given.time, **answer, **facts)
        self.store.add_acknowledgement(given)

    def remove(self, name: str, operator: str, note: str, now: float) -> None:
        """Take a face off the page until it speaks again. Of one that is online, its orphans."""
        if not (face := self.faces.get(name)):
            raise UserError("No such face is listed.")
        if not self.listening:
            raise UserError("Without the broker, nobody can tell whether this face is running.")
        whole = face.gateway.contact(now) != "online"
        topics = list(face.gateway.held) if whole else face.orphans(now)
        if not (whole or topics):
            raise UserError("This face is online. Stop its agent first.")
        for topic in topics:
            self._forget(name, topic, face.gateway.held.pop(topic), now)
        if whole:
            del self.faces[name], self.subscriber.gateways[name]
            self._removed = [*self._removed[-MAX_FACES:], name]
            self.store.set_span(name, "removed", now, now)
            for topic, event in list(self.logbook.unanswered.items()):
                if event["face"] == name:
                    del self.logbook.unanswered[topic]
        self.logbook.add("removed", name, now, name=operator, note=note, whole=whole)

    def _restore(self) -> None:
        for name, (heard, announced, ahead) in (self.store.state("faces") or {}).items():
            gateway = self.subscriber.gateways[name] = Gateway(ahead_seconds=ahead)
            self.faces[name] = Face(gateway, heard, announced)
        for topic, arrived, payload in self.store.held():
            if topic.split("/")[1] in self.faces:
                self.subscriber.hear(topic, payload, arrived, retained=True)
        self.subscriber.lose_broker()

    def _check_room(self, face: Face | None, topic: str, kind: str) -> None:
        share = 1 if kind in ("alarm", "status") else FIGURES_SHARE
        topics = sum(len(each.gateway.held) for each in self.faces.values())
        full = (
            len(face.gateway.held) >= share * MAX_TOPICS_A_FACE
            if face
            else len(self.faces) >= MAX_FACES
        )
        if full or topics >= share * MAX_TOPICS or len(topic) > MAX_TOPIC_LENGTH:
            raise ValueError("there is no room for another face or topic, or its name is too long")

    def _add_face(self, name: str, now: float) -> Face:
        gateway = self.subscriber.gateways[name]
        self.faces[name] = face = Face(gateway, heard=now, span=("no_contact", now))
        if name in self._removed:
            self._removed.remove(name)
        self.logbook.version += 1
        return face

    def _hear_alarm(self, name: str, topic: str, new: Held, old: Held | None) -> None:
        message, (sensor, limit), face = new.message, new.names, self.faces[name]
        state, taken = message["state"], face.gateway.held[topic] is new
        alarmed = new.arrived if state in ALARMING else None
        self.store.describe(
            name, sensor, label=message["label"], unit=message["unit"], alarmed=alarmed
        )
        if old and (old.message["id"], old.message["state"]) == (message["id"], state):
            return
        if not old:
            self.store.undo_removal(name, sensor, limit, message["id"])
        if taken:
            self.store.hold(topic, new.arrived, message)
        if not (self.logbook.is_new(topic, message["id"]) or taken):
            return
        self.store.add_change(Change(name, sensor, limit, changed_at(new), new.arrived, message))
        before = old.message["state"] if old and taken else None
        self.logbook.add_change(name, topic, new, before)
        if old and before != state and not message["maintenance"]:
            face.changes[new.names][state] += 1

    def _hear_other(self, name: str, topic: str, new: Held, old: Held | None) -> None:
        message, before = new.message, old.message if old else {}
        if new.kind == "status" and not message["timezone"]:  # a last will may lack it
            message["timezone"] = before.get("timezone")
        if message.get("trial"):  # `review` must know of it after the face has left or gone live
            self.store.set_state("trial/" + name, new.arrived)
        lasting = "state", "label", "unit", "timezone", "trial", "sensor"
        if not old or any(message.get(key) != before.get(key) for key in lasting):
            self.store.hold(topic, new.arrived, message)
            self.logbook.version += new.kind == "status"
        if new.kind == "reading":
            [sensor] = new.names
            self.store.describe(name, sensor, label=message["label"], unit=message["unit"])
            again = all(message[key] == before.get(key) for key in ("time", "value"))
            if message["time"] and message["value"] is not None and not again:
                time = seconds(message["time"])
                self.store.add_reading(name, sensor, time, new.arrived, message)
                if not message["reason"]:
                    self._chart(name, sensor, time, message["value"])
        elif new.kind == "forecast" and (sensor := message["sensor"]):
            self.store.describe(
                name, sensor, unit=message["unit"], horizon_seconds=message["horizon_seconds"]
            )
            # The first release sends no readings, but a forecast names the one that it starts from.
            reading = f"firedamp/{name}/{topic_of('reading', sensor)}"
            sound = message["status"] == "ok" and message["last"] is not None
            if sound and reading not in self.faces[name].gateway.held:
                self._chart(name, sensor, seconds(message["origin"]), message["last"])

    def _chart(self, name: str, sensor: str, time: float, value: float) -> None:
        charts = self.faces[name].charts
        if sensor not in charts and len(charts) >= MAX_TOPICS // 10:
            del charts[next(iter(charts))]
        points = charts.setdefault(sensor, array("d"))
        while points and points[-2] >= time:  # its clock was set back
            del points[-2:]
        points.extend((time, value))
        del points[: -2 * CHART_READINGS]

    def _forget(self, name: str, topic: str, held: Held, now: float) -> None:
        self.store.release(topic)
        self.logbook.version += 1
        if held.kind == "alarm":
            self.logbook.acknowledged.pop(topic, None)
            self.faces[name].changes.pop(held.names, None)
            time = max(now, changed_at(held))
            last: Payload = held.message | {"state": "removed", "time": format_time(now)}
            self.store.add_change(Change(name, held.names[0], held.names[1], time, now, last))
