"""A gateway's store as a record: its log of readings and starts, and its alarm changes."""

import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import orjson

from firedamp.alarms.sensor import CheckedReading, Sensor
from firedamp.config import Face
from firedamp.engine import Engine
from firedamp.engine.wiring import default_silence
from firedamp.episodes import doubt_alarm
from firedamp.events import Event, Overload, Reading, Rejection, Started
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
_DOUBTS = {Remark.OUT_OF_RANGE: "out of range", Remark.CALIBRATING: "calibrating"}
_COLUMNS = 6
_SPOOLED_NUMBERS = 60_000
_MOST_READINGS = 300_000
"""Of one sensor. Of more, each few in a row are stood for by their lowest and their highest."""


def read_gateway(reader: StoreReader, snapshot: State, asked: Period, spool: Path) -> Record:
    """Of the log, only what can bear on the period. Its readings wait in the folder `spool`."""
    calendar, face = Calendar(reader.moments(), _reboots(reader)), snapshot["face"]
    near = Period(asked.start - CONTEXT_SECONDS, asked.end + OLDEST_BUFFER_SECONDS)
    if trial := face.get("trial"):
        # A replayed history arrived at another time than the one that is asked for.
        near = Period(-np.inf, np.inf)
    gathered = _Gathered(face, calendar, near, spool)
    configs = face["sensors"] | face.get("derived", {}) | face.get("estimates", {})
    limits = gathered.limits
    for now, payload in reader.changes():
        alarm = orjson.loads(payload)
        changes = limits[alarm["sensor"]][alarm["limit"]]
        changes.append(Change.of(alarm, published := calendar.date(now, sent_at(alarm))))
        if published < near.start:
            del changes[:-1]
        elif len(changes) > 1 and changes[-2].published > near.end:
            del changes[-1]

    outages = _read_log(reader, calendar, gathered)
    horizons: defaultdict[str, list[float]] = defaultdict(list)
    steps: defaultdict[str, float] = defaultdict(float)
    for forecast in snapshot["engine"]["forecasts"].values():
        _, step, horizon, *_ = forecast["learner"]
        horizons[forecast["sensors"][forecast["shape"][3]]].append(step * horizon)
        for name in forecast["sensors"]:
            steps[name] = max(steps[name], step)
    sensors = {}
    silences: dict[str, float] = {}
    for name in configs | limits:  # measured ones first
        config = configs.get(name, {})
        for limit, changes in limits[name].items():
            # The store does not say when one was removed, so its last state is not drawn out.
            if limit and limit not in config.get("limits", {}) | config.get("low_limits", {}):
                last, published, _ = changes[-1]
                changes.append(Change.of(last | {"state": "removed"}, published + 1))
        inputs = config["inputs"].values() if name in face.get("derived", ()) else ()
        silence = silences[name] = config.get("max_silence") or max(
            [default_silence(steps[name]), *(silences.get(each, 0) for each in inputs)]
        )
        heard = name in face["sensors"] or name in gathered.rows
        sensors[name] = SensorRecord(
            partial(gathered.readings, name, silence if heard else np.inf),
            snapshot.get("labels", {}).get(name),
            config.get("unit"),
            max(horizons[name], default=None),
            limits[name],
        )
    gateway = snapshot["topics"][0].split("/")[1]
    found = FaceRecord(gateway, calendar.covered, sensors, outages, calendar.correction)
    return Record([found], at_surface=False, trials=[gateway] if trial else [])


class _Gathered:
    """The log's readings and faults. It has no derived readings, so they are made again."""

    def __init__(self, face: State, calendar: Calendar, near: Period, spool: Path) -> None:
        self.rows: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self.limits: dict[str, dict[str, list[Change]]] = defaultdict(lambda: defaultdict(list))
        self.near, self._calendar, self._spool = near, calendar, spool
        self._doubts: dict[str, str | None] = {}
        self._shedding, self._engine = False, None
        derived = face.get("derived", {})
        self._derived = {
            name for name, each in derived.items() if each.get("limits") or each.get("low_limits")
        }
        self._inputs = {name for each in derived.values() for name in each["inputs"].values()}
        if self._derived:
            trial = face.get("trial", False)
            self._engine = Engine(Face(sensors=face["sensors"], derived=derived, trial=trial), {})
            self._engine.observer = self._observe
            formulas = (each.formula for each in self._engine.derivations.values())
            spans = sum(span.seconds for each in formulas for span in each.spans.values())
            self.near = Period(near.start - 2 * spans, near.end)

    def add(self, event: Event, remark: Remark) -> None:
        if isinstance(event, Reading):
            if remark is not Remark.REPEAT:
                self._keep(event, remark is not Remark.OUT_OF_RANGE)
                self._doubt(event, _DOUBTS.get(remark))
        elif isinstance(event, Rejection):
            self._doubt(event, event.reason)
        elif isinstance(event, Overload | Started):
            self._shedding = isinstance(event, Overload) and event.shedding
        if self._engine and not (isinstance(event, Reading) and event.sensor not in self._inputs):
            self._engine.handle(event)

    def readings(self, sensor: str, max_silence: float) -> Readings:
        rows = np.fromfile(self._write(sensor)).reshape(-1, _COLUMNS)
        if (few := 2 * len(rows) // _MOST_READINGS) > 2:
            values = rows[: len(rows) // few * few, 3].reshape(-1, few)
            ends = np.arange(0, values.size, few) + np.array([values.argmin(1), values.argmax(1)])
            rows = rows[np.union1d(ends, np.arange(values.size, len(rows)))]
        now, wall, time, value, *marks = rows.T
        arrivals = self._calendar.dates(now, wall)
        return Readings._make((arrivals, time, value, value, *marks, 0 * value, max_silence))

    def _observe(self, sensor: Sensor, reading: Reading, checked: CheckedReading | None) -> None:
        if checked and sensor.name in self._derived:
            self._keep(reading, checked.valid)

    def _keep(self, each: Reading, plausible: bool) -> None:
        rows = self.rows[each.sensor]
        rows.extend((each.now, each.wall, date_of(each), each.value, plausible, self._shedding))
        if len(rows) > _SPOOLED_NUMBERS:
            self._write(each.sensor)

    def _doubt(self, event: Reading | Rejection, reason: str | None) -> None:
        if reason != self._doubts.get(sensor := event.sensor):
            self._doubts[sensor], date = reason, self._calendar.date(event.now, event.wall)
            self.limits[sensor][""].append(Change(doubt_alarm(sensor, reason), date))

    def _write(self, sensor: str) -> Path:
        """Move its rows to the end of its file."""
        rows, path = self.rows[sensor], self._spool / str(list(self.rows).index(sensor))
        with path.open("ab") as file:
            file.write(rows)
        del rows[:]
        return path


def _reboots(reader: StoreReader) -> Iterator[float]:
    before = np.inf
    for now, _, packed in reader.commits():
        paused, before = now - before >= _LEAST_REBOOT_SECONDS, now
        with suppress(zlib.error):
            for event, _ in unpack_entries(packed) if paused else ():
                if isinstance(event, Started) and not event.same_boot:
                    yield event.now


def _read_log(reader: StoreReader, calendar: Calendar, gathered: _Gathered) -> list[Outage]:
    near = gathered.near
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
    return [each for each in outages if each.period.seconds > 0]
