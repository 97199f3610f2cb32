"""Turn a history's rows into the engine's events, and record the output of one forecast."""

from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf, nan
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from firedamp.alarms.sensor import CheckedReading, Sensor
from firedamp.config import SensorConfig
from firedamp.decode import Reason
from firedamp.decode.values import Converter
from firedamp.engine import Engine
from firedamp.events import Event, Reading, Rejection, Started, Tick
from firedamp.messages import Alarm, Forecast, Message, Notice, Published
from firedamp.stream.grid import MAX_GRACE_SECONDS
from firedamp.units import Floats
from firedamp_trainer.backtesting.setups import BacktestSetup
from firedamp_trainer.history import History
from firedamp_trainer.history.feed import readings


class TimeSeries(NamedTuple):
    times: Floats
    values: Floats

    def between(self, start: float, end: float) -> "TimeSeries":
        first = np.searchsorted(self.times, start)
        rows = slice(first, np.searchsorted(self.times, end, "right"))
        return TimeSeries(self.times[rows], self.values[rows])

    def at(self, times: Floats | float) -> Floats:
        """The newest value as of each time, and NaN before the first."""
        if not len(self.times):
            return np.full(np.shape(times), nan)
        newest = np.searchsorted(self.times, times, "right") - 1
        return np.where(newest < 0, nan, self.values[newest])


class PublishedAlarm(NamedTuple):
    published: float
    alarm: Alarm


@dataclass(frozen=True)
class Trace:
    """One run of the engine. The bands are origins by horizon steps."""

    readings: Mapping[str, TimeSeries]
    """By sensor: those that the engine took for measurements."""
    published: Floats
    """When each forecast with status `ok` was published."""
    origins: Floats
    fallbacks: Floats
    """1 for a forecast that came from a fallback."""
    lower: Floats
    mean: Floats
    upper: Floats
    probabilities: Floats
    """Origins by limits."""
    changes: Mapping[str, list[PublishedAlarm]]
    """By limit of the target."""


class Driver:
    """An engine, with the ticks that the service would give it.

    Forecasts from before `keep_from` are left out of the trace, since a warm-up may be long.
    """

    def __init__(self, setup: BacktestSetup, keep_from: float = -inf) -> None:
        self.engine = Engine(setup.face, setup.models)
        self.channel = self.engine.forecasts[setup.name]
        self.keep_from = keep_from
        self.coverage = nan
        """The share of truths that the bands should hold."""
        self.changes: dict[str, list[PublishedAlarm]] = {
            limit.name: [] for limit in self.channel.limits
        }
        self._target = self.channel.sources[0].sensor
        self._readings = {name: array("d") for name in self.engine.sensors}
        self.engine.observer = self._note
        self._forecasts = array("d")

    def play(self, event: Event) -> list[tuple[float, Published]]:
        """The messages up to and including this event's, each with the time that it refers to."""
        out: list[tuple[float, Published]] = []
        for each in with_ticks(self.engine, event):
            for message in self.engine.handle(each):
                self._record(each.now, message, out)
        return out

    def trace(self) -> Trace:
        horizon = self.channel.plan.task.horizon
        table = np.array(self._forecasts).reshape(-1, 3 + 3 * horizon + len(self.changes))
        about, lower, mean, upper, probabilities = np.hsplit(table, 3 + horizon * np.arange(4))
        published, origins, fallbacks = about.T
        taken = {
            name: TimeSeries(np.array(pairs[::2]), np.array(pairs[1::2]))
            for name, pairs in self._readings.items()
        }
        return Trace(
            taken, published, origins, fallbacks, lower, mean, upper, probabilities, self.changes
        )

    def _note(self, sensor: Sensor, reading: Reading, checked: CheckedReading | None) -> None:
        """Keep the measurements, in order of time. Only a derived one can be dated back."""
        if not (checked and checked.valid) or reading.calibrating:
            return
        if not sensor.last or checked.time >= sensor.last.time:
            self._readings[sensor.name].fromlist([checked.time, reading.value])

    def _record(self, now: float, message: Message, out: list[tuple[float, Published]]) -> None:
        if isinstance(message, Notice):
            if message.error:
                raise message.error
        elif isinstance(message, Forecast) and message.status == "ok" and message.origin:
            if message.origin >= self.keep_from:
                self._keep(now, message.origin, message)
            out.append((message.origin, message))
        else:
            if isinstance(message, Alarm) and message.sensor == self._target:
                self.changes[message.limit].append(PublishedAlarm(now, message))
            out.append((now, message))

    def _keep(self, now: float, origin: float, forecast: Forecast) -> None:
        fallbacks = forecast.model != self.channel.forecaster.model_id
        bands = *forecast.lower, *forecast.mean, *forecast.upper
        chances = [chance.probability for chance in forecast.limits]
        self._forecasts.fromlist([now, origin, fallbacks, *bands, *chances])
        self.coverage = forecast.coverage or nan


def with_ticks(engine: Engine, event: Event) -> Iterator[Event]:
    """The ticks that fall due before an event, then the event. Handle each before the next."""
    while -inf < engine.due < event.now:
        yield Tick(engine.due, engine.due)
    yield event


def whole_run(
    setup: BacktestSetup, history: History, extra_seconds: float = 0.0
) -> Iterator[Event]:
    """The agent's start, every reading, and a last tick `extra_seconds` after the grace time."""
    times = history.require_times()
    total = sum(int(np.isfinite(history.recorded(c)).sum()) for c in setup.columns.values())
    yield Started(times[0].item(), times[0].item())
    yield from tqdm(events_of(setup, history), "backtest", total, False, unit="", disable=None)
    end = times[-1].item() + extra_seconds + MAX_GRACE_SECONDS
    yield Tick(end, end)


def events_of(setup: BacktestSetup, history: History) -> Iterator[Reading | Rejection]:
    """Each reading arrives at its own time."""
    times = history.require_times()
    sensors: dict[str, list[str]] = {}
    for sensor, column in setup.columns.items():
        sensors.setdefault(column, []).append(sensor)
    columns = [column for column in history.columns if column in sensors]
    faults = {name: fault_values(name, setup.face.sensors[name]) for name in setup.columns}
    recorded = replace(history, columns={column: history.recorded(column) for column in columns})
    excluded = {
        (time, columns.index(column))
        for column, aside in history.set_aside.items()
        if column in sensors
        for time in times[~np.isnan(aside)].tolist()
    }
    for time, index, value in readings(recorded, columns):
        for sensor in sensors[columns[index]]:
            if value in faults[sensor]:
                yield Rejection(time, time, sensor, Reason.FAULT_CODE.value, fault=True)
            else:
                yield Reading(time, time, sensor, value, time, False, (time, index) in excluded)


def fault_values(name: str, config: SensorConfig) -> set[float]:
    """A config gives them as the device sends them, and a history is in engineering units."""
    return set(map(Converter(name, config).convert, config.fault_values))
