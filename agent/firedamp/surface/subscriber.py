"""What a subscriber may believe of the messages that it has heard: the rules of docs/messages.md.

It does no I/O, reads no clock and needs only the standard library, so this file can be copied.

>>> subscriber, topic = Subscriber(), "firedamp/face-7/alarm/corner/cut"
>>> alarm = '{"schema": 1, "id": 1, "state": "clear", "expires": "1970-01-01T00:01:30Z"}'
>>> _ = subscriber.hear(topic, alarm, now=0)
>>> subscriber.state(topic, now=89), subscriber.state(topic, now=90)
('clear', 'unknown')
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import Any, Literal, TypeAlias
from urllib.parse import unquote

LIFETIME_SECONDS = 90.0
TOLERANCE_SECONDS = 10.0
"""Clocks that differ by less agree."""
STEADY_SECONDS = 50.0
"""Three statuses. A backlog comes faster than it was sent, and a slow clock's messages do not."""
DELAY_SHARE = 1 / 3
"""How much of its lifetime a figure may have spent on the way: one step of a forecast."""
NAMES = {"status": 0, "alarm": 2, "reading": 1, "forecast": 1, "estimate": 1}
"""Each kind of message, with the number of names that follow it in the topic."""
FILTERS = (*(f"firedamp/+/{kind}" + "/+" * names for kind, names in NAMES.items()), "links/+")
"""What to subscribe to. The last is the bridge's own word on its link."""
_STATES = {"status": ("online", "offline"), "alarm": ("clear", "unknown", "warning", "exceeded")}

Message: TypeAlias = dict[str, Any]
Contact: TypeAlias = Literal["online", "stopped", "no_contact"]


def seconds(moment: str) -> float:
    """Since 1970, of a time in a message."""
    return datetime.fromisoformat(moment).timestamp()


@dataclass(slots=True)
class Held:
    """The newest message of a topic."""

    kind: str
    names: tuple[str, ...]
    """From the topic: an alarm's sensor and limit, or the name of anything else."""
    message: Message
    arrived: float
    changed: float
    """When it first arrived: a repeat of an alarm keeps this."""
    retained: bool
    expires: float
    """On the gateway's clock, but for a forecast or an estimate on the subscriber's.

    Infinite for a message that only says why there is no figure.
    """
    ended: bool = False
    """Something has happened since, after which it says nothing of the present."""
    repeated: bool = False
    """It has been sent anew with no break, so whatever was queued before it has arrived."""


