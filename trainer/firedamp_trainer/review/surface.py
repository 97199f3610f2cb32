"""The surface's store as a record: each face's changes and readings, and the gaps in contact."""

from bisect import insort
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from firedamp.messages import LIFETIME_SECONDS, Payload
from firedamp.surface.store import reader as stored
from firedamp.units import format_time
from firedamp_trainer.review.dates import (
    FIRST_DATE,
    RIGHT_ENOUGH_SECONDS,
    SAME_CLOCK_SECONDS,
    Dates,
)
from firedamp_trainer.review.record import (
    CONTEXT_SECONDS,
    STOPPED,
    Change,
    FaceRecord,
    Outage,
    Period,
    Readings,
    Record,
    SensorRecord,
    sent_at,
)

_GAPS = {
    "no_contact": "no contact with the gateway",
    "not_listening": "the surface was not listening",
    "removed": "the face was removed from the page",
}
_FIRST_CONTACT_SECONDS = 10.0
"""A face's first messages may come a moment before its status, which is no gap."""
_THINNED_SECONDS = 70.0
"""Quiet readings are kept once a minute, and come every 10 s."""


def read_surface(reader: stored.SurfaceReader, asked: Period) -> Record:
    """Each face is read when its turn comes, so the reader must stay open."""
    faces = (_face(reader, name, asked.widened(CONTEXT_SECONDS)) for name in reader.gateways())
    trials = [name for name in reader.gateways() if reader.was_trial(name, asked.start)]
    return Record(filter(None, faces), at_surface=True, trials=trials)


def _face(reader: stored.SurfaceReader, gateway: str, near: Period) -> FaceRecord | None:
    spans = reader.spans(gateway)
    if spans and spans[0].state == "not_listening":  # until the face was first heard
        del spans[0]
    if spans and spans[-1].state == "removed":
        del spans[-1]
    if not spans:
        return None
    limits: defaultdict[str, dict[str, list[Change]]] = defaultdict(lambda: defaultdict(list))
    first_contact = spans[0].start + _FIRST_CONTACT_SECONDS
    outages = [
        Outage(Period(start, end), _GAPS.get(state, STOPPED), incomplete=state in _GAPS)
        for state, start, end in spans
        if state != "online" and (state != "no_contact" or end > first_contact)
    ]
    changes = []
    for each in sorted(reader.changes(gateway, None, *near), key=lambda each: each.arrived):
        if each.limit:
            changes.append(each._replace(message=_completed(each)))
        else:
            limits[each.sensor][""].append(Change(each.message, each.arrived))
    clock = _clock(changes, [each.period for each in outages if each.incomplete])
    newest: dict[tuple[str, str], tuple[int, float]] = {}
    for _, sensor, limit, _, arrived, alarm in changes:
        made = _published(alarm, arrived, clock)
        number, then = newest.get((sensor, limit), (0, -np.inf))
        # Unless it was overtaken on the way, a change follows the one that came before it. If it
        # seems older, its gateway's date was set back.
        if alarm.get("taken") or alarm["id"] >= number:
            made = arrived if made < then else made
            newest[sensor, limit] = alarm["id"], made
        insort(limits[sensor][limit], Change.of(alarm, made), key=lambda each: each.published)
    sensors = {
        each.name: SensorRecord(
            partial(_readings, reader, each, limits[each.name], near), *each[3:6], limits[each.name]
        )
        for each in reader.sensors()
        if each.gateway == gateway
    }
    return FaceRecord(gateway, Period(spans[0].start, spans[-1].end), sensors, outages)


def _completed(change: stored.Change) -> Payload:
    """`watch` keeps an alarm that lacks a key, so that no exceedance is lost for that."""
    known = {key: value for key, value in change.message.items() if value is not None}
    times = {
        "time": format_time(change.time),
        "expires": format_time(change.arrived + LIFETIME_SECONDS),
    }
    return change.message | times | {"threshold": np.nan} | known


def _clock(changes: Sequence[stored.Change], gaps: Sequence[Period]) -> Dates:
    """The gateway's date, on the axis of the surface's."""
    pairs = [(e.arrived, sent_at(e.message)) for e in changes if e.message["state"] != "removed"]
    arrivals, sent = np.reshape(pairs, (-1, 2)).T
    for gap in gaps:  # what a gap held back is no sign of a slow clock
        start, end = gap.widened(SAME_CLOCK_SECONDS)
        prompt = (sent < start) | (sent >= arrivals - RIGHT_ENOUGH_SECONDS) | (arrivals > end)
        arrivals, sent = arrivals[prompt], sent[prompt]
    return Dates(arrivals, sent)


def _published(alarm: Payload, arrived: float, clock: Dates) -> float:
    """When the gateway published it, by the surface's date. A link may have held it for hours."""
    # An id is the date of the change in milliseconds, also in a repeat, unless the date went back.
    sent, changed = sent_at(alarm), alarm["id"] / 1000
    made: float = changed if changed <= sent + LIFETIME_SECONDS else sent
    made += clock.of_own_time(sent, arrived) - sent
    return made if FIRST_DATE <= made < arrived and alarm["state"] != "removed" else arrived


def _readings(
    reader: stored.SurfaceReader,
    sensor: stored.Sensor,
    limits: dict[str, list[Change]],
    near: Period,
) -> Readings:
    """With the readings that changed an alarm, which are all that comes of a link's gap."""
    whose = sensor.gateway, sensor.name
    if not len((found := reader.readings(*whose, *near)).time):
        found = reader.readings(*whose)  # a clock that is far off dates them outside of it
    told = [
        (published, time, alarm["value"], alarm["value"], 1, 0, 1)
        for changes in limits.values()
        for alarm, published, time in changes
        if time is not None and alarm["value"] is not None
    ]
    marks = ~found.out_of_range, found.no_forecast, 0 * found.time
    heard = found.arrived, found.time, found.min, found.max, *marks
    rows = np.concatenate([np.column_stack(heard), np.reshape(told, (-1, len(heard)))])
    usual = np.median(np.diff(found.time)) if len(found.time) > 1 else np.inf
    silence = max(5 * usual, (sensor.max_silence or 300) + _THINNED_SECONDS)
    return Readings._make((*rows[rows[:, 0].argsort(kind="stable")].T, silence))
