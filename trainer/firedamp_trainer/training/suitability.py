"""Which learners and settings go with which job. Known without reading a row."""

from collections.abc import Iterator

from firedamp.errors import UserError
from firedamp_trainer.learners.catalogue import ARIMA_DIFFERENCES, ESTIMATORS, NETWORKS, VARIANTS
from firedamp_trainer.learners.hyperparameters import Range
from firedamp_trainer.recipes import Recipe

LONGEST_WINDOW = 60
"""The papers' networks are unrolled over it, and a longer one takes minutes to convert."""


def check_suitability(recipe: Recipe) -> None:
    """Refuse a setting that the chosen way of training would have to ignore."""
    check = _for_an_estimate if recipe.job == "estimate" else _for_a_forecast
    if problems := list(check(recipe)):
        raise UserError(*problems)


def _for_an_estimate(recipe: Recipe) -> Iterator[str]:
    unfit = [name for name in _methods(recipe) if name not in (*ESTIMATORS, *VARIANTS)]
    yield from (f"{name} forecasts, and cannot estimate" for name in unfit)
    if recipe.horizon or recipe.horizon_steps:
        yield "an estimate is of the present, so it has no horizon"
    if recipe.limit is not None:
        yield "limit tests the warnings of a forecast, and an estimate gives none"
    for key in sorted(recipe.model_fields_set & {"max_gap", "validation_share"}):
        yield f"{key} is for --job forecast"
    if recipe.genetic_start and not recipe.takes_genetic_start:
        yield "genetic_start is for --model bp, or --compare ga-bp"
    if not unfit:
        yield from _ignored_by_estimators(recipe)


def _ignored_by_estimators(recipe: Recipe) -> Iterator[str]:
    own = [ESTIMATORS[kind] for kind in recipe.kinds]
    searched = recipe.search.space if recipe.search.method else ()
    if recipe.search.method and not searched and not any(each.SEARCH_SPACE for each in own):
        yield f"a {recipe.model} fit has nothing to tune"
    for key in sorted(set(searched).difference(*(each.takes() for each in own))):
        yield f"search.space.{key}: an estimate by {' or '.join(recipe.kinds)} has no {key}"
    for key in sorted(recipe.unused_by_estimators()):
        yield f"an estimate by {' or '.join(recipe.trained_kinds)} has no {key}"
    for kind in recipe.presets.keys() & recipe.trained_kinds:
        for key in sorted(recipe.presets[kind].given().keys() - ESTIMATORS[kind].takes()):
            yield f"presets.{kind}: an estimate by {kind} has no {key}"


def _for_a_forecast(recipe: Recipe) -> Iterator[str]:
    for name in _methods(recipe):
        if name not in (*NETWORKS, *ARIMA_DIFFERENCES):
            yield f"{name} is for --job estimate; a forecast takes {', '.join(NETWORKS)}"
    given = {kind: recipe.hyperparameters(kind).given() for kind in recipe.trained_kinds}
    named = recipe.model_fields_set.union(recipe.search.space, *given.values())
    for key in ("genetic_start", "screen", "coverage", "goal", "kernel_width"):
        if key in named:
            yield f"{key} is for --job estimate"
    if recipe.scaler == "changes":
        wanting = [key for key in ("scale_to", "log", "densities") if getattr(recipe, key)]
        for name in (*wanting, *(name for name in recipe.compare if name in ARIMA_DIFFERENCES)):
            yield f"{name} needs --scaler minmax"
        window = recipe.hyperparameters().window
        if any(each.get("window", window) != window for each in given.values()):
            yield "the default networks share one window: set it in [learner], not in a preset"
    elif "weight_decay" in named:
        yield "the papers' networks have no weight_decay"
    elif _longest_window(recipe) > LONGEST_WINDOW:
        yield f"with --scaler minmax, a window is at most {LONGEST_WINDOW} slots"


def _methods(recipe: Recipe) -> list[str]:
    return list(dict.fromkeys((*recipe.kinds, *recipe.compare)))


def _longest_window(recipe: Recipe) -> float:
    searched = recipe.search.space.get("window", ())
    windows = [searched.high] if isinstance(searched, Range) else list(map(float, searched))
    windows += [each.window or 0 for each in (recipe.learner, *recipe.presets.values())]
    return max(windows)
