"""Bare numbers and JSON: one reading, many sensors in a message, or a batch of records.

A message is parsed once. Its records are then matched to sensors through dictionaries, so one
that is for a single sensor costs the same however many others share its topic.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from firedamp.config import SensorConfig
from firedamp.config.paths import Steps, split_path
from firedamp.decode.document import PathIndex, look_up, parse
from firedamp.decode.format import (
    ABSENT,
    Arrival,
    Decoded,
    Format,
    Found,
    Reader,
    Reason,
    Unreadable,
    limited,
)
from firedamp.decode.quality import NOT_GOOD, Doubts, convention_of, doubts_in
from firedamp.decode.registers import Registers
from firedamp.decode.timestamps import SMALLEST_DATE
from firedamp.decode.values import Converter, code_of
from firedamp.events import Reading, Rejection

TIME_KEYS = ("timestamp", "time", "ts")
_FEW_SENSORS = 4
_REMEMBERED_TOPICS = 64
_NO_ERROR = (0, "ok", "none")


def _steps(path: str | None) -> Steps | None:
    return None if path is None else split_path(path)


def _way_to(path: Steps) -> list[Steps]:
    return [path[:n] for n in range(len(path) + 1)]


def inherited(record: Any, message: Any, steps: Steps | None) -> Any:
    """A record's value, or its message's if the record has none."""
    if steps is None:
        return ABSENT
    value = look_up(record, steps)
    return look_up(message, steps) if value is ABSENT and record is not message else value


def _usual_stamp(node: Any) -> Any:
    if type(node) is dict:
        for key in TIME_KEYS:
            if key in node:
                return node[key]
    return None


def _error_paths(value: Steps) -> list[Steps]:
    """Where a gateway such as Neuron puts an error code for a value that it could not read.

    >>> _error_paths(("values", "T1")), _error_paths(("value",))
    ([('errors', 'T1')], [('errors', 'value'), ('error',)])
    """
    beside = [(*value[:-1], "error")] if value[-1] in ("value", "v") else []
    return [(*value[:-2], "errors", value[-1]), *beside]


class _SensorReader(Converter):
    """Where in a record one sensor's value, time and flags are."""

    def __init__(self, name: str, config: SensorConfig) -> None:
        super().__init__(name, config)
        self.value, self.time = _steps(config.value), _steps(config.time)
        self.quality, self.calibration = _steps(config.quality), _steps(config.calibration)
        self.records, self.message_time = _steps(config.records), _steps(config.message_time)
        self.registers = Registers(config, self.value) if config.registers else None
        path = self.value or ("value",)
        self.errors = _error_paths(path)
        self._unscaled = (
            config.format == "senml" and config.unit in ("%", "ppm") and config.scale == 1
        )
        if self.registers:
            self.value = self.registers.block
        self._scopes = [] if convention_of(path[-1]) else _way_to(tuple(map(str.lower, path)))
        """Where a usual flag describes its value, which it cannot if that is a flag itself."""
        self.where = {
            split_path(path): code_of(code, any_case=False)
            for path, code in sorted(config.where.items())
        }

    def take(self, record: Any, message: Any, doubts: Doubts, arrival: Arrival) -> None:
        if self.value is not None and type(record) in (dict, list):
            raw = look_up(record, self.value)
        elif type(record) is dict:
            raw = record.get("value", ABSENT)
        elif self.value:  # a bare value, where a document was expected
            self.reject(Reason.NOT_A_NUMBER, arrival, sent=record)
            return
        else:
            raw = record
        if self.registers and raw not in (ABSENT, None):
            raw = self.registers.read(raw)
        stamp, sent = self._stamps(record, message)
        if self._unscaled and look_up(record, ("unit",)) == "/":  # SenML's ratio: 1.8% is 0.018
            self.reject(Reason.RATIO, arrival, stamp, sent=raw)
            return
        for path in self.errors if raw is ABSENT else ():
            if (
                (error := look_up(record, path)) is not ABSENT
                and error
                and code_of(error) not in _NO_ERROR
            ):
                self.reject(Reason.READ_ERROR, arrival, stamp, sent=error)
                return
        quality = inherited(record, message, self.quality)
        # A message that lacks a named value may be another sensor's.
        if doubts and (raw is not ABSENT or not self.config.value) and self.measures(quality):
            flags = (doubts[scope] for scope in self._scopes if scope in doubts)
            # Once the config names a flag, another counts only if it says Bad or Uncertain.
            quality = next(
                (f for f in flags if not self.quality or NOT_GOOD.search(str(f))), ABSENT
            )
        calibration = inherited(record, message, self.calibration)
        self.read(raw, stamp, arrival, quality, calibration, True, sent)

    def _stamps(self, record: Any, message: Any) -> tuple[Any, Any]:
        """The value's time, and the message's."""
        stamp = sent = _usual_stamp(record)
        if self.message_time is not None:
            sent = inherited(record, message, self.message_time)
        elif record is not message and (outer := _usual_stamp(message)) is not None:
            sent = outer
        if self.time is not None:
            stamp = inherited(record, message, self.time)
        elif stamp is None and record is not message:
            t = look_up(record, ("t",))  # which may be a date or a temperature
            stamp = t if type(t) in (int, float) and t >= SMALLEST_DATE else sent
        return stamp, sent


