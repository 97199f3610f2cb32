"""Sparkplug's named metrics as sensors' readings and faults."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from math import inf
from typing import Any, Self

from firedamp.config import SensorConfig
from firedamp.decode.format import ABSENT, Arrival, Decoded, Format, Reader, Reason
from firedamp.decode.sparkplug.births import Address, Births, NodeUpdate, Source, covers
from firedamp.decode.sparkplug.last_values import LastValue
from firedamp.decode.sparkplug.rebirths import Rebirths
from firedamp.decode.sparkplug.wire import Metric
from firedamp.decode.topics import Index
from firedamp.decode.values import Converter
from firedamp.events import LinkLost
from firedamp.state import stored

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
    """A converter that also knows whether the sensor's last value holds."""

    def __init__(self, name: str, config: SensorConfig) -> None:
        super().__init__(name, config)
        self.last = LastValue()
        self.flag_names = set(filter(None, [config.quality, config.calibration]))

    def take(
        self,
        metric: Metric,
        flags: Mapping[str, Any],
        arrival: Arrival,
        message_stamp: int | None,
        unknown: set[str],
    ) -> None:
        """The `unknown` flags may have changed in a message that was missed.

        Where a birth can be asked for, the value is then a guess until that comes.
        """
        stamp, current, value = metric.stamp, not metric.historical, metric.value
        unsure = current and self.config.rebirth and bool(self.flag_names & unknown)
        if metric.quality not in (None, GOOD_QUALITY):
            self.reject(Reason.BAD_QUALITY, arrival, stamp, current, metric.quality)
        elif value in (None, ABSENT):
            reason = Reason.NULL if value is None else Reason.NOT_A_NUMBER
            self.reject(reason, arrival, stamp, current, value)
        else:
            status, suspect = self.flags_of(flags), metric.guessed or unsure
            self.read(value, stamp, arrival, *status, current, message_stamp, suspect)
            if unsure and not metric.guessed and self.measures(*status):
                self.reject(Reason.NO_BIRTH, arrival)

    def flags_of(self, flags: Mapping[Any, Any]) -> tuple[Any, Any]:
        return flags.get(self.config.quality, ABSENT), flags.get(self.config.calibration, ABSENT)

    def recall(self, metric: Metric, source: Source, values: Mapping[Any, Any]) -> Metric:
        """The metric that vouches for the last value, with that value. It makes it no surer."""
        sure = self.last.holds and self.last.source == source and not metric.guessed
        return metric._replace(value=values.get(self.config.value, ABSENT), guessed=not sure)


class _Device:
    """The sensors of one device, or of a node itself, by the metrics that concern them."""

    def __init__(self, sensors: Sequence[_Sensor]) -> None:
        self.sensors = sensors
        self.by_value = defaultdict[str | None, list[_Sensor]](list)
        self.by_flag = defaultdict[str, list[_Sensor]](list)
        for sensor in sensors:
            self.by_value[sensor.config.value].append(sensor)
            for flag in sensor.flag_names:
                self.by_flag[flag].append(sensor)


