"""A simulated rise: which sensors it moves, how far, and the readings that they then give."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from firedamp.config.derived import ROLES
from firedamp.stream.formula import derive
from firedamp.units import Floats
from firedamp_trainer.backtesting.driver import Driver, Rows
from firedamp_trainer.backtesting.trace import TimeSeries

SHAPES: dict[str, Callable[[Floats], Floats]] = {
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
        self, real: Driver, readings: Mapping[str, TimeSeries], scored: TimeSeries
    ) -> None:
        self._real, self._setup, self._readings = real, real.setup, readings
        self._raised = real.setup.target
        """The measured sensor that is raised in order to raise the target."""
        while config := real.setup.wiring.derived.get(self._raised):
            role = ROLES[config.kind][0][0] if config.kind else next(iter(config.inputs))
            self._raised = config.inputs[role]
        self._related = dict(self._related_inputs(scored))
        self.resolutions = {
            name: resolution_of(readings[name].values) for name in (self._raised, *self._related)
        }

    def heights(self, threshold: float, end: float, together: bool) -> dict[str, float]:
        """What to add to each sensor, for the target to read the threshold at that time."""
        values = {name: float(each.at(end)) for name, each in self._readings.items()}
        now = self._value_of(self._setup.target, values)
        # Each formula is linear in its first input, so one more point gives its slope.
        values[self._raised] += 1
        rise, slope = threshold - now, self._value_of(self._setup.target, values) - now
        height = rise / (slope or np.nan)
        if resolution := self.resolutions[self._raised]:
            height = np.sign(height) * np.ceil(abs(height) / resolution - 1e-6) * resolution
        related = {sensor: rise * gain for sensor, gain in self._related.items() if together}
        return related | {self._raised: height}

    def rows(
        self, onset: float, seconds: float, end: float, shape: str, heights: Mapping[str, float]
    ) -> Rows:
        """Those after `onset` and until `end`, with a rise that has its heights after `seconds`.

        An on-change sensor gets a reading in every slot, since the rise changes its value.
        """
        real = self._real.rows(onset, end)
        slots = np.arange(onset, end, self._setup.plan.task.step_seconds)[1:]
        places = real.times.searchsorted(added := np.setdiff1d(slots, real.times))
        blanks: list[ArrayLike] = [added, np.nan, False, False]
        rows = Rows(*(np.insert(part, places, blanks[n], -1) for n, part in enumerate(real)))
        for sensor, height in heights.items():
            place, config = self._real.names.index(sensor), self._setup.face.sensors[sensor]
            values = rows.values[place]
            rise = height * SHAPES[shape]((rows.times - onset) / seconds)
            silent = config.on_change & np.isin(rows.times, slots) & np.isnan(values)
            values[silent] = self._readings[sensor].at(rows.times[silent])
            if resolution := self.resolutions[sensor]:
                rise = np.rint(rise / resolution) * resolution
            raised = (values + rise).round(9)
            span = config.range or (-np.inf, np.inf)
            values[:] = np.where(values.clip(*span) == values, raised.clip(*span), raised)
        return rows

    def _value_of(self, sensor: str, measured: Mapping[str, float]) -> float:
        if not (config := self._setup.wiring.derived.get(sensor)):
            return measured[sensor]
        return derive(config, {r: self._value_of(s, measured) for r, s in config.inputs.items()})

    def _related_inputs(self, scored: TimeSeries) -> Iterator[tuple[str, float]]:
        """Each with how far it moves for one unit of the target, by least squares."""
        others = self._setup.columns.keys() - self._setup.parts_of(self._setup.target)
        for source in self._setup.plan.sources:
            if (sensor := source.sensor or "") in others:
                theirs = self._readings[sensor].at(scored.times)
                pairs = np.array([scored.values, theirs]).compress(~np.isnan(theirs), 1)
                varied = pairs.size and np.ptp(pairs, axis=1).all()
                if varied and abs(np.corrcoef(pairs)[0, 1]) >= RELATED:
                    yield sensor, np.polyfit(pairs[0], pairs[1], 1)[0]
