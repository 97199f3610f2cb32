"""Every face's metrics, under the names that its agent gives them, after the subscriber's rules.

Each sample carries the `job` and `instance` that a scrape of the agent would have, and so does an
`up` for each face. With `honor_labels`, the shipped rules and dashboards cannot tell the two apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from prometheus_client import Metric

from firedamp.messages import AlarmState, Status
from firedamp.service.web.samples import metric, one_of, problem
from firedamp.surface.board import FaceView

CONTACTS = ("online", "stopped", "no_contact", "not_listening")


class Vitals(NamedTuple):
    """Of `watch` itself."""

    connected: bool
    received: int
    refused: Mapping[str, int]
    store_failing: bool
    store_size_bytes: int
    changes: Mapping[tuple[str, ...], Mapping[str, int]]
    """By face, sensor and limit: the changes into each state."""


# The table has a metric an entry: its name, its meaning, and its samples.
# fmt: off

def collect(views: Sequence[FaceView], vitals: Vitals, now: float) -> Iterator[Metric]:
    faces = [({"job": "firedamp", "instance": view.name}, view) for view in views]
    online = [(at, view.facts) for at, view in faces if view.facts["contact"] == "online"]
    cards = [(at, card) for at, view in faces for card in view.cards]
    sensors = [(at | {"sensor": c["name"]}, c) for at, c in cards if c["kind"] == "sensor"]
    limits = [(at | {"limit": each["name"]}, each) for at, c in sensors for each in c["limits"]]
    forecasts = [(at | {"forecast": f["name"]}, f) for at, c in cards for f in c["forecasts"]]
    chances = [(at | {"forecast": f["name"], "limit": chance["name"] or ""}, chance)
        for at, card in sensors for f in card["forecasts"] for chance in f["chances"]]
    # As with an agent that does not answer, a face out of contact has one alert, not one a sensor.
    heard = {at["instance"] for at, _ in online}

    yield metric("up", "1 while the face's agent is online.",
        ((at, view.name in heard) for at, view in faces))
    yield metric("face_contact", "1 for the face's present contact, and 0 for the others.",
        ((at | {"contact": each}, view.facts["contact"] == each)
         for at, view in faces for each in CONTACTS))
    yield metric("face_silence_seconds", "Time since the face was last heard.",
        ((at, max(now - view.facts["heard"], 0)) for at, view in faces))
    yield metric("face_problems", "How many problems the page lists for the face.",
        ((at, len(view.facts["problems"])) for at, view in faces))
    yield metric("agent_info", "Always 1. The agent's version, and its config's checksum.",
        ((at | {"gateway": at["instance"], "version": f["version"] or "",
                "config": f["config"] or ""}, 1) for at, f in online))
    yield metric("trial", "1 if the agent is fed replays, and no live mine.",
        ((at, view.facts["trial"]) for at, view in faces))
    yield metric("ready", "1 unless the agent says that it is not ready.",
        ((at, facts["ready"]) for at, facts in online))
    yield metric("refused_files", "Files in whose place the last good one runs.",
        ((at | {"kind": kind}, count)
         for at, facts in online for kind, count in (facts["refused_files"] or {}).items()))
    yield metric("sensor_info", "Always 1. The sensor's unit and label.",
        ((at | {"unit": c["unit"] or "", "label": c["label"] or ""}, 1) for at, c in sensors))
    yield metric("sensor_value", "The newest reading, while it is fresh and valid.",
        ((at, card["value"]) for at, card in sensors))
    yield metric("sensor_trouble", "1 while the sensor cannot be trusted, with the reason.",
        ((at | {"reason": c["trouble"]}, 1)
         for at, c in sensors if c["trouble"] and at["instance"] in heard))
    yield metric("sensor_problem", "1 while anything is wrong, with the key that settles it.",
        (problem(at, p["reason"], p["key"])
         for at, card in sensors if (p := card["problem"])))
    yield metric("sensor_maintenance", "1 during a declared calibration.",
        ((at, card["maintenance"]) for at, card in sensors))
    yield metric("limit_threshold", "The limit, in the sensor's unit.",
        ((at | {"side": "low" if each["low"] else "high"}, each["threshold"])
         for at, each in limits))
    yield metric("alarm_state", "1 for the limit's present state, and 0 for the others.",
        (row for at, each in limits for row in one_of(at, "state", AlarmState, each["state"])))
    yield metric("alarm_changes_total", "Changes into each state, outside calibrations.",
        ((at | {"state": state}, counts.get(state, 0)) for at, _ in limits
         for counts in [vitals.changes.get((at["instance"], at["sensor"], at["limit"]), {})]
         for state in get_args(AlarmState)))
    yield metric("alarm_maintenance", "1 while the state is put down to calibration gas.",
        ((at, each["maintenance"]) for at, each in limits))
    yield metric("alarm_held", "1 while improvements are held back, after too many changes.",
        ((at, 1) for at, each in limits if each["held"] and at["instance"] in heard))
    yield metric("alarm_acknowledged", "1 once an operator has acknowledged the present alarm.",
        ((at, 1) for at, each in limits if each["acknowledged"]))
    yield metric("forecast_status", "1 for the forecast's present status.",
        ((at | {"status": f["status"]}, 1)
         for at, f in forecasts if f["status"] in get_args(Status)))
    yield metric("forecast_problem", "1 while anything is wrong, with the key that settles it.",
        (problem(at, p["reason"], p["key"])
         for at, f in forecasts if (p := f["problem"])))
    yield metric("forecast_fallback", "1 while the model is set aside for doing badly.",
        ((at, 1) for at, f in forecasts if (f["status"], f["model"]) == ("ok", "online-fallback")))
    yield metric("forecast_limit_probability", "Of reaching the limit within the horizon.",
        ((at, chance["probability"]) for at, chance in chances))
    yield metric("forecast_time_to_limit_seconds", "Until the mean reaches the limit, if it does.",
        ((at, chance["seconds"]) for at, chance in chances))
    yield metric("forecast_earliest_seconds", "How soon the limit may plausibly be reached.",
        ((at, chance["earliest_seconds"]) for at, chance in chances))
    yield metric("estimate_value", "The newest estimate.",
        ((at | {"estimate": c["name"]}, c["value"]) for at, c in cards if c["kind"] == "estimate"))
    for name, meaning, value in (
        ("watch_connected", "1 while watch has its broker.", vitals.connected),
        ("watch_received_total", "Messages from the broker.", vitals.received),
        ("watch_store_failing", "1 while the record is not being written.", vitals.store_failing),
        ("watch_store_size_bytes", "The store's size.", vitals.store_size_bytes),
    ):
        yield metric(name, meaning, [({}, value)])
    yield metric("watch_refused_total", "Messages that were unreadable, or found no room.",
        (({"reason": why}, vitals.refused.get(why, 0)) for why in ("unreadable", "no room")))

# fmt: on
