"""The surface's store as a record: each face's changes and readings, and the gaps in contact."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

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
    Acknowledgement,
    Change,
    FaceRecord,
    LimitRecord,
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


def read_surface(reader: stored.SurfaceReader, asked: Period) -> Record:
    changes = defaultdict(list)
    for change in reader.changes():
        changes[change.gateway].append(change)
    faces = [_face(reader, gateway, changes[gateway], asked) for gateway in reader.gateways()]
    heard = {face.gateway: face for face in faces if face}
    for given in reader.acknowledgements():
        sensor = heard[given.gateway].sensors.get(given.sensor) if given.gateway in heard else None
        if sensor and (limit := sensor.limits.get(given.limit)):
            answer = Acknowledgement(given.time, given.name, given.note)
            limit.acknowledgements.setdefault(given.id, answer)
    trials = [name for name in heard if reader.was_trial(name, asked.start)]
    return Record(list(heard.values()), at_surface=True, trials=trials)


def _face(
    reader: stored.SurfaceReader, gateway: str, changes: list[stored.Change], asked: Period
) -> FaceRecord | None:
    spans = reader.spans(gateway)
    if spans and spans[0].state == "not_listening":  # until the face was first heard
        del spans[0]
    brief = len(spans) > 1 and spans[0].end - spans[0].start <= _FIRST_CONTACT_SECONDS
    if brief and spans[0].state == "no_contact":
        spans[:2] = [spans[1]._replace(start=spans[0].start)]
    if spans and spans[-1].state == "removed":
        del spans[-1]
    if not spans:
        return None
    sensors: defaultdict[str, SensorRecord] = defaultdict(SensorRecord)
    for each in reader.sensors():
        if each.gateway == gateway:
            sensors[each.name] = SensorRecord(each.label, each.unit, each.horizon_seconds)
    outages = [
        Outage(Period(start, end), _GAPS.get(state, STOPPED), incomplete=state in _GAPS)
        for state, start, end in spans
        if state != "online"
    ]
    changes = [each._replace(message=_completed(each)) for each in changes]
    published = _published(changes, [each.period for each in outages if each.incomplete])
    for change, made in _in_order(changes, published):
        limit = sensors[change.sensor].limits.setdefault(change.limit, LimitRecord())
        # Only a gateway whose date was set back makes a change before the one that it follows.
        set_back = limit.changes and made < limit.changes[-1].published - RIGHT_ENOUGH_SECONDS
        moment = change.arrived if set_back else made
        if change.message["state"] == "removed":
            limit.remove(moment)
        else:
            limit.changes.append(Change.of(change.message, moment))
    for name, sensor in sensors.items():
        if sensor.limits:
            near = reader.readings(gateway, name, *asked.widened(CONTEXT_SECONDS))
            # A clock that is far off dates its readings outside of the period.
            found = near if len(near.time) else reader.readings(gateway, name)
            sensor.readings = _readings(found, sensor)
    return FaceRecord(gateway, Period(spans[0].start, spans[-1].end), dict(sensors), outages)


def _completed(change: stored.Change) -> Payload:
    """`watch` keeps an alarm that lacks a key, so that no exceedance is lost for that."""
    known = {key: value for key, value in change.message.items() if value is not None}
    times = {
        "time": format_time(change.time),
        "expires": format_time(change.arrived + LIFETIME_SECONDS),
    }
    return change.message | times | {"threshold": np.nan} | known


def _published(changes: Sequence[stored.Change], gaps: Sequence[Period]) -> list[float]:
    """When the gateway published each, by the surface's date. A link may have held it for hours."""
    arrivals = np.array([each.arrived for each in changes])
    sent = np.array([sent_at(each.message) for each in changes])
    removed = np.array([each.message["state"] == "removed" for each in changes], bool)
    prompt = ~removed
    for gap in gaps:  # what a gap held back is no sign of a slow clock
        start, end = gap.widened(SAME_CLOCK_SECONDS)
        prompt &= ~((start <= sent) & (sent < arrivals - RIGHT_ENOUGH_SECONDS) & (arrivals <= end))
    order = np.flatnonzero(prompt)[arrivals[prompt].argsort(kind="stable")]
    clock = Dates(arrivals[order], sent[order])
    corrections = np.array(list(map(clock.of_own_time, sent, arrivals))) - sent
    # An id is the date of the change in milliseconds, also in a repeat, unless the date went back.
    ids = np.array([each.message["id"] / 1000 for each in changes])
    made = np.where(ids <= sent + LIFETIME_SECONDS, ids, sent) + corrections
    dated = (made >= FIRST_DATE) & ~removed
    published: list[float] = np.where(dated, np.minimum(made, arrivals), arrivals).tolist()
    return published


def _in_order(
    changes: Sequence[stored.Change], published: Sequence[float]
) -> list[tuple[stored.Change, float]]:
    """Each limit's by id, but for a gateway that lost its store and its date, and began again."""
    highest: dict[tuple[str, str], tuple[int, int, float]] = {}
    places = {}
    for at in sorted(range(len(changes)), key=lambda at: changes[at].arrived):
        limit, number = (changes[at].sensor, changes[at].limit), changes[at].message["id"]
        restarts, last, then = highest.get(limit, (0, number, published[at]))
        # One that was merely overtaken on the way was also published before.
        again = number < last and published[at] - then >= LIFETIME_SECONDS
        if again or number >= last:
            highest[limit] = restarts + again, number, published[at]
        places[at] = limit, restarts + again, number, at
    return [(changes[at], published[at]) for at in sorted(places, key=places.__getitem__)]


def _readings(found: stored.Readings, sensor: SensorRecord) -> Readings:
    """With the readings that changed an alarm, which are all that comes of a link's gap."""
    told: list[tuple[float, ...]] = [
        (change.published, change.own_time, change.value, change.value, True)
        for limit in sensor.limits.values()
        for change in limit.changes
        if change.own_time is not None and change.value is not None
    ]
    found = found._replace(min=found.min.copy(), max=found.max.copy())
    told += _move_late_peaks(found, sensor)
    heard = found.arrived, found.time, found.min, found.max, ~found.out_of_range
    rows = np.concatenate([np.column_stack(heard), np.reshape(told, (-1, len(heard)))])
    arrivals, own_times, lowest, highest, plausible = rows[rows[:, 0].argsort(kind="stable")].T
    return Readings(arrivals, own_times, lowest, highest, plausible > 0)


def _move_late_peaks(found: stored.Readings, sensor: SensorRecord) -> Iterator[tuple[float, ...]]:
    """Take each extreme that was told after its exceedance had ended, and date it within that.

    A `reading` has the extremes since the last one, so a short exceedance's peak comes afterwards.
    """
    ended = [
        (-1 if raised.low else 1, raised.threshold, _moment(raised), _moment(over), over.published)
        for limit in sensor.limits.values()
        for raised, over in pairwise(limit.changes)
        if raised.state == "exceeded" != over.state
    ]
    # Of those that a peak may belong to, the furthest limit's comes first, and then the latest.
    ended.sort(key=lambda each: (each[0] * each[1], each[3]), reverse=True)
    for sign, threshold, start, end, published in ended:
        extremes = found.max if sign > 0 else found.min
        at = int(np.searchsorted(found.time, end))
        if at < len(extremes) and sign * extremes[at] >= sign * threshold > sign * found.value[at]:
            peak, extremes[at] = extremes[at], found.value[at]
            since = max(start, found.time[at - 1]) if at else start
            yield published, (since + end) / 2, peak, peak, not found.out_of_range[at]


def _moment(change: Change) -> float:
    return change.published if change.own_time is None else change.own_time
