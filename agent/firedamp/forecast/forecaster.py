"""Windows in, forecasts out. Each is scored and learned from once its true values are known.

The corrector holds the model or, where there is none, persistence, which makes the online learner.
Once a model does worse than persistence, an online learner starts beside it as a fallback. If the
model stays worse, the fallback's forecasts are published until the model recovers. Whichever is
published passes through the surge guard last.
"""

from itertools import compress
from math import floor, inf, isfinite, isnan, log10

import numpy as np

from firedamp.forecast.bands import Bands
from firedamp.forecast.base import BasePredictor, OnChanges, Persistence
from firedamp.forecast.bounds import Bounds
from firedamp.forecast.corrector import CORRECTING, FROM_SCRATCH, Corrector
from firedamp.forecast.inflated_spreads import inflated_columns
from firedamp.forecast.on_levels import OnLevels
from firedamp.forecast.records import (
    Figures,
    FirstPassage,
    Prediction,
    RecentAccuracy,
    Task,
    Threshold,
)
from firedamp.forecast.scorecard import Scorecard
from firedamp.forecast.surge import SurgeGuard
from firedamp.models.manifest import ChangesScaler, ForecastCalibration, Model
from firedamp.scaling.resolution import Resolution
from firedamp.scaling.scaler import LONGEST_TIMED_STEP_SECONDS, WINDOW, Scaled, Scaler
from firedamp.scaling.spread import Spread
from firedamp.state import State, Stateful, stored
from firedamp.stream.grid import Window

ONLINE, FALLBACK = "online", "online-fallback"
_SIDES = np.array([[-1.0, 0.0], [0.0, 0.0], [0.0, 1.0]])


