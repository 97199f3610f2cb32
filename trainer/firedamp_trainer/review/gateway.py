"""A gateway's store as a record: its log of readings and starts, and its alarm changes."""

import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import orjson

from firedamp.alarms.sensor import CheckedReading, Sensor
from firedamp.config import Face
from firedamp.engine import Engine
from firedamp.engine.wiring import default_silence
from firedamp.events import Event, Reading, Started
from firedamp.service.store.reader import StoreReader
from firedamp.service.store.records import Remark, date_of, unpack_entries
from firedamp.state import State
from firedamp_trainer.review.calendar import Calendar
from firedamp_trainer.review.dates import OLDEST_BUFFER_SECONDS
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
_LEAST_REBOOT_SECONDS = 3.0


def read_gateway(reader: StoreReader, snapshot: State, asked: Period) -> Record:
    """Of the readings, only those that can bear on a limit in the period."""
    calendar = Calendar(reader.moments(), lambda: _reboots(reader))
    sensors = defaultdict(SensorRecord, _configured(snapshot))
    removed = []
    for now, payload in reader.changes():
        alarm = orjson.loads(payload)
        limits = sensors[alarm["sensor"]].limits
        if alarm["limit"] not in limits:
            removed.append(limits.setdefault(alarm["limit"], LimitRecord()))
        limits[alarm["limit"]].changes.append(Change.of(alarm, calendar.date(now, sent_at(alarm))))
    for limit in removed:  # the store does not say when, so its last state is not drawn out
        limit.remove(limit.changes[-1].published + 1)

    limited = {name for name, sensor in sensors.items() if sensor.limits}
    near = Period(asked.start - CONTEXT_SECONDS, asked.end + OLDEST_BUFFER_SECONDS)
    if trial := snapshot["face"].get("trial"):
        # A replayed history arrived at another time than the one that is asked for.
        near = Period(-np.inf, np.inf)
    readings, outages = _read_log(reader, calendar, near, _Gathered(snapshot["face"], limited))
    for name, found in readings.items():
        sensors[name].readings = found
    gateway = snapshot["topics"][0].split("/")[1]
    face = FaceRecord(gateway, calendar.covered, dict(sensors), outages, calendar.correction)
    return Record([face], at_surface=False, trials=[gateway] if trial else [])


class _Gathered:
    """The readings of the `wanted` sensors. The log has no derived ones, so they are made again."""

    def __init__(self, face: State, wanted: set[str]) -> None:
        self.rows: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self._wanted, self._engine = wanted, None
        self._derived = derived = face.get("derived", {})
        self._inputs = {name for each in derived.values() for name in each["inputs"].values()}
        if wanted & derived.keys():
            self._engine = Engine(Face(sensors=face["sensors"], derived=derived), {})
            self._engine.observer = self._observe

    def add(self, event: Event, remark: Remark) -> None:
        if isinstance(event, Reading) and remark is not Remark.REPEAT:
            self._keep(event, remark is not Remark.OUT_OF_RANGE)
        if self._engine and not (isinstance(event, Reading) and event.sensor not in self._inputs):
            self._engine.handle(event)

    def _observe(self, sensor: Sensor, reading: Reading, checked: CheckedReading | None) -> None:
        if checked and sensor.name in self._derived:
            self._keep(reading, checked.valid)

    def _keep(self, reading: Reading, plausible: bool) -> None:
        if reading.sensor in self._wanted:
            row = reading.now, reading.wall, date_of(reading), reading.value, plausible
            self.rows[reading.sensor].extend(row)


def _reboots(reader: StoreReader) -> Iterator[float]:
    before = np.inf
    for now, _, packed in reader.commits():
        paused, before = now - before >= _LEAST_REBOOT_SECONDS, now
        with suppress(zlib.error):
            for event, _ in unpack_entries(packed) if paused else ():
                if isinstance(event, Started) and not event.same_boot:
                    yield event.now


def _configured(snapshot: State) -> dict[str, SensorRecord]:
    horizons: defaultdict[str, list[float]] = defaultdict(list)
    steps: defaultdict[str, float] = defaultdict(float)
    for forecast in snapshot["engine"]["forecasts"].values():
        _, step, horizon, *_ = forecast["learner"]
        horizons[forecast["sensors"][forecast["shape"][3]]].append(step * horizon)
        for name in forecast["sensors"]:
            steps[name] = max(steps[name], step)
    face = snapshot["face"]
    return {
        name: SensorRecord(
            label=snapshot.get("labels", {}).get(name),
            unit=config.get("unit"),
            horizon_seconds=max(horizons[name], default=None),
            max_silence=config.get("max_silence") or default_silence(steps[name]),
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
    reader: StoreReader, calendar: Calendar, near: Period, gathered: _Gathered
) -> tuple[dict[str, Readings], list[Outage]]:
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
            gathered.add(event, remark)
            if isinstance(event, Started):
                down = Period(since, calendar.date(event.now, event.wall))
                outages.append(Outage(down, STOPPED if event.same_boot else OFF))
    rows = gathered.rows
    readings = {name: _readings(rows.pop(name), calendar) for name in list(rows)}
    return readings, [each for each in outages if each.period.seconds > 0]


def _readings(rows: "array[float]", calendar: Calendar) -> Readings:
    now, wall, time, value, plausible = np.frombuffer(rows).reshape(-1, 5).T
    values = value.copy()
    return Readings(calendar.dates(now, wall), time.copy(), values, values, plausible > 0)
