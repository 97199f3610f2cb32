"""A backtest's forecasts against what followed, beside persistence and a running mean."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from firedamp.models.manifest import Model
from firedamp.units import Floats, Mask
from firedamp_trainer.backtesting.baselines import EARLIER_SECONDS
from firedamp_trainer.backtesting.forecasts import ForecastRecord, backtest
from firedamp_trainer.backtesting.scores import Errors
from firedamp_trainer.backtesting.setups import setup_for_model
from firedamp_trainer.backtesting.trace import TimeSeries
from firedamp_trainer.backtesting.warnings import WarningTable, warning_tables
from firedamp_trainer.history import History
from firedamp_trainer.history.feed import slot_means

MEAN_SLOTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
"""The running means that a forecast must beat. That of one slot is persistence."""
MOST_WARM_UP_SLOTS = 10_000
STRETCHES = 20
T_95 = 1.729
"""Student's t, one-sided, for that many stretches."""


class SlotMeans:
    """The mean of the readings in each slot. Never an imputed value.

    >>> truths = SlotMeans(np.array([8.0, 10.0, 30.0]), np.array([0.3, 0.5, 0.6]), 10, 0)
    >>> truths.at(np.array([10.0, 20.0, 30.0]))
    array([0.4, nan, 0.6])
    """

    def __init__(self, times: Floats, values: Floats, step: float, hold_seconds: float) -> None:
        self._readings, self._step = TimeSeries(times, values), step
        self._hold_seconds = hold_seconds
        self.ends, self.means = slot_means(times, values, step)

    def at(self, ends: Floats, hold_seconds: float | None = None) -> Floats:
        """NaN for a slot with no reading, unless an earlier one still holds at its end."""
        if not len(self.ends):
            return np.full(ends.shape, np.nan)
        ends, times = np.rint(ends / self._step) * self._step, self._readings.times
        age = ends - TimeSeries(times, times).at(ends)
        if hold_seconds is None:  # after the last reading, nothing shows that the value held
            holds = (age <= self._hold_seconds) & (ends <= self.ends[-1])
        else:
            holds = age <= hold_seconds
        held = np.where(holds, self._readings.at(ends), np.nan)
        slot = np.searchsorted(self.ends, ends, "right") - 1
        return np.where(self.ends[slot] == ends, self.means[slot], held)


class Accuracy:
    """Every figure is over the same pairs of origin and horizon step: those with a truth."""

    def __init__(self, record: ForecastRecord, false_a_week: float | None = None) -> None:
        self.record, self._false_a_week, step = record, false_a_week, record.task.step_seconds
        self.truths = SlotMeans(record.times, record.values, step, record.hold_seconds)
        self.ahead_seconds: Floats = step * np.arange(1.0, record.task.horizon + 1)
        self.last = self.truths.at(record.origins, hold_seconds=np.inf)
        self.truth = self.truths.at(record.origins[:, None] + self.ahead_seconds)
        self.truth[np.isnan(self.last)] = np.nan
        self.known: Mask = ~np.isnan(self.truth)
        self.scored = int(self.known.any(axis=1).sum())

    @cached_property
    def warnings(self) -> list[WarningTable]:
        return warning_tables(self.record, self._false_a_week)

    @cached_property
    def errors(self) -> Errors:
        return Errors.of(self.record.model_id, self.truth, self.record.mean)

    @cached_property
    def persistence(self) -> Errors:
        return Errors.of("persistence", self.truth, self.last[:, None])

    @property
    def coverage(self) -> float:
        covered = (self.record.lower <= self.truth) & (self.truth <= self.record.upper)
        return float(covered[self.known].mean())

    @cached_property
    def baseline(self) -> tuple[float, int, Floats]:
        """The RMSE, length and squared errors of the running mean that is best with hindsight."""
        sums = np.append(0, np.cumsum(self.truths.means))
        seen = np.searchsorted(self.truths.ends, self.record.origins + 1e-3)

        def scored(slots: int) -> tuple[float, int, Floats]:
            count = np.clip(seen, 1, slots)
            means = self.last if slots == 1 else (sums[seen] - sums[seen - count]) / count
            squares = (means[:, None] - self.truth)[self.known] ** 2
            return float(squares.mean() ** 0.5), slots, squares

        return min(map(scored, MEAN_SLOTS))

    @property
    def answered(self) -> float:
        """The share of the slots with a reading that brought a forecast."""
        ends = self.truths.ends[self.truths.ends >= self.record.start]
        return float(np.isin(ends, self.record.origins).mean()) if len(ends) else 0.0

    @property
    def time_with_forecast(self) -> float:
        """The share of all slots, outages included, that brought a forecast."""
        if not len(self.record.origins):
            return 0.0
        span = max(self.truths.ends[-1], self.record.origins[-1]) - self.record.start
        return float(len(self.record.origins) / (span // self.record.task.step_seconds + 1))

    def figures(self) -> dict[str, float | None]:
        figures: dict[str, float | None] = {
            "forecasts": len(self.record.origins),
            "scored": self.scored,
            "answered": self.answered,
            "time_with_forecast": self.time_with_forecast,
        }
        if self.scored:
            figures |= self.errors.beside(self.persistence)
            figures |= {"coverage": self.coverage, "baseline_rmse": self.baseline[0]}
        return figures

    def gains_steadily(self) -> bool:
        """Whether a one-sided t-test at 95% finds less squared error than the baseline has.

        Neighbouring errors are correlated, so the test is on the means of long stretches.
        """
        gains = self.baseline[2] - (self.record.mean - self.truth)[self.known] ** 2
        means = np.array([part.mean() for part in np.array_split(gains, STRETCHES)])
        return bool(means.mean() > T_95 * means.std(ddof=1) / np.sqrt(STRETCHES))


def score_held_out(
    model: Model, history: History, start: float, limit: float | None = None
) -> Accuracy:
    """With a limit, earlier rows give the engine and the simple rules a record to go by."""
    setup = setup_for_model(model, history, {} if limit is None else {"limits": {"alarm": limit}})
    record = backtest(setup, with_lead_in(history, start, model, warm=setup.has_limits), start)
    return Accuracy(replace(record, scored_share=len(history.since(start)) / len(history)))


def with_lead_in(
    history: History, start: float, *models: Model | None, warm: bool = False
) -> History:
    """The agent starts early enough to have a window at `start`, or if `warm`, a record too."""
    specs, times = [model.spec for model in models if model], history.require_times()
    lead_in = max((spec.window + spec.max_gap) * (spec.step_seconds or 0.0) for spec in specs)
    if warm:
        lead_in += min(EARLIER_SECONDS, MOST_WARM_UP_SLOTS * (specs[0].step_seconds or 0.0))
    return history.since(times[max(int(np.searchsorted(times, start)) - 1, 0)] - lead_in)
