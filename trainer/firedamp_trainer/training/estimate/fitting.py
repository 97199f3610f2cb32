"""All that is learned from rows: screening, scaling, the learner's choice, weights and intervals.

It all happens in one class, so that a score can hold rows out of every part of it.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from firedamp.errors import UserError
from firedamp.forecast.estimator import Estimator
from firedamp.models.manifest import EstimateCalibration, MinMaxScaler, Model, Spec
from firedamp.scaling.levels import Levels
from firedamp.units import Floats
from firedamp_trainer.history import History
from firedamp_trainer.learners.catalogue import AUTO_ESTIMATE, ESTIMATORS, VARIANTS
from firedamp_trainer.learners.estimators.regression import Regression, Regressor
from firedamp_trainer.learners.hyperparameters import GeneticStart
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.calibration import conformal_factor
from firedamp_trainer.training.estimate.rows import Fold, folds, matrix
from firedamp_trainer.training.screening import correlations

INNER_FOLDS = 5
SPAN = (-1.0, 1.0)
"""Unless the recipe names one. Around zero suits tanh, and makes no difference to a kernel."""
CLEARLY_BETTER = 0.98
"""`auto` takes a less simple learner only if its error is below this share of the simpler's."""
MIN_VARIANCE = 1e-10


class Diverged(UserError):
    """No candidate gave finite answers."""


class FittedEstimator(NamedTuple):
    spec: Spec
    learner: Regressor
    regression: Regression

    def estimate(self, table: History) -> Floats:
        """Each row's value, lower and upper bound, by the agent's own code."""
        model = Model("", self.spec, lambda row: self.regression(row[None])[0])
        estimator, rows = Estimator(model), matrix(table, self.spec.inputs)
        return np.array([estimator.figures(row) for row in rows.tolist()])


class CrossValidation(NamedTuple):
    """How a learner did on rows that it had not learned from, in scaled units."""

    name: str
    learner: Regressor
    misses: Floats
    variances: Floats
    """The part of each variance that is due to the weights."""
    rmse: float
    """In the target's unit. Infinite if it diverged."""


class ScaledTable:
    """One table, screened and scaled for one recipe."""

    def __init__(self, table: History, recipe: Recipe) -> None:
        self._table, self._recipe, self._target = table, recipe, recipe.target
        screening = correlations(table, recipe.target, recipe.inputs, recipe.screen)
        dropped = {each.column for each in screening if not each.kept}
        self._inputs = tuple(name for name in recipe.inputs if name not in dropped)
        columns = [*self._inputs, recipe.target]
        span = recipe.scale_to or SPAN
        self._levels = Levels.fit(matrix(table, columns), columns, span, recipe.log)
        scaled = self._levels.scale(matrix(table, columns))
        self.x, self.y = scaled[:, :-1], scaled[:, -1]
        self._diagonal = (span[1] - span[0]) * len(self._inputs) ** 0.5

    def choose(self, name: str) -> CrossValidation:
        """The best of a learner's candidates by cross-validation, or for `auto`, of three's."""
        cuts = folds(self._table, INNER_FOLDS, self._recipe.seed)
        best = None
        for each in map(self._recipe.method, AUTO_ESTIMATE) if name == "auto" else (name,):
            learners = self._candidates(each)
            results = (self._cross_validate(each, learner, cuts) for learner in learners)
            winner = min(results, key=lambda result: result.rmse)
            if best is None or winner.rmse < CLEARLY_BETTER * best.rmse:
                best = winner
        if best is None or best.rmse == inf:
            raise Diverged(f"{name} diverged; try a lower learning_rate")
        return best

    def fit(self, name: str, calibrated: bool = True) -> FittedEstimator:
        """Uncalibrated, the intervals mean nothing, but a lone candidate is not cross-validated."""
        recipe = self._recipe
        lone = [] if name == "auto" else self._candidates(name)
        if calibrated or len(lone) != 1:
            chosen = self.choose(name)
        else:
            chosen = CrossValidation(name, lone[0], np.ones(2), np.zeros(2), inf)
        regression = chosen.learner.fit(self.x, self.y, recipe.seed)
        if not np.isfinite(regression(self.x)).all():
            raise Diverged(f"{name} diverged; try a lower learning_rate")
        # On a few dozen rows, a learner's own estimate of the noise is far too low.
        noise = max(float(np.mean(chosen.misses**2)), MIN_VARIANCE)
        factor = conformal_factor(
            chosen.misses / np.sqrt(noise + chosen.variances), recipe.coverage
        )
        levels = self._levels
        ranges = zip(levels.columns, levels.low, levels.high, strict=True)
        spec = Spec(
            job="estimate",
            learner=chosen.name,
            target=self._target,
            inputs=self._inputs,
            scaler=MinMaxScaler.of(levels),
            calibration=EstimateCalibration(coverage=recipe.coverage, factor=factor),
            ranges={column: (low, high) for column, low, high in ranges},
        )
        return FittedEstimator(spec, chosen.learner, replace(regression, noise=noise))

    def _candidates(self, name: str) -> Sequence[Regressor]:
        recipe, kind = self._recipe, VARIANTS.get(name, name)
        estimator = ESTIMATORS[kind]
        given: dict[str, Any] = dict(recipe.hyperparameters(kind).given())
        if recipe.model not in (kind, "auto") and kind not in recipe.presets:
            given.pop("kernel_width", None)  # one kernel's best width would be unfair to its rival
        if name == "ga-bp":
            given["genetic_start"] = recipe.genetic_start or GeneticStart()
        taken = {key: value for key, value in given.items() if key in estimator.takes()}
        return estimator.candidates(taken, self._diagonal)

    def _cross_validate(self, name: str, learner: Regressor, cuts: list[Fold]) -> CrossValidation:
        answers = []
        with np.errstate(all="ignore"):
            for learn, test in cuts:
                regression = learner.fit(self.x[learn], self.y[learn], self._recipe.seed)
                answers.append(replace(regression, noise=0.0)(self.x[test]))
            means, variances = np.concatenate(answers).T
            tested = np.concatenate([test for _, test in cuts])
            values = self._levels.select([self._target]).unscale(means[:, None])[:, 0]
            rmse = float(np.sqrt(np.mean((values - self._table.column(self._target)[tested]) ** 2)))
        return CrossValidation(
            name, learner, means - self.y[tested], variances, rmse if rmse < inf else inf
        )