@dataclass(slots=True)
class Gateway:
    held: dict[str, Held] = field(default_factory=dict)
    """By topic."""
    status: Held | None = None
    ahead_seconds: float = 0.0
    """How far its clock is ahead of the subscriber's."""
    cut: bool = False
    """The bridge of its alarms is known to be down."""
    behind: tuple[float, float] | None = None
    """A lower `ahead_seconds` that is not believed yet, and since when statuses have shown it."""
    said: dict[str, dict[object, float]] = field(default_factory=dict)
    """By topic: the last few changes of an alarm, each with its latest `expires`."""
    shared_until: float = -inf
    """Until then, two gateways are taken to share this name."""

    def contact(self, now: float) -> Contact:
        """`no_contact` may be the link or the power: the surface cannot tell which."""
        status = self.status
        if not status or status.ended or self.cut:
            return "no_contact"
        if status.message["state"] == "offline":
            return "stopped"
        return "online" if self._unexpired(status, now) else "no_contact"

    def is_current(self, held: Held, now: float) -> bool:
        if held.ended or (self.status and self.status.message["state"] == "offline"):
            return False
        if held.kind not in _STATES:
            # Only a live gateway shows that a figure which the broker kept is not old.
            alive = self.contact(now) == "online" or not (self.status or held.retained)
            ahead = self.ahead_seconds if held.kind == "reading" else 0.0
            return alive and held.arrived - 1 <= now < held.expires - ahead
        unsure = now < self.shared_until or (self.status and self.contact(now) != "online")
        if held.message["state"] == "clear" and unsure:
            return False
        return self._unexpired(held, now)

    def state(self, held: Held, now: float) -> str:
        if held.kind == "status":
            return self.contact(now)
        if held.kind == "alarm":
            state: str = held.message["state"]
            # No lack of news ends an exceedance.
            return state if state == "exceeded" or self.is_current(held, now) else "unknown"
        if not self.is_current(held, now):
            return "unknown"
        if held.kind == "reading":
            return "ok" if held.expires < inf else "no_data"
        return str(held.message["status"])

    def hear_alarm(self, topic: str, new: Held, old: Held | None) -> None:
        """Notice a second gateway of this name, by what one gateway never does.

        It does not repeat a change after it has made another. It does not bring up an older and
        worse one once its queue is empty. And it ends no exceedance without knowing its peak.
        """
        said, change = self.said.setdefault(topic, {}), _change(new)
        if old and not new.retained and change != _change(old):
            # A backlog's repeats may come just behind the change that has overtaken them.
            since = new.expires > old.expires or new.arrived > old.changed + TOLERANCE_SECONDS
            shared = (since or old.repeated) and new.expires > said.get(change, inf)
            if not old.ended and new.arrived < old.arrived + LIFETIME_SECONDS:
                if new.message["id"] < old.message["id"]:
                    shared |= (
                        old.repeated and change not in said and _severity(new) > _severity(old)
                    )
                elif old.message["state"] == "exceeded":
                    shared |= _knowledge(new) < _knowledge(old)
            if shared:
                self.shared_until = new.arrived + LIFETIME_SECONDS
        said[change] = max(new.expires, said.pop(change, -inf))
        if len(said) > 4:
            del said[next(iter(said))]

    def supersedes(self, new: Held, old: Held) -> bool:
        """Whether an alarm takes the place of the one that is held."""
        worse = _severity(new) - _severity(old)
        recent = abs(new.arrived - old.arrived) < LIFETIME_SECONDS
        if new.arrived < self.shared_until:  # the worse of the two stands while it is repeated
            return worse > 0 or not recent or _change(new) == _change(old)
        if new.message["id"] >= old.message["id"]:
            return True
        # Ids start lower on a gateway that lost its store and its date. A change that is merely
        # delivered again was sent before the held one, so has expired a lifetime after that came.
        if new.retained or recent:
            later = new.expires > old.expires and self._unexpired(new, new.arrived)
            return worse > 0 and later and not new.retained
        sure = self._unexpired(new, new.arrived) and not self._from_the_future(new)
        return sure or new.message["state"] == "exceeded"

    def hear_status(self, new: Held) -> None:
        was_offline = self.status and self.status.message["state"] == "offline"
        if new.message["state"] == "offline":
            self.end()
        elif not new.retained:
            self._follow_clock(new)
            for held in self.held.values() if was_offline else ():
                held.ended |= held.retained  # it is from before the stop
        self.status = new

    def end(self, *, status: bool = True) -> None:
        for held in self.held.values():
            held.ended |= status or held.kind != "status"

    def _follow_clock(self, status: Held) -> None:
        """A delay can only make a clock seem behind, so only that needs proof."""
        if not (sent := status.message.get("time")):
            return
        ahead, now = seconds(sent) - status.arrived, status.arrived
        if abs(ahead) < TOLERANCE_SECONDS:
            self.ahead_seconds, self.behind = 0.0, None
        elif ahead > self.ahead_seconds - TOLERANCE_SECONDS:
            self.ahead_seconds, self.behind = max(ahead, self.ahead_seconds), None
        elif not self.behind or abs(ahead - self.behind[0]) >= TOLERANCE_SECONDS:
            self.behind = ahead, now
        elif now - self.behind[1] >= STEADY_SECONDS:
            self.ahead_seconds, self.behind = ahead, None

    def _unexpired(self, held: Held, now: float) -> bool:
        if held.retained and self._from_the_future(held):
            return False  # its clock is ahead, so it may have been kept for any time
        until = min(held.expires - self.ahead_seconds, held.arrived + LIFETIME_SECONDS)
        return held.arrived - 1 <= now < until  # the subscriber's own clock may be set back

    def _from_the_future(self, held: Held) -> bool:
        latest = held.arrived + LIFETIME_SECONDS + TOLERANCE_SECONDS
        return held.expires - self.ahead_seconds > latest