class _SensorGroup:
    """The sensors that read the same records."""

    def __init__(self) -> None:
        self._all: list[_SensorReader] = []
        self._index = PathIndex[_SensorReader]()

    def add(self, sensor: _SensorReader) -> None:
        self._all.append(sensor)
        for path in sensor.value or (), *sensor.errors:
            self._index.add(path, sensor)
        if sensor.quality is not None:  # bad quality counts even without a value
            self._index.add(sensor.quality, sensor)

    def concerned_by(self, record: Any, message: Any) -> Iterable[_SensorReader]:
        if len(self._all) <= _FEW_SENSORS or type(record) not in (dict, list):
            return self._all
        of_message = [] if record is message or type(message) is list else self._index.find(message)
        return dict.fromkeys(self._index.find(record) + of_message)


class _Selection:
    """The sensors that take their records from one list, and pick them by the same keys."""

    def __init__(self, records: Steps | None, *where: Steps) -> None:
        self._records, self._where = records, where
        self._around = _way_to(records or ())[:-1]
        self.groups = defaultdict[Hashable, _SensorGroup](_SensorGroup)
        """By the codes that they want under those keys."""

    def read(self, message: Any, arrival: Arrival) -> None:
        records = look_up(message, self._records) if self._records else message
        if records is ABSENT:
            return
        # A message that is a list of objects is a batch. Any other list is a row of values.
        if type(records) is not list or (
            self._records is None and records and type(records[0]) is not dict
        ):
            records = (records,)
        else:
            records = limited(records)
        codes: Hashable = ()
        around: Doubts = {}
        for path in self._around:
            around |= doubts_in(look_up(message, path), deep=False)
        for record in records:
            if self._where:
                ids = [inherited(record, message, key) for key in self._where]
                # An id that is missing or null is the same as an empty one.
                codes = tuple(["" if i in (ABSENT, None) else code_of(i, False) for i in ids])
            if group := self.groups.get(codes):
                doubts = around | doubts_in(record)
                for sensor in group.concerned_by(record, message):
                    sensor.take(record, message, doubts, arrival)


class JsonFormat(Format):
    """A format that can be read into records like JSON's overrides `parse`, and has the rest."""

    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        super().__init__(sensors)
        self._prepared = {
            name: _SensorReader(name, self.with_paths(config)) for name, config in sensors.items()
        }
        self._document_topics = {
            name: set[str]()
            for name, config in sensors.items()
            if {"+", "#"} & set(config.topic) and (config.value or config.records or config.where)
        }

    parse: Callable[[bytes], Any] = staticmethod(parse)
    """Raises `Unreadable`."""

    @classmethod
    def with_paths(cls, config: SensorConfig) -> SensorConfig:
        """The config, with its keys as paths into what `parse` gives."""
        return config

    def reader(self, names: Sequence[str]) -> Reader:
        sensors = [self._prepared[name] for name in names]
        selections: dict[Hashable, _Selection] = {}
        index = PathIndex[_Selection]()
        for sensor in sensors:
            if (keys := (sensor.records, *sensor.where)) not in selections:
                selections[keys] = _Selection(sensor.records, *sensor.where)
                index.add(sensor.records or (), selections[keys])
            selections[keys].groups[tuple(sensor.where.values())].add(sensor)

        def read(topic: str, payload: bytes, arrival: Arrival) -> None:
            found, message = arrival.found, None
            start = len(found)
            try:
                message = self.parse(payload)
                for selection in index.find(message):
                    selection.read(message, arrival)
            except Unreadable as error:
                for sensor in sensors:
                    sensor.reject(error.reason, arrival, sent=payload)
            if self._document_topics:
                document = type(message) in (dict, list)
                found[start:] = self._limit_doubt(found[start:], topic, document)

        return read

    def _limit_doubt(
        self, found: Found, topic: str, document: bool
    ) -> Iterator[tuple[float, Decoded]]:
        """One message's events, with no doubt from a topic that is not the sensor's own.

        Of all the topics that a wildcard matches, its own are those that have carried its
        documents. A word or a bare number on another, such as "Online", says nothing of it.
        """
        for time, event in found:
            own = self._document_topics.get(event.sensor or "")
            if own is not None and len(own) < _REMEMBERED_TOPICS:
                if document or isinstance(event, Reading):
                    own.add(topic)
                elif own and topic not in own and isinstance(event, Rejection):
                    event = replace(event, fault=False)
            yield time, event


class NamedRecordsFormat(JsonFormat):
    """`parse` gives records with a name, value, time and message_time. `value` picks by name."""

    @classmethod
    def with_paths(cls, config: SensorConfig) -> SensorConfig:
        where = {"name": config.value or ""} | config.where
        paths = {"where": where, "value": None, "time": "time", "message_time": "message_time"}
        return config.model_copy(update=paths)
