"""`/mine.json`: every face worst first, the alarms that stand or wait, and the newest events."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from firedamp.cards import place, worst
from firedamp.messages import SCHEMA, Payload
from firedamp.surface.cards import Cards, in_order
from firedamp.surface.logbook import ALARMING
from firedamp.surface.mine import Face, Mine
from firedamp.surface.subscriber import LIFETIME_SECONDS, TOLERANCE_SECONDS
from firedamp.units import rough_duration

EVENTS_SHOWN = 100
_SILENCE = {
    "online": "no news",
    "stopped": "agent stopped",
    "no_contact": "no contact",
    "not_listening": "no broker",
}
_TILE_KEYS = ("name", "label", "unit", "state", "value", "trouble", "test_gas", "was_warning")


class FaceView(NamedTuple):
    name: str
    facts: Payload
    cards: Sequence[Payload]


def look(mine: Mine, now: float) -> list[FaceView]:
    """Worst first. It shares nothing that changes, so it may be read without the mine's lock."""
    views = [_face(mine, name, mine.faces[name], now) for name in sorted(mine.faces, key=in_order)]

    def rank(view: FaceView) -> tuple[float, ...]:
        facts, excess = view.facts, view.cards[0]["excess"] if view.cards else 0
        lost_warning = any(card["was_warning"] for card in view.cards)
        online = facts["contact"] == "online"
        return place(facts), -excess, not lost_warning, online, not facts["problems"]

    return sorted(views, key=rank)


def board(mine: Mine, views: Sequence[FaceView], chosen: str | None, now: float) -> Payload:
    """The `chosen` face also gets its cards, and only its events are listed."""
    events = (each for each in mine.logbook.events if not chosen or each["face"] in (chosen, None))
    faces = {}
    for view in views:
        faces[view.name] = view.facts | {
            "alarms": [_alarm(card, limit) for card in view.cards for limit in card["limits"]],
            "sensors": [_tile(card) for card in view.cards],
        }
        if view.name == chosen and (face := mine.faces.get(chosen)):
            faces[chosen]["cards"] = [_charted(card, face) for card in view.cards]
    return {
        "schema": SCHEMA,
        "now": now,
        "timezone": mine.timezone,
        "connected": mine.listening,
        "order": list(faces),
        "faces": faces,
        "attention": sorted(_attention(mine, views), key=_urgency),
        "events": list(islice(events, EVENTS_SHOWN)),
    }


def _face(mine: Mine, name: str, face: Face, now: float) -> FaceView:
    gateway = face.gateway
    contact = gateway.contact(now) if mine.listening else "not_listening"
    cards = Cards(face, mine.logbook, now, _SILENCE[contact]).all()
    status = gateway.status.message if gateway.status else {}
    problems = list(status["problems"]) if contact == "online" else []
    if unreadable := abs(now - face.alarm_refused) < LIFETIME_SECONDS:
        problems.append("some of its alarms cannot be shown: see the log of firedamp watch")
    if contact == "no_contact" and gateway.behind and now - face.heard < LIFETIME_SECONDS:
        late = rough_duration(abs(gateway.behind[0] - gateway.ahead_seconds))
        problems.append(f"its messages are {late} old: the link lags, or a clock was set")
    elif abs(ahead := gateway.ahead_seconds) > 3 * TOLERANCE_SECONDS:
        side = "ahead of" if ahead > 0 else "behind"
        problems.append(f"its clock is {rough_duration(abs(ahead))} {side} the surface's")
    doubt = ["unknown"] * (contact != "online" or unreadable or not cards)
    state = worst([*(card["state"] for card in cards), *doubt])
    alarming = [card for card in cards if card["state"] in ALARMING]
    if any(card["state"] == "warning" for card in alarming) and cards[0]["state"] == "warning":
        state = "warning"  # and whatever is exceeded is calibration gas
    facts = {
        "state": state,
        "contact": contact,
        "heard": face.heard,
        "test_gas": bool(alarming) and all(card["test_gas"] for card in alarming),
        "problems": problems,
        "orphans": len(face.orphans(now)),
        **{
            key: status.get(key)
            for key in ("ready", "version", "config", "models", "refused_files", "trial")
        },
    }
    return FaceView(name, facts, cards)


def _alarm(card: Payload, limit: Payload) -> Payload:
    alarm = {"sensor": card["name"], "limit": limit["name"], "state": limit["state"]}
    alarm |= {"id": limit["id"], "acknowledged": limit["acknowledged"]}
    if limit["state"] != "clear":
        alarm |= {key: limit[key] for key in ("reason", "since", "why", "action", "maintenance")}
    return alarm


def _tile(card: Payload) -> Payload:
    return {key: card[key] for key in _TILE_KEYS} | {
        "limits": [{key: each[key] for key in ("threshold", "low")} for each in card["limits"]],
    }


def _charted(card: Payload, face: Face) -> Payload:
    points = face.charts.get(card["name"], ()) if card["kind"] == "sensor" else ()
    return card | {"readings": list(zip(points[::2], points[1::2], strict=True))}


def _attention(mine: Mine, views: Sequence[FaceView]) -> Iterator[Payload]:
    """Each limit that warns or is exceeded, and each exceedance that ended unacknowledged."""
    standing = set()
    for view in views:
        for card in view.cards:
            for limit in card["limits"]:
                if limit["state"] not in ALARMING:
                    continue
                standing.add(key := repr((view.name, card["name"], limit["name"], limit["id"])))
                test_gas = limit["maintenance"] and limit["state"] == "exceeded"
                yield _alarm(card, limit) | {
                    "key": key,
                    "face": view.name,
                    "card": card | {"limits": [limit]},
                    "test_gas": test_gas,
                    "sounds": not (limit["acknowledged"] or test_gas),
                }
    for event in mine.logbook.unanswered.values():
        key = repr((event["face"], event["sensor"], event["limit"], event["id"]))
        if key not in standing:
            yield event | {"key": key, "over": True, "test_gas": False, "sounds": True}


def _urgency(item: Payload) -> tuple[float, ...]:
    """What still stands comes first. Acknowledging moves nothing, so no button jumps."""
    return "over" in item, place(item)
