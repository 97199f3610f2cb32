"""Cards: the plain view of a face, from which both pages and both sets of metrics are made.

A card is one sensor or estimate. Its `limits` are alarm messages and its `forecasts` are forecast
messages, each with its times in seconds and with only the state that may be believed now. The
gateway fills cards from its engine, and `watch` from what it has heard.

A card's times are on its sensor's clock, and come with that clock's `now`. So a page compares none
of them with the gateway's date or the browser's.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from firedamp.messages import Payload
from firedamp.units import TimedValue

WORST_FIRST = ("exceeded", "warning", "unknown", "clear", "unlimited")
"""The last is for a figure that is sound but has no limit, and so cannot be called clear."""
_NO_FACTS: Payload = dict.fromkeys(("label", "now", "reason", "detail", "key")) | {"readings": ()}
_NO_FIGURES: Payload = {"limits": ()} | dict.fromkeys(
    ("origin", "value", "lower", "upper", "extrapolating", "imputed", "missing_inputs")
)


def card(
    *,
    kind: str = "sensor",
    trouble: str | None,
    value: float | None = None,
    last: TimedValue | None = None,
    newest: TimedValue | None = None,
    limits: Sequence[Payload] = (),
    forecasts: Sequence[Payload] = (),
    **facts: Any,
) -> Payload:
    """A card of these facts, and what follows from them.

    `trouble` says why it cannot be trusted, such as `silent` or `fault code`. `last` is the newest
    valid reading, however old, and `newest` is the same or a newer one that is out of range.
    Among the `facts`, `reason`, `detail` and `key` are a `Problem`: the trouble in full, or else
    what keeps an alarm of a trusted sensor from settling.
    """
    # A reading out of range counts only on the dangerous side. On the other it is a fault code.
    if not (newest and any(excess(limit, newest.value) >= 0 for limit in limits)):
        newest = last
    exceeded = [limit for limit in limits if limit["state"] == "exceeded"]
    # While it gives nothing usable, the word of an exceedance that went over the range is that.
    for limit in exceeded if trouble else ():
        if (wild := limit.get("out_of_range")) is not None and not (
            newest and newest.value == wild
        ):
            newest = TimedValue(limit["time"], wild)
    past = [excess(limit, newest.value if newest else limit["value"]) for limit in exceeded]
    return {
        **_NO_FACTS,
        **facts,
        "kind": kind,
        "state": worst([*(limit["state"] for limit in limits), *["unknown"] * bool(trouble)]),
        "trouble": trouble,
        "value": None if trouble else value,
        "newest": newest and {**newest._asdict(), "out_of_range": newest != last},
        "excess": round(max(past, default=0), 2),
        "was_warning": any(limit["said"] == "warning" != limit["state"] for limit in limits),
        "needs_setting": any(each.get("key") for each in (facts, *forecasts)),
        "test_gas": bool(exceeded) and all(limit["maintenance"] for limit in exceeded),
        "limits": limits,
        "forecasts": forecasts,
    }


def believed(message: Payload) -> Payload:
    """A forecast or an estimate, which keeps its figures only while its status is `ok`."""
    return message if message["status"] == "ok" else message | _NO_FIGURES


def trouble_of(message: Payload) -> str | None:
    """Why a forecast or an estimate has no figures."""
    status = message["status"]
    return None if status == "ok" else message.get("reason") or status.replace("_", " ")


def estimate_card(estimate: Payload) -> Payload:
    return card(kind="estimate", trouble=trouble_of(estimate), **estimate)


def one_each(cards: Sequence[Payload]) -> list[Payload]:
    """An estimate with limits is also a sensor. A page shows that, with the estimate's interval."""
    estimates = {each["name"]: each for each in cards if each["kind"] == "estimate"}
    sensors = {each["name"] for each in cards if each["kind"] == "sensor"}
    return [
        each | {"estimate": estimates.get(each["name"])}
        for each in cards
        if each["kind"] != "estimate" or each["name"] not in sensors
    ]


def excess(limit: Payload, value: float | None) -> float:
    """How far past its limit, so that twice a high limit and half a low one are both 1.

    >>> excess({"threshold": 1, "low": False}, 2), excess({"threshold": 20, "low": True}, 10)
    (1.0, 1.0)
    """
    threshold: float | None = limit["threshold"]
    if threshold is None or value is None:
        return -inf
    if limit["low"]:
        return (threshold - value) / (max(abs(value), abs(threshold) / 10) if threshold else 1.0)
    return (value - threshold) / (abs(threshold) or 1.0)


def worst(states: Iterable[str]) -> str:
    return min(states, key=WORST_FIRST.index, default="unlimited")


def place(item: Payload) -> float:
    """Of a card, an alarm or a face, worst first. Calibration gas comes after a warning."""
    if item["test_gas"]:
        return WORST_FIRST.index("warning") + 0.5
    return WORST_FIRST.index(item["state"])


def rank(card: Payload) -> tuple[float, ...]:
    """Chances count in fifths, and ties keep their order, so that cards seldom move."""
    chance = max((c["probability"] for f in card["forecasts"] for c in f["limits"]), default=0)
    bare = not card["limits"], not card["forecasts"]
    return place(card), -card["excess"], not card["needs_setting"], -int(5 * chance), *bare