class Subscriber:
    """Give it every message, tell it when the broker is lost, and ask it again on a timer.

    `now` is always the subscriber's own date, as from `time.time()`.
    """

    def __init__(
        self,
        parse: Callable[[str, bytes | str], Any] = lambda _kind, payload: json.loads(payload),
        gateway_type: type[Gateway] = Gateway,
    ) -> None:
        """A subclass of `Gateway` can keep more of each."""
        self.gateways: dict[str, Gateway] = {}
        self._parse, self._gateway_type = parse, gateway_type

    def hear(
        self, topic: str, payload: bytes | str, now: float, retained: bool = False
    ) -> Held | None:
        """Returns the message as read, also if a newer one stays held. `retained` is MQTT's flag.

        A message that cannot be read raises `ValueError`, and ends the `clear` that it follows.
        """
        root, name, kind, *names = [*topic.split("/"), *[""] * (2 - topic.count("/"))]
        gateway = self.gateways.get(name)
        if root == "links" and gateway:
            gateway.cut = payload in (b"0", "0")
            if gateway.cut:
                gateway.end(status=False)
        if root != "firedamp" or NAMES.get(kind) != len(names):
            return None
        old = gateway.held.get(topic) if gateway else None
        if not payload:  # it has left the gateway's config
            if gateway and old:
                gateway.held.pop(topic).ended = True
                gateway.said.pop(topic, None)
            return None
        try:
            new = self._read(kind, names, payload, now, retained)
            if kind == "status" and new.message.get("time"):
                seconds(new.message["time"])
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            if old and old.message.get("state") in ("clear", None):
                old.ended = True
            raise ValueError(f"not a firedamp {kind}: {error!r}") from None

        gateway = gateway or self.gateways.setdefault(name, self._gateway_type())
        gateway.cut &= retained or kind != "alarm"  # all else goes up by another connection
        if kind == "alarm":
            gateway.hear_alarm(topic, new, old)
            if old and not gateway.supersedes(new, old):
                return new
            if old and _change(old) == _change(new):
                new.changed = old.changed
                new.repeated = new.expires > old.expires and not (retained or old.ended)
        if old and _sent_again(new, old):  # and no younger for that
            new.arrived, new.retained, new.expires = old.arrived, old.retained, old.expires
        if kind == "status":
            gateway.hear_status(new)
        gateway.held[topic] = new
        return new

    def lose_broker(self) -> None:
        """Anything may happen unheard from now on, so nothing that is held is current."""
        for gateway in self.gateways.values():
            gateway.end()

    def topics(self) -> list[str]:
        return [topic for gateway in self.gateways.values() for topic in gateway.held]

    def state(self, topic: str, now: float) -> str:
        """What to show for one of the `topics`.

        alarm     clear, warning, exceeded or unknown
        status    online, stopped or no_contact
        others    ok, the reason why there is no figure (such as warming_up), or unknown
        """
        gateway = self.gateways[topic.split("/")[1]]
        return gateway.state(gateway.held[topic], now)

    def current(self, topic: str, now: float) -> Message | None:
        """The topic's message, only while it says something of the present."""
        gateway = self.gateways[topic.split("/")[1]]
        held = gateway.held[topic]
        return held.message if gateway.is_current(held, now) else None

    def _read(
        self, kind: str, names: list[str], payload: bytes | str, now: float, retained: bool
    ) -> Held:
        message = self._parse(kind, payload)
        if message["schema"] != 1:
            raise ValueError(f"schema {message['schema']} is not 1")
        if kind in _STATES:
            if message["state"] not in _STATES[kind]:
                raise ValueError("no such state")
            if kind == "alarm" and type(message["id"]) is not int:
                raise ValueError("no id")
            expires = seconds(message["expires"]) if message.get("expires") else -inf
        elif kind == "reading":
            sound = message["value"] is not None and not message.get("reason")
            expires = seconds(message["expires"]) if sound else inf
        elif message["status"] == "ok":
            # A figure is dated by its sensor's clock, which may be hours off. So its lifetime
            # counts from its arrival, less what it may have spent on the way.
            expires = seconds(message["expires"])
            lifetime = expires - seconds(message["origin"])
            expires = min(max(expires, now + lifetime * (1 - DELAY_SHARE)), now + lifetime)
        else:
            expires = inf
        return Held(kind, tuple(map(unquote, names)), message, now, now, retained, expires)


def _change(alarm: Held) -> tuple[object, ...]:
    """What a repeat keeps. An id alone may be used again, by a gateway that was restored."""
    return alarm.message["id"], alarm.message["state"], alarm.message.get("time")


def _severity(alarm: Held) -> int:
    return _STATES["alarm"].index(alarm.message["state"])


def _knowledge(alarm: Held) -> int:
    """What its gateway knows: 0 for no reading at all, and 2 for an exceedance's furthest."""
    said = alarm.message.get
    if said("peak") is not None or said("out_of_range") is not None:
        return 2
    return int(said("reason") != "no reading yet")


def _sent_again(new: Held, old: Held) -> bool:
    keys = "id", "state", "status", "origin", "time", "expires"
    same = all(new.message.get(key) == old.message.get(key) for key in keys)
    return same and inf not in (new.expires, old.expires)
