"""`train --job estimate`: score the method on held-out rows, and then fit it to all of them."""

import sys
from dataclasses import asdict, replace
from math import nan

from threadpoolctl import threadpool_limits

from firedamp.models.manifest import Spec
from firedamp_trainer.backtesting.estimates import interpolated_for, remembered
from firedamp_trainer.history import History
from firedamp_trainer.history.derived import formulas_for
from firedamp_trainer.learners.catalogue import ESTIMATORS
from firedamp_trainer.learners.hyperparameters import Setting, Space
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.estimate.fitting import Diverged, FittedEstimator, ScaledTable
from firedamp_trainer.training.estimate.rows import complete_rows, holdout
from firedamp_trainer.training.estimate.scoring import ALL_INPUTS, BASELINE, TEST_SHARE, HeldOutTest
from firedamp_trainer.training.outcome import Fit, Outcome
from firedamp_trainer.training.screening import correlations, densities, log_candidates

LONGEST_STEP_SECONDS = 3600.0
"""A slot closes at its end, so with a daily one the morning's gas sample would wait till night."""


class EstimatePipeline:
    def split(self, history: History, recipe: Recipe) -> tuple[History, History]:
        table = _table(history, recipe)
        learn, test = holdout(table, recipe.test_share or TEST_SHARE, recipe.seed)
        return table.rows(learn), table.rows(test)

    def search_space(self, recipe: Recipe) -> Space:
        spaces = (ESTIMATORS[kind].SEARCH_SPACE for kind in recipe.kinds)
        return {name: values for space in spaces for name, values in space.items()}

    def validation_error(self, learn: History, recipe: Recipe) -> float:
        """The RMSE by cross-validation within `learn`, as `split` gave it."""
        try:
            return ScaledTable(learn, recipe).choose(recipe.method(recipe.model)).rmse
        except Diverged:
            return nan

    def fit(self, history: History, recipe: Recipe) -> tuple[Fit, Outcome]:
        table = _table(history, recipe)
        # These matrices are so small that threads only wait for each other.
        with threadpool_limits(1):
            outcome = _score(table, recipe)
            print(f"fitting to all {len(table):,} rows", file=sys.stderr)
            scaled = ScaledTable(table, recipe)
            fitted = scaled.fit(recipe.method(recipe.model))

        from firedamp_trainer.learners.export import export_regression  # imports TensorFlow

        graph = export_regression(fitted.regression, scaled.x)
        fit = Fit(_described(fitted.spec, table, recipe, outcome), graph, scaled.x[-1])
        return fit, replace(
            outcome,
            settings=_settings(fitted),
            interpolated=interpolated_for(fit.spec, history),
            notes=(*outcome.notes, *_notes(history, table, recipe, fitted)),
        )


def _described(spec: Spec, table: History, recipe: Recipe, outcome: Outcome) -> Spec:
    """With what the file says of its training."""
    step = recipe.step or table.step_seconds
    if not recipe.step and (step or 0) > LONGEST_STEP_SECONDS:
        step = None
    scores = {
        "scored_on": outcome.scored_on,
        "coverage": outcome.coverage,
        **{key: getattr(outcome.errors, key) for key in ("mae", "rmse", "r2", "mape")},
        "linear_rmse": outcome.baseline.rmse,
    }
    about = {
        "unit": table.units.get(spec.target),
        "derived": formulas_for((spec.target, *spec.inputs), recipe.derived),
        "step_seconds": step,
        "timezone": table.timezone,
        "trained_until": None if table.times is None else float(table.times[-1]),
        "calibration": spec.calibration.model_copy(update=remembered(table, spec)),
        "scores": scores,
    }
    return spec.model_copy(update=about)


def _score(table: History, recipe: Recipe) -> Outcome:
    """The method beside its rivals and a linear fit, on complete rows."""
    test, method = HeldOutTest(table, recipe), recipe.method(recipe.model)
    print(f"scoring {method} on {test.description}", file=sys.stderr)
    errors, held_out = test.score(method, calibrated=True)
    rivals, notes = [], []
    same = {method, "linear"} if recipe.screen is None and not recipe.log else {method}
    named = (n.removesuffix(ALL_INPUTS) if recipe.screen is None else n for n in recipe.compare)
    for name in dict.fromkeys(name for name in named if name not in same):
        print(f"scoring {name}", file=sys.stderr)
        try:
            rivals.append(test.score(name)[0])
        except Diverged:
            notes.append(f"{name} diverged, and is left out of the comparison.")
    return Outcome(
        job="estimate",
        errors=errors,
        baseline=test.score(BASELINE)[0],
        scored_on=test.description,
        coverage=held_out.coverage,
        held_out=held_out,
        rivals=tuple(rivals),
        screening=correlations(table, recipe.target, recipe.inputs, recipe.screen),
        densities=densities(table, recipe.inputs, recipe.log) if recipe.densities else (),
        notes=tuple(notes),
    )


def _table(history: History, recipe: Recipe) -> History:
    return complete_rows(history, recipe.target, recipe.inputs, recipe.step)


def _settings(fit: FittedEstimator) -> dict[str, Setting]:
    values = asdict(fit.learner)
    genetic = dict(values.pop("genetic_start", None) or ())
    return {"model": fit.spec.learner, **values, **genetic}


def _notes(history: History, table: History, recipe: Recipe, fit: FittedEstimator) -> list[str]:
    notes = [f"After scoring, the model was fitted anew to all {len(table):,} rows."]
    if not recipe.step and len(table) < len(history):
        notes[0] += f" The other {len(history) - len(table):,} lack the target or an input."
    if lopsided := log_candidates(table, fit.spec.inputs, recipe.log):
        notes.append(f"Some inputs are lopsided: try --log {','.join((*recipe.log, *lopsided))}")
    return notes
