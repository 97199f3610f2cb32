"""Score a method on rows that no part of it was fitted to."""

from time import perf_counter

import numpy as np

from firedamp_trainer.backtesting.scores import Errors, HeldOut
from firedamp_trainer.history import History
from firedamp_trainer.learners.estimators.kernels import Gaussians
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.estimate.fitting import Diverged, ScaledTable
from firedamp_trainer.training.estimate.rows import Fold, folds, holdout

TEST_SHARE = 0.2
SMALL_ROWS = 200
"""Below this, one held-out share says more about luck than about the model."""
MOST_FOLDS = 10
ALL_INPUTS = "-all-inputs"
BASELINE = "linear fit"


class HeldOutTest:
    """One table's held-out rows, the same for every method that is compared on it."""

    def __init__(self, table: History, recipe: Recipe) -> None:
        self._table, self._recipe = table, recipe
        share = recipe.test_share or TEST_SHARE
        self.folds: list[Fold]
        # A search has seen all rows but the held-out share, so no other may be scored.
        if len(table) >= SMALL_ROWS or recipe.search.method:
            self.folds = [holdout(table, share, recipe.seed)]
        else:
            self.folds = folds(table, min(round(1 / share), MOST_FOLDS), recipe.seed)
        self.tested = np.concatenate([test for _, test in self.folds])

    @property
    def description(self) -> str:
        rows, parts, timed = len(self.tested), len(self.folds), self._table.times is not None
        if parts == 1:
            which = f"the last {rows:,} rows" if timed else f"{rows:,} rows drawn at random"
            return f"{which}, after learning from the other {len(self._table) - rows:,}"
        if timed:
            return f"the last {rows} rows in {parts} parts, each after learning from earlier rows"
        learn, test = map(len, self.folds[-1])
        return f"all {rows} rows by {parts}-fold cross-validation (about {learn} to {test} a fold)"

    def score(self, method: str, calibrated: bool = False) -> tuple[Errors, HeldOut]:
        """`method` is a learner's name, perhaps with `-all-inputs` to go without screening."""
        name, recipe = method.removesuffix(ALL_INPUTS), self._recipe
        if method == BASELINE:  # as anyone would make it in a spreadsheet
            name, recipe = "linear", recipe.model_copy(update={"screen": None, "log": ()})
        elif name != method:
            recipe = recipe.model_copy(update={"screen": None})
        started = perf_counter()
        fits = [
            ScaledTable(self._table.rows(learn), recipe).fit(name, calibrated)
            for learn, _ in self.folds
        ]
        seconds = (perf_counter() - started) / len(fits)
        tests = (self._table.rows(test) for _, test in self.folds)
        figures = np.concatenate([fit.estimate(t) for fit, t in zip(fits, tests, strict=True)])
        if not np.isfinite(figures[:, 0]).all():
            raise Diverged(f"{method} gives no finite estimate for some held-out rows")

        rows = self._table.rows(np.sort(self.tested))
        mean, lower, upper = figures[np.argsort(self.tested), :3].T
        truth, extra = rows.column(recipe.target), {}
        if truth.all():
            extra["worst %"] = 100 * float(np.max(np.abs(mean / truth - 1)))
        if all(isinstance(fit.regression.features, Gaussians) for fit in fits):
            extra["vectors"] = float(np.mean([len(fit.regression.weights) for fit in fits]))
        errors = Errors.of(method, truth, mean, seconds, extra)
        return errors, HeldOut(rows.times, truth, mean, lower, upper)
