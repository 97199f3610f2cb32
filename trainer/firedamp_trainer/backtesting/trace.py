"""What one forecast and its target's limits published, in one run of the engine."""

from array import array
from math import inf, nan
from typing import NamedTuple

import numpy as np

from firedamp.events import Event
from firedamp.messages import Alarm, Forecast, Notice, Published
from firedamp.units import Floats
from firedamp_trainer.backtesting.driver import Driver
from firedamp_trainer.backtesting.setups import BacktestSetup
from firedamp_trainer.history import History


class TimeSeries(NamedTuple):
    times: Floats
    values: Floats

    def between(self, start: float, end: float) -> "TimeSeries":
        rows = slice(self.times.searchsorted(start), self.times.searchsorted(end, "right"))
        return TimeSeries(self.times[rows], self.values[rows])

    def at(self, times: Floats | float) -> Floats:
        """The newest value as of each time, and NaN before the first."""
        return np.append(nan, self.values)[self.times.searchsorted(times, "right")]


class PublishedAlarm(NamedTuple):
    published: float
    alarm: Alarm


class Trace(NamedTuple):
    """One run of the engine. The bands are origins by horizon steps."""

    readings: dict[str, TimeSeries]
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

    def chances(self, limit: int) -> TimeSeries:
        """Of reaching the limit with this number, by when each forecast was published."""
        return TimeSeries(self.published, self.probabilities[:, limit])


class Recorder(Driver):
    def __init__(self, setup: BacktestSetup, history: History) -> None:
        super().__init__(setup, history)
        self.channel, self._forecasts = self.engine.forecasts[setup.name], array("d")
        self.changes = {limit.name: list[PublishedAlarm]() for limit in self.channel.limits}
        """By limit of the target."""

    def play(self, event: Event, since: float = inf) -> list[Published]:
        """Returns the event's messages that refer to a time from `since` on."""
        out = []
        for message in self.engine.handle(event):
            dated = event.now
            if isinstance(message, Notice):
                if message.error:
                    raise message.error
                continue
            if isinstance(message, Alarm) and message.sensor == self.setup.target:
                self.changes[message.limit].append(PublishedAlarm(dated, message))
            if isinstance(message, Forecast) and message.status == "ok":
                dated = message.origin or dated
                fallback = message.model != self.channel.forecaster.model_id
                bands = *message.lower, *message.mean, *message.upper
                chances = [chance.probability for chance in message.limits]
                self._forecasts.fromlist([event.now, dated, fallback, *bands, *chances])
            out += [message] * (dated >= since)
        return out

    def trace(self) -> Trace:
        """It shares its memory with the records, so nothing can be played after it."""
        horizon = self.channel.plan.task.horizon
        table = np.asarray(self._forecasts).reshape(-1, 3 + 3 * horizon + len(self.changes))
        about, *figures = np.hsplit(table, 3 + horizon * np.arange(4))
        readings = {name: TimeSeries(*map(np.asarray, each)) for name, each in self.taken.items()}
        return Trace(readings, *about.T, *figures)
