"""Sparkplug's named metrics as sensors' readings and faults."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from math import inf
from typing import Any, Self

from firedamp.config import SensorConfig
from firedamp.decode.format import Arrival, Decoded, Format, Found, Reader, Reason, Unreadable
from firedamp.decode.sparkplug.births import Address, Births, Node, NodeUpdate
from firedamp.decode.sparkplug.last_values import LastValue, next_due
from firedamp.decode.sparkplug.rebirths import Rebirths
from firedamp.decode.sparkplug.wire import Metric
from firedamp.decode.topics import Index
from firedamp.decode.values import ABSENT, Converter
from firedamp.events import LinkLost
from firedamp.state import State

GOOD_QUALITY = 192
MISSED = "messages missed"
FIRST_VALUE_SECONDS = 60.0
"""A steady value that has not come so long after connecting is said to lack a birth."""
REFRESH_SHARE = 0.75
"""A birth is asked for once a value has stood still for this share of its `max_silence`."""


def _of_any_kind(topic: str) -> list[str]:
    """A sensor's topic names one kind of message, such as DDATA, but it needs them all."""
    levels = topic.split("/")
    return levels if "#" in levels[:3] else [*levels[:2], "+", *levels[3:]]


def _node_of(topic: str) -> Node | None:
    """None if a wildcard leaves it open."""
    match topic.split("/"):
        case [_, group, _, node, *_] if not {group, node} & {"+", "#"}:
            return group, node
    return None


class _Device:
    """The sensors of one device, or of a node itself, by the metrics that concern them."""

    def __init__(self, converters: Sequence[Converter]) -> None:
        self.converters = converters
        self.by_value: dict[str | None, list[Converter]] = {}
        self.by_flag: dict[str, list[Converter]] = {}
        for sensor in converters:
            self.by_value.setdefault(sensor.config.value, []).append(sensor)
            for flag in filter(None, {sensor.config.quality, sensor.config.calibration}):
                self.by_flag.setdefault(flag, []).append(sensor)


