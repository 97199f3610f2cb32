"""Sparkplug's named metrics as sensors' readings and faults."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from firedamp.config import SensorConfig
from firedamp.decode.format import Arrival, Format, Found, Reader, Reason, Unreadable
from firedamp.decode.gauge import ABSENT, Gauge
from firedamp.decode.sparkplug.network import Address, Network, News
from firedamp.decode.sparkplug.wire import Metric
from firedamp.decode.topics import Index
from firedamp.state import State

GOOD_QUALITY = 192


def _of_any_kind(topic: str) -> list[str]:
    """A sensor's topic names one kind of message, such as DDATA, but it needs them all."""
    levels = topic.split("/")
    return levels if "#" in levels[:3] else [*levels[:2], "+", *levels[3:]]


class _Device:
    """The sensors of one device, or of a node itself, by the metrics that concern them."""

    def __init__(self, gauges: Sequence[Gauge]) -> None:
        self.gauges = gauges
        self.by_value: dict[str | None, list[Gauge]] = {}
        self.by_flag: dict[str, list[Gauge]] = {}
        for gauge in gauges:
            self.by_value.setdefault(gauge.config.value, []).append(gauge)
            for flag in filter(None, {gauge.config.quality, gauge.config.calibration}):
                self.by_flag.setdefault(flag, []).append(gauge)


class SparkplugFormat(Format):
    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        super().__init__(sensors)
        self._gauges = {name: Gauge(name, config) for name, config in sensors.items()}
        self._index = Index(
            ("/".join(_of_any_kind(config.topic)), name) for name, config in sensors.items()
        )
        self._device_at = lru_cache(1024)(self._find_device)
        self._network = Network()
        self._requests: dict[str, bytes] = {}
        self._last_heard_at: dict[str, Address] = {}

    def filter_of(self, name: str) -> str:
        """All of the node, whose birth and death are its devices' too."""
        levels = _of_any_kind(self.sensors[name].topic)[:4]
        return "/".join(levels if levels[-1] == "#" else [*levels, "#"])

    def reader(self, names: Sequence[str]) -> Reader:
        may_ask = any(self.sensors[name].rebirth for name in names)
        return partial(self._read, [self._gauges[name] for name in names], may_ask)

    def requests(self) -> list[tuple[str, bytes]]:
        requests, self._requests = self._requests, {}
        return list(requests.items())

    @property
    def revision(self) -> int:
        return self._network.revision

    def dump(self) -> State:
        return self._network.dump()

    def restore(self, state: State) -> None:
        self._network.restore(state)

    def _find_device(self, topic: str) -> _Device:
        return _Device([self._gauges[name] for name in self._index.match(topic)])

    def _read(
        self,
        of_node: list[Gauge],
        may_ask: bool,
        topic: str,
        payload: bytes,
        arrival: Arrival,
        found: Found,
    ) -> None:
        if not (address := Address.of(topic)):
            return
        device = self._device_at(topic)
        lost = None
        try:
            news = self._network.hear(address, payload, arrival.stored)
        except Unreadable as error:
            news, lost = News([], died=address.kind == "DEATH"), error.reason
        if news.died:
            for gauge in device.gauges if address.device else of_node:
                # Behind a wildcard there are other nodes, whose deaths are not this sensor's.
                home = self._last_heard_at.get(gauge.name, address)
                if home.node == address.node and address.device in ("", home.device):
                    gauge.reject(Reason.DEATH, arrival, found, fault=True)
            return
        self._read_metrics(device, address, news, arrival, found)
        if lost or news.nameless:
            named = {metric.name for metric in news.metrics}
            for gauge in device.gauges:
                if gauge.config.value not in named:
                    gauge.reject(lost or Reason.NO_BIRTH, arrival, found)
        if may_ask and address.kind == "DATA":
            self._requests.update(self._network.ask_for_birth(address.node, arrival))

    def _read_metrics(
        self, device: _Device, address: Address, news: News, arrival: Arrival, found: Found
    ) -> None:
        # In order of time, so that a value meets the flags of its own moment. A birth is one
        # moment, though each of its metrics may be dated by its last change.
        born = address.kind == "BIRTH"
        metrics = sorted(
            (m for m in news.metrics if m.name in device.by_value or m.name in device.by_flag),
            key=lambda m: (0 if born else m.stamp or 0, m.name not in device.by_flag),
        )
        present, past = self._network.flags(address), {}
        flagged: dict[Gauge, int | None] = {}
        for metric in metrics:
            if metric.name in device.by_flag and metric.historical:
                past[metric.name] = metric.value
            elif metric.name in device.by_flag:
                present = self._network.set_flag(address, metric.name, metric.value)
                flagged |= dict.fromkeys(device.by_flag[metric.name], metric.stamp)
            for gauge in device.by_value.get(metric.name, ()):
                self._last_heard_at[gauge.name] = address
                if metric.historical:
                    _take(gauge, metric, metric.stamp, past, arrival._replace(stored=True), found)
                    continue
                # A birth says that a value still holds, however long ago it last changed.
                stamp = news.stamp if born and gauge.config.on_change else metric.stamp
                _take(gauge, metric, stamp, present, arrival, found)
                flagged.pop(gauge, None)
        # A flag that turns bad is news even when the value, unchanged, is not sent with it.
        for gauge, stamp in flagged.items():
            gauge.read(ABSENT, stamp, arrival, found, *_flags_of(gauge, present))


def _take(
    gauge: Gauge,
    metric: Metric,
    stamp: int | None,
    flags: Mapping[str, Any],
    arrival: Arrival,
    found: Found,
) -> None:
    if metric.quality not in (None, GOOD_QUALITY):
        gauge.reject(Reason.BAD_QUALITY, arrival, found, stamp, fault=not metric.historical)
    elif metric.value is None:
        gauge.reject(Reason.NULL, arrival, found, stamp, fault=not metric.historical)
    else:
        value = None if metric.value is ABSENT else metric.value
        gauge.read(value, stamp, arrival, found, *_flags_of(gauge, flags))


def _flags_of(gauge: Gauge, flags: Mapping[str, Any]) -> list[Any]:
    names = gauge.config.quality, gauge.config.calibration
    return [flags.get(name, ABSENT) if name else ABSENT for name in names]
