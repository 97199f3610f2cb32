"""A simulated rise: which sensors it moves, how far, and the readings that they then give."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from heapq import merge
from math import isfinite

import numpy as np

from firedamp.config.derived import ROLES
from firedamp.events import Reading, Rejection
from firedamp.stream.formula import derive
from firedamp.units import Floats
from firedamp_trainer.backtesting.driver import Driver, TimeSeries, Trace, events_of
from firedamp_trainer.backtesting.setups import BacktestSetup
from firedamp_trainer.history import History

SHAPES: dict[str, Callable[[float], float]] = {
    "steady": lambda x: x,
    "slowing": lambda x: 2 * (1 - 0.5**x),
    "quickening": lambda x: x**2,
}
"""The share of the way to the limit, by the share of the rise's time."""
RELATED = 0.7
"""An input moves with the target if Pearson's r between them is at least this far from zero."""


def resolution_of(values: Floats) -> float:
    """The step in which a sensor reads: its smallest change, ignoring a few outliers.

    >>> resolution_of(np.array([0.3, 0.4, 0.4, 0.7, 0.5])), resolution_of(np.array([0.3, 0.3]))
    (0.1, 0.0)
    """
    moves = np.abs(np.diff(values))
    moves = moves[moves > 1e-9 * np.abs(values[1:])]
    return float(f"{np.quantile(moves, 0.02, method='lower'):.6g}") if len(moves) else 0.0


class Rises:
    """For a backtest that `real` has run. `scored` holds the target's held-out readings."""

    def __init__(
        self, setup: BacktestSetup, history: History, real: Driver, trace: Trace, scored: TimeSeries
    ) -> None:
        self._setup, self._history, self._trace, self._scored = setup, history, trace, scored
        self._engine, self._channel = real.engine, real.channel
        self._target = str(real.channel.sources[0].sensor)
        self._raised_sensor = self._raised_for(self._target)
        self._related = dict(self._related_inputs())
        self.resolutions = {
            sensor: resolution_of(trace.readings[sensor].values) for sensor in setup.columns
        }

    def heights(self, threshold: float, end: float, together: bool) -> dict[str, float]:
        """What to add to each sensor, for the target to read the threshold at that time."""
        values = {name: float(each.at(end)) for name, each in self._trace.readings.items()}
        now = self._value_of(self._target, values)
        # Each formula is linear in its first input, so one more point gives its slope.
        slope = (
            self._value_of(
                self._target, values | {self._raised_sensor: values[self._raised_sensor] + 1}
            )
            - now
        )
        rise = threshold - now
        height = rise / slope if slope else np.nan
        if resolution := self.resolutions[self._raised_sensor]:
            height = np.sign(height) * np.ceil(abs(height) / resolution - 1e-6) * resolution
        related = {sensor: rise * gain for sensor, gain in self._related.items() if together}
        return related | {self._raised_sensor: float(height)}

    def events(
        self, onset: float, seconds: float, end: float, shape: str, heights: Mapping[str, float]
    ) -> Iterator[Reading | Rejection]:
        """Those after `onset` and until `end`, with a rise that has its heights after `seconds`.

        An on-change sensor gets a reading in every slot, since the rise changes its value.
        """
        rows = slice(*np.searchsorted(self._history.require_times(), [onset, end], "right"))
        times = np.arange(onset, end, self._channel.plan.task.step_seconds)[1:]
        added = []
        for sensor in heights:
            if self._setup.face.sensors[sensor].on_change:
                real = self._trace.readings[sensor]
                silent = times[~np.isin(times, real.between(onset, end).times)]
                held = zip(silent.tolist(), real.at(silent).tolist(), strict=True)
                added.append(
                    [Reading(t, t, sensor, value, t) for t, value in held if isfinite(value)]
                )
        real_events = events_of(self._setup, self._history.rows(rows))
        for event in merge(real_events, *added, key=lambda event: event.now):
            if isinstance(event, Reading) and event.sensor in heights:
                share = SHAPES[shape]((event.now - onset) / seconds)
                yield self._raised(event, share * heights[event.sensor])
            else:
                yield event

    def _raised(self, reading: Reading, added: float) -> Reading:
        if resolution := self.resolutions[reading.sensor]:
            added = round(added / resolution) * resolution
        value = float(f"{reading.value + added:.12g}")
        span = self._setup.face.sensors[reading.sensor].range
        if span and span[0] <= reading.value <= span[1]:
            value = min(max(value, span[0]), span[1])
        return replace(reading, value=value)

    def _raised_for(self, sensor: str) -> str:
        """The measured sensor that is raised in order to raise this one."""
        if derivation := self._engine.derivations.get(sensor):
            config = derivation.config
            role = ROLES[config.kind][0][0] if config.kind else next(iter(config.inputs))
            return self._raised_for(config.inputs[role])
        return sensor

    def _value_of(self, sensor: str, measured: Mapping[str, float]) -> float:
        if not (derivation := self._engine.derivations.get(sensor)):
            return measured[sensor]
        config = derivation.config
        return derive(config, {r: self._value_of(s, measured) for r, s in config.inputs.items()})

    def _related_inputs(self) -> Iterator[tuple[str, float]]:
        """Each with how far it moves for one unit of the target, by least squares."""
        parts = self._setup.parts_of(self._target)
        for sensor in (source.sensor for source in self._channel.sources[1:]):
            if sensor and sensor in self._setup.columns and sensor not in parts:
                theirs = self._trace.readings[sensor].at(self._scored.times)
                pairs = np.array([self._scored.values, theirs])[:, ~np.isnan(theirs)]
                if pairs.size and np.ptp(pairs, axis=1).all():
                    (variance, covariance), (_, their_variance) = np.cov(pairs)
                    if covariance**2 >= RELATED**2 * variance * their_variance:
                        yield sensor, float(covariance / variance)
