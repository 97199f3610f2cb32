"""Encode readings as the payloads that their sensors' configs expect."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import orjson

from firedamp.config import SensorConfig
from firedamp.config.paths import Steps, join_path, split_path
from firedamp.config.payload import EPOCH_UNITS
from firedamp.decode import Decoder
from firedamp.errors import UserError
from firedamp.events import Reading
from firedamp.units import Floats, format_time

WILDCARD_LEVEL = "replay"


class _PayloadFields:
    """The topic and the JSON paths of one sensor's reading."""

    def __init__(self, config: SensorConfig) -> None:
        self.config = config
        levels = config.topic.split("/")
        self.topic = "/".join(WILDCARD_LEVEL if each in ("+", "#") else each for each in levels)
        self.records = split_path(config.records or "$")
        self.where = tuple((split_path(key), code) for key, code in sorted(config.where.items()))
        self.value = split_path(config.value or "value")
        self.time = split_path(config.time or "timestamp")

    def fill(self, record: dict[str, Any], time: float, value: float, calibrating: bool) -> None:
        config = self.config
        if config.scale != 1 or config.offset:
            value = float(f"{(value - config.offset) / config.scale:.15g}")
        fields: dict[Steps, Any] = dict(self.where)
        fields[self.time] = self._stamp(time)
        fields[self.value] = int(value) if value.is_integer() and abs(value) < 2**53 else value
        if config.quality:
            fields[split_path(config.quality)] = config.good[0]
        if config.calibration and calibrating:
            fields[split_path(config.calibration)] = config.calibrating[0]
        for steps, content in fields.items():
            _parent(record, steps)[steps[-1]] = content

    def _stamp(self, time: float) -> str | float:
        spelling = self.config.time_format
        if spelling in EPOCH_UNITS:
            count = round(time * 1000) * int(EPOCH_UNITS[spelling])
            return count / 1000 if count % 1000 else count // 1000
        if "%" in spelling:
            zone = ZoneInfo(self.config.timezone or "UTC")
            return datetime.fromtimestamp(time, zone).strftime(spelling)
        return format_time(time)


def _parent(node: Any, steps: Steps) -> dict[str, Any]:
    for key in steps[:-1]:
        node = node.setdefault(key, {}) if isinstance(node, dict) else None
    if not steps or not isinstance(node, dict):
        raise UserError(f"no message can hold {join_path(steps)} beside a time and the other keys")
    return node


class Encoder:
    """Sensors that share a topic share a message, unless each message is to pick one of them.

    >>> encoder = Encoder({
    ...     "corner": SensorConfig(topic="face/+", value="gas.ch4", time_format="s", scale=0.01),
    ...     "air": SensorConfig(topic="face/+", value="air", time_format="s"),
    ... })
    >>> list(encoder.encode(1772352000, {"corner": 0.42, "air": 1.8}))
    [('face/replay', b'{"timestamp":1772352000,"gas":{"ch4":42},"air":1.8}')]
    """

    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        for name, config in sensors.items():
            if config.format_name != "json":
                raise UserError(
                    f"sensors.{name} reads {config.format_name}, and replay does not pose as an "
                    "edge node or send anything but JSON; "
                    "replay with a copy of the config that has plain topics"
                )
        self._sensors = sensors
        self._fields = {name: _PayloadFields(config) for name, config in sensors.items()}

    def encode(
        self, time: float, values: Mapping[str, float], calibrating: bool = False
    ) -> Iterator[tuple[str, bytes]]:
        """The topics and payloads for some sensors' readings at one time."""
        messages: dict[tuple[str, object], dict[str, Any]] = {}
        records: dict[tuple[str, Steps, object], dict[str, Any]] = {}
        for name, value in values.items():
            fields = self._fields[name]
            record = messages.setdefault((fields.topic, () if fields.records else fields.where), {})
            if fields.records:
                if (key := (fields.topic, fields.records, fields.where)) not in records:
                    listed = _parent(record, fields.records).setdefault(fields.records[-1], [])
                    if not isinstance(listed, list):
                        raise UserError(f"sensors.{name}: another sensor's value is at its records")
                    listed.append(records.setdefault(key, {}))
                record = records[key]
            fields.fill(record, time, value, calibrating)
        return ((topic, orjson.dumps(message)) for (topic, _), message in messages.items())

    def check_extremes(self, times: Floats, readings: Mapping[str, Floats]) -> None:
        """Try each sensor's extremes before any is published, so that no replay stops halfway."""
        valid = {}
        for name, values in readings.items():
            config, levels = self._sensors[name], np.unique(values[~np.isnan(values)])
            faults = np.array(config.fault_values) * config.scale + config.offset
            valid[name] = levels[~np.isclose(levels[:, None], faults).any(axis=1)].tolist()
        for end in 0, -1:
            extremes = {name: levels[end] for name, levels in valid.items() if levels}
            self._check_round_trip(float(times[end]), extremes)

    def _check_round_trip(self, time: float, values: Mapping[str, float]) -> None:
        """Refuse unless the agent's own decoder reads these back, one by one and together."""
        decoder = Decoder(self._sensors)
        for sent in [*({name: value} for name, value in values.items()), values]:
            decoded = [
                event
                for topic, payload in self.encode(time, sent)
                for event in decoder.decode(topic, payload, 0.0, time)
                if isinstance(event, Reading)
            ]
            if others := {reading.sensor for reading in decoded} - sent.keys():
                raise UserError(
                    f"sensors.{min(others)} would take the readings of sensors.{min(sent)} for its "
                    "own; give each its own topic, value or where"
                )
            for name, value in sent.items():
                own = [reading for reading in decoded if reading.sensor == name]
                if len(own) != 1 or not _agrees(own[0], time, value, self._sensors[name]):
                    raise UserError(
                        f"sensors.{name} would not read back {value:g} at {format_time(time)}; "
                        "check its keys, and those of any sensor on the same topic"
                    )


def _agrees(reading: Reading, time: float, value: float, config: SensorConfig) -> bool:
    # A pattern may leave out the seconds; a sensor told to ignore its clock gives no time.
    on_time = config.time_format == "arrival" or abs((reading.time or 0.0) - time) < 60
    return on_time and math.isclose(reading.value, value, rel_tol=1e-9, abs_tol=1e-9)
