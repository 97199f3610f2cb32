"""Sparkplug's named metrics as sensors' readings and faults."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import lru_cache, partial
from math import inf
from typing import Any, Self

from firedamp.config import SensorConfig
from firedamp.decode.format import (
    ABSENT,
    Arrival,
    Decoded,
    Format,
    Reader,
    Reason,
)
from firedamp.decode.sparkplug.births import Address, Births, NodeUpdate
from firedamp.decode.sparkplug.last_values import LastValue
from firedamp.decode.sparkplug.rebirths import Rebirths
from firedamp.decode.sparkplug.wire import Metric
from firedamp.decode.topics import Index
from firedamp.decode.values import Converter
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


class _Sensor(Converter):
    """A converter that also keeps the sensor's last value."""

    def __init__(self, name: str, config: SensorConfig) -> None:
        super().__init__(name, config)
        self.last = LastValue()
        self.flag_names = set(filter(None, [config.quality, config.calibration]))

    def take(
        self,
        metric: Metric,
        flags: Mapping[str, Any],
        arrival: Arrival,
        message_stamp: int | None = None,
        known: Set[str] = frozenset(),
    ) -> None:
        """Any flag that is not `known` may have changed in a message that was missed.

        Where a birth can be asked for, the value is then a guess until that comes.
        """
        stamp, current = metric.stamp, not metric.historical
        unsure = current and self.config.rebirth and not self.flag_names <= known
        if metric.quality not in (None, GOOD_QUALITY):
            self.reject(Reason.BAD_QUALITY, arrival, stamp, current, metric.quality)
        elif metric.value in (None, ABSENT):
            reason = Reason.NULL if metric.value is None else Reason.NOT_A_NUMBER
            self.reject(reason, arrival, stamp, current, metric.value)
        else:
            sent = None if message_stamp == stamp else message_stamp
            status, suspect = self.flags_of(flags), metric.guessed or unsure
            self.read(metric.value, stamp, arrival, *status, current, sent, suspect)
            if unsure and not metric.guessed and self.measures(*status):
                self.reject(Reason.NO_BIRTH, arrival)

    def flags_of(self, flags: Mapping[Any, Any]) -> tuple[Any, Any]:
        return flags.get(self.config.quality, ABSENT), flags.get(self.config.calibration, ABSENT)


class _Device:
    """The sensors of one device, or of a node itself, by the metrics that concern them."""

    def __init__(self, sensors: Sequence[_Sensor]) -> None:
        self.sensors = sensors
        self.by_value: dict[str | None, list[_Sensor]] = {}
        self.by_flag: dict[str, list[_Sensor]] = {}
        for sensor in sensors:
            self.by_value.setdefault(sensor.config.value, []).append(sensor)
            for flag in sensor.flag_names:
                self.by_flag.setdefault(flag, []).append(sensor)


