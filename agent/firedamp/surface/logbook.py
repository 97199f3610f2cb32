"""What the control room has been told, and what it has answered: events and acknowledgements."""

from collections import deque
from itertools import islice
from typing import Any

from firedamp.messages import Payload
from firedamp.surface.subscriber import Held, seconds

MAX_EVENTS = 500
MAX_UNANSWERED = 500
MAX_SEEN = 5000
TOGETHER_SECONDS = 15.0
"""Sensors of one face that turn unknown, or come back, within this time make one event."""
ALARMING = ("warning", "exceeded")
_EVENT_KEYS = ("state", "value", "unit", "threshold", "reason", "why", "maintenance")


def changed_at(alarm: Held) -> float:
    return seconds(alarm.message["time"]) if alarm.message["time"] else alarm.arrived


class Logbook:
    def __init__(self, saved: Payload) -> None:
        self.events: deque[Payload] = deque(saved.get("events", ()), MAX_EVENTS)
        """Newest first."""
        self.acknowledged: dict[str, Payload] = saved.get("acknowledged", {})
        """By topic: the newest acknowledgement, with the `id` that it covers."""
        self.unanswered: dict[str, Payload] = saved.get("unanswered", {})
        """By topic: the event of an exceedance that nobody has acknowledged, even if it is over."""
        self.version = 0
        """Rises with each change."""
        self._seen: dict[tuple[str, int], None] = {}

    def dump(self) -> Payload:
        answers = {"acknowledged": self.acknowledged, "unanswered": self.unanswered}
        return {"events": list(self.events), **answers}

    def add(self, kind: str, face: str | None, now: float, **facts: Any) -> Payload:
        event = {"kind": kind, "face": face, "time": now, "arrived": now, **facts}
        self.events.appendleft(event)
        self.version += 1
        return event

    def is_new(self, topic: str, alarm_id: int) -> bool:
        """True once for each change, also for one that comes after its successor."""
        if (topic, alarm_id) in self._seen:
            return False
        self._seen[topic, alarm_id] = None
        if len(self._seen) > MAX_SEEN:
            del self._seen[next(iter(self._seen))]
        return True

    def add_change(self, face: str, topic: str, new: Held, before: str | None) -> None:
        """`before` is the state that it follows, if any is known."""
        message, (sensor, limit) = new.message, new.names
        state, label = message["state"], message["label"] or sensor
        self.version += 1
        routine = state not in ALARMING and before not in ALARMING
        if routine and (before in (None, state) or self._join(face, sensor, state, new.arrived)):
            return
        facts = {key: message[key] for key in _EVENT_KEYS}
        facts |= {"sensor": sensor, "label": label, "limit": limit, "id": message["id"]}
        facts |= {"time": changed_at(new), "others": [] if routine else None}
        event = self.add("alarm", face, new.arrived, **facts)
        if state == "exceeded" and not message["maintenance"]:
            waiting = self.unanswered.get(topic)
            if not waiting or before is not None or waiting["id"] < message["id"]:
                self.unanswered[topic] = event
            if len(self.unanswered) > MAX_UNANSWERED:
                del self.unanswered[next(iter(self.unanswered))]

    def acknowledge(self, topic: str, answer: Payload, *, standing: bool) -> None:
        if standing:
            self.acknowledged[topic] = answer
        if self.unanswered.get(topic, {}).get("id") == answer["id"]:
            del self.unanswered[topic]

    def answer_to(self, topic: str, alarm_id: int) -> Payload | None:
        answer = self.acknowledged.get(topic)
        return answer if answer and answer["id"] == alarm_id else None

    def _join(self, face: str, sensor: str, state: str, now: float) -> bool:
        """Count a routine change into a recent event, so that a restart does not fill the list."""
        for event in islice(self.events, 50):
            alike = (event["face"], event.get("state")) == (face, state)
            others = event.get("others")
            if alike and others is not None and now - event["arrived"] < TOGETHER_SECONDS:
                if sensor != event["sensor"] and sensor not in others and len(others) < 200:
                    others.append(sensor)
                return True
        return False
