"""A gateway's store as a record: its log of readings and starts, and its alarm changes."""

import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import orjson

from firedamp.events import Reading, Started
from firedamp.service.store.reader import StoreReader
from firedamp.service.store.records import Remark, unpack_entries
from firedamp.state import State
from firedamp.units import Floats
from firedamp_trainer.review.dates import FIRST_DATE, OLDEST_BUFFER_SECONDS, Dates
from firedamp_trainer.review.record import (
    CONTEXT_SECONDS,
    STOPPED,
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

OFF = "the gateway was off or restarting"
DAMAGED = "the store is damaged"
_LONG_PAUSE_SECONDS = 60.0


class _Calendar:
    """The gateway's date, where a spell without one is dated from the first date that followed."""

    def __init__(self, moments: Iterable[tuple[float, float]]) -> None:
        now, wall = np.fromiter(moments, np.dtype((float, 2))).T
        dated = wall >= FIRST_DATE
        self._now, self._offsets = now[dated], (wall - now)[dated]
        dates = self.dates(now, wall)
        self.covered = Period(float(dates.min()), float(dates.max()))

    def dates(self, now: Floats, wall: Floats) -> Floats:
        if not len(self._now):
            return wall
        following = np.minimum(np.searchsorted(self._now, now), len(self._now) - 1)
        return np.where(wall >= FIRST_DATE, wall, now + self._offsets[following])

    def date(self, now: float, wall: float) -> float:
        return wall if wall >= FIRST_DATE else float(self.dates(np.array(now), np.array(wall)))


def read_gateway(reader: StoreReader, asked: Period) -> Record:
    """Of the readings, only those that can bear on the period."""
    calendar = _Calendar(reader.moments())
    near = Period(asked.start - CONTEXT_SECONDS, asked.end + OLDEST_BUFFER_SECONDS)
    readings, outages = _read_log(reader, calendar, near)
    live = readings and all(Dates(r.arrivals, r.own_times).live for r in readings.values())
    if not live and near.within(calendar.covered) != calendar.covered:
        # A replayed history arrived at another time than the one that is asked for.
        readings, outages = _read_log(reader, calendar, Period(-np.inf, np.inf))

    snapshot = reader.state("snapshot")[1]
    sensors = defaultdict(SensorRecord, _configured(snapshot))
    for name, found in readings.items():
        sensors[name].readings = found
    removed = []
    for now, payload in reader.changes():
        alarm = orjson.loads(payload)
        limits = sensors[alarm["sensor"]].limits
        if alarm["limit"] not in limits:
            removed.append(limits.setdefault(alarm["limit"], LimitRecord()))
        limits[alarm["limit"]].changes.append(Change.of(alarm, calendar.date(now, sent_at(alarm))))
    for limit in removed:  # the store does not say when, so its last state is not drawn out
        limit.remove(limit.changes[-1].published + 1)
    gateway = snapshot["topics"][0].split("/")[1]
    face = FaceRecord(gateway, calendar.covered, dict(sensors), outages)
    return Record([face], at_surface=False)


def _configured(snapshot: State) -> dict[str, SensorRecord]:
    horizons: defaultdict[str, list[float]] = defaultdict(list)
    for forecast in snapshot["engine"]["forecasts"].values():
        _, step, horizon, *_ = forecast["learner"]
        horizons[forecast["sensors"][forecast["shape"][3]]].append(step * horizon)
    face = snapshot["face"]
    return {
        name: SensorRecord(
            label=snapshot.get("labels", {}).get(name),
            unit=config.get("unit"),
            horizon_seconds=max(horizons[name], default=None),
            limits={
                limit: LimitRecord()
                for table in ("limits", "low_limits")
                for limit in config.get(table, ())
            },
        )
        for table in ("sensors", "derived")
        for name, config in face.get(table, {}).items()
    }


def _read_log(
    reader: StoreReader, calendar: _Calendar, near: Period
) -> tuple[dict[str, Readings], list[Outage]]:
    rows: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
    outages: list[Outage] = []
    before = calendar.covered.start
    for now, wall, packed in reader.commits():
        date = calendar.date(now, wall)
        since, before = before, date
        if not (near.start <= date <= near.end or date - since > _LONG_PAUSE_SECONDS):
            continue
        try:
            entries = unpack_entries(packed)
        except zlib.error:
            outages.append(Outage(Period(since, date), DAMAGED, incomplete=True))
            continue
        for event, remark in entries:
            if isinstance(event, Reading) and remark is not Remark.REPEAT:
                time = np.nan if event.time is None else event.time
                plausible = remark is not Remark.OUT_OF_RANGE
                row = event.now, event.wall, time, event.value, plausible
                rows[event.sensor].extend(row)
            elif isinstance(event, Started):
                down = Period(since, calendar.date(event.now, event.wall))
                outages.append(Outage(down, STOPPED if event.same_boot else OFF))
    readings = {name: _readings(rows.pop(name), calendar) for name in list(rows)}
    return readings, [each for each in outages if each.period.seconds > 0]


def _readings(rows: "array[float]", calendar: _Calendar) -> Readings:
    now, wall, time, value, plausible = np.frombuffer(rows).reshape(-1, 5).T
    arrivals = calendar.dates(now, wall)
    own_times = np.where(np.isnan(time), arrivals, time)
    values = value.copy()
    return Readings(arrivals, own_times, values, values, plausible > 0)