class SparkplugFormat(Format):
    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        super().__init__(sensors)
        self._converters = {name: Converter(name, config) for name, config in sensors.items()}
        self._index = Index(
            ("/".join(_of_any_kind(config.topic)), name) for name, config in sensors.items()
        )
        self._device_at = lru_cache(1024)(self._find_device)
        self._births = Births()
        self._requests: dict[str, bytes] = {}
        self._rebirths = Rebirths()
        self._max_silence: Mapping[str, float] = {}  # empty while the link is down
        self._last_values = {name: LastValue() for name in sensors}

    def filter_of(self, name: str) -> str:
        """All of the node, whose birth and death are its devices' too."""
        levels = _of_any_kind(self.sensors[name].topic)[:4]
        return "/".join(levels if levels[-1] == "#" else [*levels, "#"])

    def reader(self, names: Sequence[str]) -> Reader:
        may_ask = any(self.sensors[name].rebirth for name in names)
        return partial(self._read, [self._converters[name] for name in names], may_ask)

    def requests(self) -> list[tuple[str, bytes]]:
        requests, self._requests = self._requests, {}
        return list(requests.items())

    def connect(self, now: float, max_silence: Mapping[str, float]) -> None:
        self._max_silence, self.due = max_silence, now
        nodes = [_node_of(config.topic) for config in self.sensors.values() if config.rebirth]
        for address in self._births.announced():  # which names the nodes behind a wildcard
            if any(
                sensor.config.rebirth for sensor in self._device_at(address.data_topic).converters
            ):
                nodes.append(address.node)
        for node in filter(None, nodes):
            self._rebirths.want(node, urgent=True)
        for name, last in self._last_values.items():
            if self.sensors[name].on_change and not last.metric:
                last.stale_at = min(last.stale_at, now + FIRST_VALUE_SECONDS)

    def disconnect(self) -> None:
        self._births.disconnect()
        self._rebirths, self._max_silence, self.due = Rebirths(), {}, inf
        for last in self._last_values.values():
            last.invalidate()

    def judged(self, name: str, trusted: bool, now: float) -> None:
        if self.sensors[name].rebirth and name in self._max_silence:
            self._last_values[name].judged(trusted, now)
            self.due = min(self.due, self._last_values[name].refresh_at)

    def tick(self, now: float, wall: float) -> list[Decoded]:
        stale: list[Decoded] = []
        for name, last in self._last_values.items():
            if now >= last.refresh_at:
                last.refresh_at = inf
                if last.source:  # a historical or retained value leaves none
                    self._rebirths.want(last.source.node, urgent=True)
            if now >= last.stale_at:
                last.stale_at = inf
                stale.append(LinkLost(now, wall, name, Reason.NO_BIRTH.value))
        self._requests |= self._rebirths.ask(now, wall)
        self.due = min(self._rebirths.due, next_due(self._last_values.values()))
        return stale

    def succeed(self, previous: Self) -> None:
        self._births, self.due = previous._births, -inf
        for name, config in self.sensors.items():
            before = previous.sensors.get(name)
            if before and (before.topic, before.value) == (config.topic, config.value):
                self._last_values[name] = replace(previous._last_values[name], refresh_at=inf)

    @property
    def revision(self) -> int:
        return self._births.revision

    def dump(self) -> State:
        return self._births.dump()

    def restore(self, state: State) -> None:
        self._births.restore(state)

    def _find_device(self, topic: str) -> _Device:
        return _Device([self._converters[name] for name in self._index.match(topic)])

    def _read(
        self,
        of_node: list[Converter],
        may_ask: bool,
        topic: str,
        payload: bytes,
        arrival: Arrival,
        found: Found,
    ) -> None:
        if not (address := Address.of(topic)):
            return
        device, node = self._device_at(topic), address.node
        lost = None
        try:
            update = self._births.hear(address, payload, arrival)
        except Unreadable as error:
            update, lost = NodeUpdate([], died=address.kind == "DEATH"), error.reason
        stale = self._sensors_at(address._replace(device=""), of_node) if update.gap else []
        for sensor in stale:
            self._last_values[sensor.name].invalidate()
        if address.kind != "DATA":
            self._end_values(
                address, update, device.converters if address.device else of_node, arrival, found
            )
        if not update.died:
            self._read_metrics(device, address, update, arrival, found)
            if lost or update.nameless or update.doubtful:
                self._reject_unnamed(device, address, update, lost, arrival, found)
        for sensor in stale:
            if not self._last_values[sensor.name].metric:  # this message brought it no new value
                found.append((inf, LinkLost(arrival.now, arrival.wall, sensor.name, MISSED)))
        if may_ask and (update.gap or address.kind == "DATA") and not self._births.known(node):
            self._rebirths.want(node)
            self._requests |= self._rebirths.ask(arrival.now, arrival.wall)
            self.due = min(self.due, self._rebirths.due)

    def _sensors_at(self, address: Address, converters: Sequence[Converter]) -> list[Converter]:
        return [sensor for sensor in converters if self._last_values[sensor.name].is_at(address)]

    def _end_values(
        self,
        address: Address,
        update: NodeUpdate,
        converters: Sequence[Converter],
        arrival: Arrival,
        found: Found,
    ) -> None:
        """A birth or a death ends the values that came before it."""
        born = address.kind == "BIRTH" and not arrival.retained
        if born and not address.device:
            self._rebirths.born(address.node)
        for sensor in self._sensors_at(address, converters):
            last = self._last_values[sensor.name]
            if update.died:
                last.invalidate()
                sensor.reject(Reason.DEATH, arrival, found)
            elif born:
                last.await_birth(arrival.now)
                self.due = min(self.due, last.stale_at)

    def _reject_unnamed(
        self,
        device: _Device,
        address: Address,
        update: NodeUpdate,
        lost: Reason | None,
        arrival: Arrival,
        found: Found,
    ) -> None:
        """The message, or a part of it, could not be read, and may have been for these sensors."""
        named = {metric.name for metric in update.metrics if not metric.guessed}
        # An alias that is missing from the newest birth is none of our sensors'.
        fault = bool(lost) or update.doubtful
        for sensor in device.converters:
            if sensor.config.value not in named:
                sensor.reject(lost or Reason.NO_BIRTH, arrival, found, fault=fault)
                last = self._last_values[sensor.name]
                if fault and not (last.metric and last.metric.guessed):  # which clears nothing
                    last.invalidate()

    def _read_metrics(
        self, device: _Device, address: Address, update: NodeUpdate, arrival: Arrival, found: Found
    ) -> None:
        # In order of time, so that a value meets the flags of its own moment. A birth is one
        # moment, though each of its metrics may be dated by its last change.
        born = address.kind == "BIRTH"
        metrics = sorted(
            (m for m in update.metrics if m.name in device.by_value or m.name in device.by_flag),
            key=lambda m: (0 if born else m.stamp or 0, m.name not in device.by_flag),
        )
        present, past = self._births.flags(address), {}
        before = dict(present)
        flagged: dict[Converter, int | None] = {}
        for metric in metrics:
            if metric.name in device.by_flag and metric.historical:
                past[metric.name] = metric.value
            elif metric.name in device.by_flag:
                present = self._births.set_flag(address, metric.name, metric.value)
                flagged |= dict.fromkeys(device.by_flag[metric.name], metric.stamp)
            for sensor in device.by_value.get(metric.name, ()):
                if metric.historical:
                    kept = arrival._replace(stored=True)
                    _take(sensor, metric, metric.stamp, past, kept, found, update.stamp)
                    continue
                stamp = metric.stamp
                if sensor.config.on_change and arrival.retained:
                    stamp = None  # the changes since then were not retained
                elif sensor.config.on_change and born:
                    stamp = update.stamp  # the value still holds, however long ago it last changed
                newest = self._note(sensor, metric, address, arrival)
                _take(sensor, newest, stamp, present, arrival, found, update.stamp)
                flagged.pop(sensor, None)
        # A change of flag is reported even when the value, unchanged, is not sent with it.
        for sensor, stamp in flagged.items():
            flags, held = (
                _flags_of(sensor, present),
                self._last_values[sensor.name].metric_at(address),
            )
            if held and sensor.measures(*flags) and not sensor.measures(*_flags_of(sensor, before)):
                held = held._replace(guessed=held.guessed or update.doubtful)
                _take(sensor, held, stamp, present, arrival, found)
            else:
                sensor.read(ABSENT, stamp, arrival, found, *flags)

    def _note(
        self, sensor: Converter, metric: Metric, address: Address, arrival: Arrival
    ) -> Metric:
        """Keep a sensor's newest metric. One that brings only a quality keeps the last value."""
        last = self._last_values[sensor.name]
        only_quality = metric.value is ABSENT and metric.quality is not None
        if only_quality and (held := last.metric_at(address)):
            metric = metric._replace(value=held.value, guessed=held.guessed or metric.guessed)
        if not arrival.retained:
            last.take(metric, address)
        if sensor.config.rebirth and sensor.name in self._max_silence:
            last.refresh_at = arrival.now + REFRESH_SHARE * self._max_silence[sensor.name]
            self.due = min(self.due, last.refresh_at)
        return metric


def _take(
    sensor: Converter,
    metric: Metric,
    stamp: int | None,
    flags: Mapping[str, Any],
    arrival: Arrival,
    found: Found,
    message_stamp: int | None = None,
) -> None:
    current = not metric.historical
    if (
        metric.guessed
    ):  # stored and undated, it can raise an alarm, but ends none and feeds no model
        stamp, arrival = None, arrival._replace(stored=True)
    if metric.quality not in (None, GOOD_QUALITY):
        sensor.reject(Reason.BAD_QUALITY, arrival, found, stamp, current, metric.quality)
    elif metric.value is None:
        sensor.reject(Reason.NULL, arrival, found, stamp, current, None)
    elif metric.value is ABSENT:
        sensor.reject(Reason.NOT_A_NUMBER, arrival, found, stamp, current)
    else:
        quality, calibration = _flags_of(sensor, flags)
        sent = None if message_stamp == stamp else message_stamp
        sensor.read(metric.value, stamp, arrival, found, quality, calibration, current, sent)


def _flags_of(sensor: Converter, flags: Mapping[str, Any]) -> list[Any]:
    names = sensor.config.quality, sensor.config.calibration
    return [flags.get(name, ABSENT) if name else ABSENT for name in names]
