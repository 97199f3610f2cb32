"""`/mine.json`: every face worst first, and the episodes that stand or wait."""

from collections.abc import Sequence
from typing import NamedTuple

from firedamp.cards import excess, one_each, place, worst
from firedamp.episodes import ALARMING, KINDS, Episode
from firedamp.messages import SCHEMA, Payload
from firedamp.surface.cards import Cards, in_order
from firedamp.surface.logbook import turn_of
from firedamp.surface.mine import Face, Mine
from firedamp.surface.store.format import BLIND
from firedamp.surface.subscriber import LIFETIME_SECONDS, TOLERANCE_SECONDS
from firedamp.units import rough_duration

_TILE_KEYS = ("name", "label", "unit", "state", "value", "trouble", "test_gas", "was_warning")
_EPISODE_KEYS = ("limit", "id", "unit", "threshold", "side", "action", "why")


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
    """The `chosen` face also gets its cards."""
    faces = {}
    for view in views:
        faces[view.name] = view.facts | {
            "alarms": [_alarm(card, limit) for card in view.cards for limit in card["limits"]],
            "sensors": [_tile(card) for card in one_each(view.cards)],
        }
        if view.name == chosen:
            faces[chosen]["cards"] = one_each(view.cards)
    cards = {
        (view.name, card["name"]): card for view in views for card in view.cards if card["limits"]
    }
    attention = [
        shown(each) | {"card": None if each.end else cards.get((each.face, each.sensor))}
        for each in sorted(mine.logbook.alarms(), key=_urgency)
    ]
    return {
        "schema": SCHEMA,
        "now": now,
        "timezone": mine.timezone,
        "connected": mine.listening,
        "order": list(faces),
        "faces": faces,
        "attention": attention,
    }


def shown(episode: Episode) -> Payload:
    """An episode as the page takes it."""
    facts = vars(episode) | {key: episode.alarm.get(key) for key in _EPISODE_KEYS}
    del facts["alarm"], facts["worst"], facts["standing"]
    facts["label"] = episode.alarm.get("label") or episode.sensor
    return facts | {"turn": turn_of(episode), "sounds": episode.sounds}


def _face(mine: Mine, name: str, face: Face, now: float) -> FaceView:
    contact = face.contact(now) if mine.listening else "not_listening"
    cards = Cards(mine, name, now, BLIND.get(contact, "no news")).all()
    status = face.status.message if face.status else {}
    problems = list(status["problems"]) if contact == "online" else []
    if shared := now < face.shared_until:
        problems.append(
            "two gateways share this name, or one was just restored: the worse is shown"
        )
    if unreadable := abs(now - face.alarm_refused) < LIFETIME_SECONDS:
        problems.append("some of its alarms cannot be shown: see the log of firedamp watch")
    if contact == "no_contact" and face.behind and now - face.heard < LIFETIME_SECONDS:
        late = rough_duration(abs(face.behind[0] - face.ahead_seconds))
        problems.append(f"its messages are {late} old: the link lags, or a clock was set")
    elif abs(ahead := face.ahead_seconds) > 3 * TOLERANCE_SECONDS:
        side = "ahead of" if ahead > 0 else "behind"
        problems.append(f"its clock is {rough_duration(abs(ahead))} {side} the surface's")
    doubt = ["unknown"] * (contact != "online" or unreadable or shared or not cards)
    state = worst([*(card["state"] for card in cards), *doubt])
    alarming = [card for card in cards if card["state"] in ALARMING]
    if alarming and alarming[0]["state"] == "warning":
        state = "warning"  # and whatever is exceeded is calibration gas
    facts = {
        "state": state,
        "contact": contact,
        "heard": face.heard,
        "test_gas": bool(alarming) and all(card["test_gas"] for card in alarming),
        "problems": problems,
        "orphans": len(face.orphans(now)),
        **{
            key: status.get(key) for key in ("ready", "version", "config", "refused_files", "trial")
        },
    }
    return FaceView(name, facts, cards)


def _alarm(card: Payload, limit: Payload) -> Payload:
    names = {"sensor": card["name"], "limit": limit["name"]}
    return names | {key: limit[key] for key in ("state", "id", "acknowledged", "reason")}


def _tile(card: Payload) -> Payload:
    return {key: card[key] for key in (*_TILE_KEYS, "newest")} | {
        "limits": [{key: each[key] for key in ("threshold", "low")} for each in card["limits"]],
    }


def _urgency(episode: Episode) -> tuple[float, ...]:
    """What needs the operator comes first, and of that what still stands, and is furthest past."""
    limit = {"threshold": episode.alarm.get("threshold"), "low": episode.sign < 0}
    worst_first = -KINDS.index(episode.kind), -excess(limit, episode.peak)
    return not episode.sounds, episode.end is not None, *worst_first
