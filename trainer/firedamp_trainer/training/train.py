"""The one way to train, once `preparation.prepare` has run: search, and then fit and score."""

from dataclasses import replace
from pathlib import Path

from firedamp_trainer.history import History
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.outcome import Fit, Outcome
from firedamp_trainer.training.pipeline import pipeline_for
from firedamp_trainer.training.tuning import tune


def search_and_fit(
    history: History,
    recipe: Recipe,
    jobs: int | None,
    scheduler: str | None,
    trial_log: Path | None,
) -> tuple[Fit, Outcome, Recipe]:
    """The recipe comes back with what the search found."""
    pipeline, search = pipeline_for(recipe), None
    if recipe.search.method:
        search = tune(pipeline, history, recipe, trial_log, jobs, scheduler)
        recipe = recipe.tuned(search.best.settings)
    fit, outcome = pipeline.fit(history, recipe)
    return fit, replace(outcome, search=search), recipe