class SparkplugFormat(Format):
    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        super().__init__(sensors)
        self._sensors = {name: _Sensor(name, config) for name, config in sensors.items()}
        self._index = Index(
            ("/".join(_of_any_kind(config.topic)), name) for name, config in sensors.items()
        )
        self._device_at = lru_cache(1024)(self._find_device)
        self._births = Births()
        self._requests: dict[str, bytes] = {}
        self._rebirths = Rebirths()
        self._max_silence: Mapping[str, float] = {}  # empty while the link is down

    def filter_of(self, name: str) -> str:
        """All of the node, whose birth and death are its devices' too."""
        levels = _of_any_kind(self.sensors[name].topic)[:4]
        return "/".join(levels if levels[-1] == "#" else [*levels, "#"])

    def reader(self, names: Sequence[str]) -> Reader:
        may_ask = any(self.sensors[name].rebirth for name in names)
        return partial(self._read, [self._sensors[name] for name in names], may_ask)

    def requests(self) -> list[tuple[str, bytes]]:
        requests, self._requests = self._requests, {}
        return list(requests.items())

    def connect(self, now: float, max_silence: Mapping[str, float]) -> None:
        self._max_silence, self.due = max_silence, now
        for address in self._births.announced():  # which names the nodes behind a wildcard
            if any(each.config.rebirth for each in self._device_at(address.data_topic).sensors):
                self._rebirths.want(address.node, urgent=True)
        for sensor in self._sensors.values():
            match sensor.config.topic.split("/"):
                case [_, group, _, node, *_] if not {group, node} & {"+", "#"}:
                    if sensor.config.rebirth:
                        self._rebirths.want((group, node), urgent=True)
            if sensor.config.on_change and not sensor.last.holds:
                sensor.last.stale_at = min(sensor.last.stale_at, now + FIRST_VALUE_SECONDS)

    def disconnect(self) -> None:
        self._births.disconnect()
        self._rebirths, self._max_silence, self.due = Rebirths(), {}, inf
        for sensor in self._sensors.values():
            sensor.last.invalidate()

    def judged(self, name: str, trusted: bool, now: float) -> None:
        if name in self.sensors and self.sensors[name].rebirth and name in self._max_silence:
            last = self._sensors[name].last
            last.judged(trusted, now)
            self.due = min(self.due, last.refresh_at)

    def tick(self, now: float, wall: float) -> list[Decoded]:
        stale: list[Decoded] = []
        self.due = inf
        for name, sensor in self._sensors.items():
            last = sensor.last
            if now >= last.refresh_at:
                last.refresh_at = inf
                if last.source:  # a historical or retained value leaves none
                    self._rebirths.want(last.source.node, urgent=True)
            if now >= last.stale_at:
                last.stale_at = inf
                stale.append(LinkLost(now, wall, name, Reason.NO_BIRTH.value))
            self.due = min(self.due, last.stale_at, last.refresh_at)
        self._ask(now, wall)
        return stale

    def succeed(self, previous: Self) -> None:
        self._births, self.due = previous._births, -inf
        for name, config in self.sensors.items():
            before = previous.sensors.get(name)
            if before and (before.topic, before.value) == (config.topic, config.value):
                self._sensors[name].last = replace(previous._sensors[name].last, refresh_at=inf)

    @property
    def revision(self) -> int:
        return self._births.revision

    def dump(self) -> State:
        return self._births.dump()

    def restore(self, state: State) -> None:
        self._births.restore(state)

    def _ask(self, now: float, wall: float) -> None:
        self._requests |= self._rebirths.ask(now, wall)
        self.due = min(self.due, self._rebirths.due)

    def _find_device(self, topic: str) -> _Device:
        return _Device([self._sensors[name] for name in self._index.match(topic)])

    def _read(
        self,
        of_node: list[_Sensor],
        may_ask: bool,
        topic: str,
        payload: bytes,
        arrival: Arrival,
    ) -> None:
        if not (address := Address.of(topic)):
            return
        device, update = self._device_at(topic), self._births.hear(address, payload, arrival)
        stale = _at(address._replace(device=""), of_node) if update.gap else []
        for sensor in stale:
            sensor.last.invalidate()
        # A birth or a death ends the values that came before it.
        ended = device.sensors if address.device else of_node
        if update.died:
            for sensor in _at(address, ended):
                sensor.last.forget()
                sensor.reject(Reason.DEATH, arrival)
        else:
            if address.kind == "BIRTH" and not arrival.retained:
                self._await_values(address, ended, arrival.now)
            self._read_metrics(device, address, update, arrival)
            if update.lost or update.nameless or update.doubtful:
                _reject_unnamed(device, update, arrival)
        for sensor in stale:
            if not sensor.last.holds:  # this message brought it no new value
                arrival.found.append(
                    (inf, LinkLost(arrival.now, arrival.wall, sensor.name, MISSED))
                )
        if may_ask and self._births.lacks_birth(address, update):
            self._rebirths.want(address.node)
            self._ask(arrival.now, arrival.wall)

    def _await_values(self, birth: Address, sensors: Sequence[_Sensor], now: float) -> None:
        if not birth.device:
            self._rebirths.born(birth.node)
        for sensor in _at(birth, sensors):
            sensor.last.await_birth(now)
            self.due = min(self.due, sensor.last.stale_at)

    def _read_metrics(
        self, device: _Device, address: Address, update: NodeUpdate, arrival: Arrival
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
        sent = {m.name for m in metrics if not (m.historical or m.guessed)}
        known = device.by_flag.keys() if self._births.vouches(address) else sent
        flagged: dict[_Sensor, int | None] = {}
        for metric in metrics:
            if metric.name in device.by_flag and metric.historical:
                past[metric.name] = metric.value
            elif metric.name in device.by_flag:
                present = self._births.set_flag(address, metric.name, metric.value)
                flagged |= dict.fromkeys(device.by_flag[metric.name], metric.stamp)
            for sensor in device.by_value.get(metric.name, ()):
                if metric.historical:
                    sensor.take(metric, past, arrival._replace(stored=True), update.stamp)
                    continue
                newest = self._note(sensor, metric, address, arrival)
                if sensor.config.on_change and (born or arrival.retained):
                    # A birth's value still holds, however long ago it last changed. But the
                    # changes since a retained message were not retained.
                    newest = newest._replace(stamp=None if arrival.retained else update.stamp)
                sensor.take(newest, present, arrival, update.stamp, known)
                flagged.pop(sensor, None)
        # A change of flag is reported even when the value, unchanged, is not sent with it.
        for sensor, stamp in flagged.items():
            flags, held = sensor.flags_of(present), sensor.last.metric_at(address)
            if held and sensor.measures(*flags) and not sensor.measures(*sensor.flags_of(before)):
                held = held._replace(stamp=stamp, guessed=held.guessed or update.doubtful)
                sensor.take(held, present, arrival, known=known)
            else:
                sensor.read(ABSENT, stamp, arrival, *flags)

    def _note(self, sensor: _Sensor, metric: Metric, address: Address, arrival: Arrival) -> Metric:
        """Keep a sensor's newest metric, unless it was retained, and return it as it is read."""
        last = sensor.last
        metric = (replace(last) if arrival.retained else last).take(metric, address)
        if sensor.config.rebirth and sensor.name in self._max_silence:
            last.refresh_at = arrival.now + REFRESH_SHARE * self._max_silence[sensor.name]
            self.due = min(self.due, last.refresh_at)
        return metric


def _at(address: Address, sensors: Sequence[_Sensor]) -> list[_Sensor]:
    return [sensor for sensor in sensors if sensor.last.is_at(address)]


def _reject_unnamed(device: _Device, update: NodeUpdate, arrival: Arrival) -> None:
    """The message, or a part of it, could not be read, and may have been for these sensors."""
    named = {metric.name for metric in update.metrics if not metric.guessed}
    # An alias that is missing from the newest birth is none of our sensors'.
    fault = bool(update.lost) or update.doubtful
    for sensor in device.sensors:
        if sensor.config.value not in named:
            sensor.reject(update.lost or Reason.NO_BIRTH, arrival, fault=fault)
            # A guess may be kept, since it clears nothing.
            if fault and not (sensor.last.metric and sensor.last.metric.guessed):
                sensor.last.invalidate()