class SparkplugFormat(Format):
    STATE = stored(sparkplug="_births")

    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        super().__init__(sensors)
        self._sensors = {name: _Sensor(name, config) for name, config in sensors.items()}
        index = Index(
            ("/".join(_of_any_kind(config.topic)), name) for name, config in sensors.items()
        )
        self._device_at = lru_cache(1024)(
            lambda topic: _Device([self._sensors[name] for name in index.match(topic)])
        )
        self._births, self._rebirths = Births(), Rebirths()
        self._requests: list[tuple[str, bytes]] = []
        self._max_silence: Mapping[str, float] = {}  # empty while the link is down

    def filter_of(self, name: str) -> str:
        """All of the node, whose birth and death are its devices' too."""
        levels = _of_any_kind(self.sensors[name].topic)[:4]
        return "/".join(levels if levels[-1] == "#" else [*levels, "#"])

    def reader(self, names: Sequence[str]) -> Reader:
        sensors = [self._sensors[name] for name in names]
        return partial(self._read, sensors, _may_ask(sensors))

    def requests(self) -> list[tuple[str, bytes]]:
        requests, self._requests = self._requests, []
        return requests

    def connect(self, now: float, max_silence: Mapping[str, float]) -> None:
        self._max_silence, self.due = max_silence, now
        for address in self._births.announced():  # which names the nodes behind a wildcard
            if _may_ask(self._device_at(address.data_topic).sensors):
                self._rebirths.want(address.node, urgent=True)
        for sensor in self._sensors.values():
            config, last = sensor.config, sensor.last
            match config.topic.split("/"):
                case [_, group, _, node, *_] if config.rebirth and not {group, node} & {"+", "#"}:
                    self._rebirths.want((group, node), urgent=True)
            if config.on_change and not last.holds:
                last.stale_at = min(last.stale_at, now + FIRST_VALUE_SECONDS)

    def disconnect(self) -> None:
        self._births.unbroken.clear()
        self._rebirths, self._max_silence, self.due = Rebirths(), {}, inf
        for sensor in self._sensors.values():
            sensor.last.invalidate()

    def judged(self, name: str, trusted: bool, now: float) -> None:
        if sensor := name in self._max_silence and self._sensors.get(name):
            sensor.last.judged(trusted, now)
            self.due = min(self.due, sensor.last.refresh_at)

    def tick(self, now: float, wall: float) -> list[Decoded]:
        stale: list[Decoded] = []
        self.due = inf
        for name, sensor in self._sensors.items():
            last = sensor.last
            if now >= last.refresh_at:
                last.refresh_at = inf
                if last.source:  # a historical or retained value leaves none
                    self._rebirths.want(last.source[0], urgent=True)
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

    def _ask(self, now: float, wall: float) -> None:
        self._requests += self._rebirths.ask(now, wall)
        self.due = min(self.due, self._rebirths.due)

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
        (now, wall, _, retained, found), source, node = arrival, address[1:], address.node
        born, stale = address.kind == "BIRTH", _at((node, ""), of_node) if update.gap else []
        for sensor in stale:
            sensor.last.invalidate()
        # A birth or a death ends the values that came before it.
        if update.died or (born and not retained):
            for sensor in _at(source, device.sensors if address.device else of_node):
                if born:
                    sensor.last.await_birth(now)
                    self.due = min(self.due, sensor.last.stale_at)
                else:
                    sensor.last.invalidate()
                    sensor.reject(Reason.DEATH, arrival)
            if born and not address.device:
                self._rebirths.born(node)
        self._read_metrics(device, source, born, update, arrival)
        if not update.died and (update.lost or update.nameless or update.doubtful):
            _reject_unnamed(device, update, arrival)
        # It goes first, so that any other reason stands.
        found += [(-inf, LinkLost(now, wall, s.name, MISSED)) for s in stale if not s.last.holds]
        if may_ask and self._births.lacks_birth(address, update):
            self._rebirths.want(node)
            if not arrival.stored:  # or the birth may overtake the queue, and misread the rest
                self._ask(now, wall)

    def _read_metrics(
        self, device: _Device, source: Source, born: bool, update: NodeUpdate, arrival: Arrival
    ) -> None:
        by_value, by_flag = device.by_value, device.by_flag
        if not (metrics := [m for m in update.metrics if m.name in by_value or m.name in by_flag]):
            return
        # In order of time, so that a value meets the flags of its own moment. A birth is one
        # moment, though each of its metrics may be dated by its last change.
        metrics.sort(key=lambda m: (0 if born else m.stamp or 0, m.name not in by_flag))
        present, past = self._births.last_values(source), {}
        before = present.copy()
        sent = {m.name for m in metrics if not (m.historical or m.guessed)}
        unknown = set() if source in self._births.unbroken else by_flag.keys() - sent
        flagged: dict[_Sensor, Metric] = {}
        for metric in metrics:
            name, value = metric.name, metric.value
            if metric.historical:
                past[name] = value
                for sensor in by_value.get(name, ()):
                    sensor.take(metric, past, arrival._replace(stored=True), update.stamp, unknown)
                continue
            if name in by_flag:
                flagged |= dict.fromkeys(by_flag[name], metric)
                if value is not ABSENT:
                    self._births.revision += value != present.get(name, ABSENT)
                    present[name] = value
            for sensor in by_value.get(name, ()):
                newest = self._note(sensor, metric, source, arrival)
                if sensor.config.on_change and (born or arrival.retained):
                    # A birth's value still holds, however long ago it last changed. But the
                    # changes since a retained message were not retained.
                    newest = newest._replace(stamp=None if arrival.retained else update.stamp)
                sensor.take(newest, present, arrival, update.stamp, unknown)
                flagged.pop(sensor, None)
        # A change of flag is reported even when the value, unchanged, is not sent with it.
        for sensor, flag in flagged.items():
            flags, held = sensor.flags_of(present), sensor.recall(flag, source, present)
            mended = sensor.measures(*flags) and not sensor.measures(*sensor.flags_of(before))
            if mended and held.value is not ABSENT:
                quality = present.get((sensor.config.value, "Quality"))
                held = held._replace(quality=quality, guessed=held.guessed or update.doubtful)
                sensor.take(held, present, arrival, None, unknown)
            else:
                sensor.read(ABSENT, flag.stamp, arrival, *flags)

    def _note(self, sensor: _Sensor, metric: Metric, source: Source, arrival: Arrival) -> Metric:
        """Keep a sensor's newest metric, unless it was retained, and return it as it is read."""
        last, values = sensor.last, self._births.last_values(source)
        if metric.value is ABSENT and metric.quality is not None:
            metric = sensor.recall(metric, source, values)
        if not arrival.retained:
            last.source, last.holds, last.stale_at = source, not metric.guessed, inf
            values[metric.name] = None if metric.value is ABSENT else metric.value
            values[metric.name, "Quality"] = metric.quality
            # After a restart it can only raise an alarm, so only a crossing is stored at once.
            before, last.reached = last.reached, sensor.limits_reached(metric.value)
            self._births.revision += last.reached != before
        if sensor.config.rebirth and sensor.name in self._max_silence:
            last.refresh_at = arrival.now + REFRESH_SHARE * self._max_silence[sensor.name]
            self.due = min(self.due, last.refresh_at)
        return metric


def _may_ask(sensors: Sequence[_Sensor]) -> bool:
    return any(each.config.rebirth for each in sensors)


def _at(source: Source, sensors: Sequence[_Sensor]) -> list[_Sensor]:
    """Behind a wildcard there are other nodes, whose faults do not concern a sensor."""
    return [each for each in sensors if covers(source, each.last.source or source)]


def _reject_unnamed(device: _Device, update: NodeUpdate, arrival: Arrival) -> None:
    """The message, or a part of it, could not be read, and may have been for these sensors."""
    named = {metric.name for metric in update.metrics if not metric.guessed}
    # An alias that is missing from the newest birth is none of our sensors'.
    fault = bool(update.lost) or update.doubtful
    for sensor in device.sensors:
        if sensor.config.value not in named:
            sensor.reject(update.lost or Reason.NO_BIRTH, arrival, fault=fault)
            if fault:
                sensor.last.invalidate()