class Forecaster(Stateful):
    STATE = stored(
        _scaler="_scaler",
        _resolution="_resolution",
        _expert="_corrector",
        _scorecard="_scorecard",
        _guard="_guard",
        _unchecked="_unchecked",
    )

    def __init__(self, task: Task, model: Model | None) -> None:
        self._task, self._model, self.model_id = task, model, model.id if model else ONLINE
        self._scaler = _scaler_for(task, model)
        self.length = max(self._scaler.length, model.spec.window if model else 0)
        """Slots that it needs in a window."""
        self._bounds = Bounds(task, model.spec.ranges.get(model.spec.target) if model else None)
        self._levels = [each.at for each in task.thresholds]
        self._unchecked = False
        """The state comes from release 0.1.0, whose spreads fault codes may have inflated."""
        self._start_learning()

    @property
    def score(self) -> RecentAccuracy | None:
        return self._scorecard.score

    @property
    def spreads(self) -> list[Spread]:
        """How far each column usually moves within a horizon."""
        return self._scaler.spreads

    def observe(self, window: Window) -> None:
        """Take in a closed slot, whether or not it is to be forecast from."""
        settled = self._scaler.learn(window.settled)
        if self._unchecked and not np.isnan(window.values[:, 0]).any():
            self._unchecked = False
            for column in inflated_columns(self._scaler, window, self._task, self._resolution):
                self._scaler.forget(column)
        if self._scaler.target_forgotten:
            self._start_learning()
        self._resolution.add(settled)
        self._guard.observe(window, settled.truth)
        scorecard = self._scorecard
        if self._fallback and (residuals := self._fallback.settle(settled)):
            scorecard.add_published(residuals)
        if residuals := self._corrector.settle(settled):
            scorecard.add(residuals)
            self._follow_scorecard()

    def forecast(self, window: Window) -> Figures | None:
        """None while it is warming up."""
        scaled, fallback = self._scaler.scale(window), self._fallback
        guard = self._guarded if self._scorecard.fallen_back else None
        if fallback and (substitute := fallback.predict(window, scaled, guard)) and guard:
            self._corrector.predict(window, scaled, guard=None)
            return self._figures(window, scaled, substitute, fallback.bands, FALLBACK)
        prediction = self._corrector.predict(window, scaled, self._guarded)
        return prediction and self._figures(
            window, scaled, prediction, self._corrector.bands, self.model_id
        )

    def restart(self) -> None:
        """The clock went back: pending forecasts are dropped, and what was learned is kept."""
        for corrector in filter(None, (self._corrector, self._fallback)):
            corrector.pending.clear()

    def dump(self) -> State:
        return super().dump() | {"stand_in": self._fallback and self._fallback.dump()}

    def restore(self, state: State) -> None:
        super().restore({"_unchecked": True} | state)
        self._follow_scorecard()
        if self._fallback:
            self._fallback.restore(state["stand_in"])

    def take_over(self, state: State) -> None:
        """From another model of the same sensor at the same step, so that no rise is forgotten."""
        super().restore({name: state[name] for name in ("_resolution", "_guard") if name in state})

    def _start_learning(self) -> None:
        task, model = self._task, self._model
        if model:
            assert isinstance(model.spec.calibration, ForecastCalibration)
            self._corrector = Corrector(_base_for(model), task, CORRECTING, model.spec.calibration)
        else:
            self._corrector = self._online_learner(len(task.columns))
        self._fallback: Corrector | None = None
        self._scorecard = Scorecard(self._corrector.pending.overlap, can_fall_back=bool(model))
        self._resolution, self._guard = Resolution(), SurgeGuard(task.horizon, task.thresholds)

    def _guarded(self, prediction: Prediction) -> Prediction:
        return self._guard.follow(prediction, self.spreads[0].value, self._resolution.best_guess)

    def _follow_scorecard(self) -> None:
        if not self._scorecard.needs_fallback:
            self._fallback = None
        elif not self._fallback:
            # It reads the target alone, since another input may be what misled the model.
            self._fallback = self._online_learner(columns=1)

    def _online_learner(self, columns: int) -> Corrector:
        base = Persistence(self._task.horizon, np.flatnonzero(self._scaler.owners < columns))
        return Corrector(base, self._task, FROM_SCRATCH, ForecastCalibration())

    def _figures(
        self, window: Window, scaled: Scaled | None, prediction: Prediction, bands: Bands, name: str
    ) -> Figures:
        spread, band = prediction.spread, _SIDES.dot(prediction.widths)
        band += prediction.mean
        # As `round` does it, at a third of the cost.
        shift = 1e5 if spread >= 1e-3 else 10.0 ** min(2 - floor(log10(spread)), 9)
        band *= shift
        np.rint(band, band)
        band /= shift
        lower, middle, upper = band.tolist()
        if not isfinite(sum(lower) + sum(upper)):
            raise ArithmeticError("the forecast is not finite")
        levels, low, high = self._levels, -inf, inf
        if not self._bounds.allow(min(lower + levels), max(upper + levels)):
            low, high = self._bounds.limits(window.values, spread)
            lower, middle, upper = np.minimum(np.maximum(band, low), high).tolist()

        passages = [
            self._passage(scaled, prediction, bands, each)
            if (each.at >= low if each.low else each.at <= high)
            else FirstPassage(0.0)
            for each in self._task.thresholds
        ]
        missing = list(compress(self._task.columns, map(isnan, window.newest)))
        return Figures(middle, lower, upper, passages, name, missing)

    def _passage(
        self, scaled: Scaled | None, prediction: Prediction, bands: Bands, threshold: Threshold
    ) -> FirstPassage:
        level, low = threshold.at, threshold.low
        if scaled:  # the papers' networks may run without the target
            level = self._resolution.shown_from(scaled.last, level, low)
        probability, step = bands.passage(prediction, level, low)
        return FirstPassage(round(probability * 1e5) / 1e5, step)


def _base_for(model: Model) -> BasePredictor:
    if isinstance(scaler := model.spec.scaler, ChangesScaler):
        return OnChanges(model, scaler)
    return OnLevels(model, scaler)


def _scaler_for(task: Task, model: Model | None) -> Scaler:
    shape = (len(task.columns), task.step_seconds, task.horizon)
    if not model or not isinstance(model.spec.scaler, ChangesScaler):
        # The online learner finds the daily rhythm's phase itself, so any zone will do.
        return Scaler(
            *shape, WINDOW, "UTC" if task.step_seconds < LONGEST_TIMED_STEP_SECONDS else None
        )
    scaler = Scaler(*shape, model.spec.window, model.spec.timezone)
    scaler.start_from({"spreads": model.spec.scaler.spreads})
    return scaler
