"""The one way to train: choose the rows, plan the training, and fit."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from firedamp.errors import UserError, did_you_mean
from firedamp.text import counted, fold
from firedamp.units import format_duration, format_local
from firedamp_trainer.api.display import progress
from firedamp_trainer.api.histories import Data, File, history_for, settled, several
from firedamp_trainer.api.models import Model, load
from firedamp_trainer.backtesting.learned import training_zone
from firedamp_trainer.history import History, Note, ReadOptions, parse_time
from firedamp_trainer.history.derived import parse_derived
from firedamp_trainer.history.quality.calibrations import find_calibrations
from firedamp_trainer.history.quality.exclusions import exclude
from firedamp_trainer.history.words import quoted
from firedamp_trainer.learners.hyperparameters import Hyperparameters
from firedamp_trainer.recipes import Recipe, Source, load_recipe
from firedamp_trainer.training.configured import formulas_in_config, only_measurements
from firedamp_trainer.training.pipeline import pipeline_for
from firedamp_trainer.training.preparation import prepare, rows_until
from firedamp_trainer.training.suitability import check_suitability
from firedamp_trainer.training.tuning import tune

_NAMED_ALIKE = "target inputs job step horizon limit rows model scaler log compare seed"
OPTIONS = {key: key for key in _NAMED_ALIKE.split()} | {
    "tune": "search.method",
    "trials": "search.trials",
    "tune_for": "search.time",
}
"""An option -> the recipe's key that it overrides."""


class Plan(NamedTuple):
    """The rows to learn from and the recipe in full, which have passed every quick check."""

    history: History
    recipe: Recipe

    def fit(
        self, jobs: int | None = None, scheduler: str | None = None, trial_log: Path | None = None
    ) -> Model:
        """Search if the recipe says so, and then fit and score."""
        history, recipe = self
        pipeline, search = pipeline_for(recipe), None
        if recipe.search.method:
            search = tune(pipeline, history, recipe, trial_log, jobs, scheduler)
            recipe = recipe.tuned(search.best.settings)
        fit, outcome = pipeline.fit(history, recipe)
        return Model.of(fit, replace(outcome, search=search), history, recipe)

    def __str__(self) -> str:
        recipe, task = self.recipe, f"{self.recipe.job} {self.recipe.target}"
        if recipe.job == "forecast" and recipe.step and recipe.horizon:
            task += f" {format_duration(recipe.horizon)} ahead"
            task += f" in steps of {format_duration(recipe.step)}"
        return f"learning to {task} from {', '.join(recipe.inputs)}"


def train(
    history: Data,
    target: str | None = None,
    *,
    until: str | datetime | None = None,
    recipe: File | None = None,
    like: File | Model | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    verbose: bool = False,
    **settings: Any,
) -> Model:
    """Train one model. `settings` are the options of `firedamp train`, and any key of a recipe.

    To retrain a model, pass it as `like`. Its settings and its excluded periods are then kept.
    """
    if misplaced := settings.keys() & {"config", *ReadOptions.__dataclass_fields__}:
        raise UserError(
            f"{quoted(sorted(misplaced))} says how to read a history; give it to `read`"
        )
    earlier = [load(like)] if like else []
    source = recipe or (earlier[0].settings if earlier else None)
    overrides, asked = overrides_of(settings | {"target": target}, jobs, scheduler, source)
    with progress(verbose):
        whole = history_for(earlier, history, asked.job == "forecast")
        planned = plan(rows := rows_to_learn(whole, until, earlier), source, overrides)
        print(*planned.history.notes[len(rows.notes) :], planned, sep="\n", file=sys.stderr)
        return planned.fit(jobs, scheduler)


def overrides_of(
    given: Mapping[str, Any], jobs: int | None, scheduler: str | None, source: Source
) -> tuple[dict[str, Any], Recipe]:
    """Options and dotted keys as the tables of a recipe, and the recipe that they make of `source`.

    An option that is None is not given.
    """
    given = {key: value for key, value in given.items() if value is not None}
    overrides: dict[str, Any] = {}
    if formulas := given.pop("derive", None):
        overrides["derived"] = dict(map(parse_derived, several(formulas)))
    for key, value in given.items():
        path = OPTIONS.get(key, "learner." * (key in Hyperparameters.model_fields) + key)
        *parents, last = path.split(".")
        table = overrides
        for parent in parents:
            if not isinstance(table := table.setdefault(parent, {}), dict):
                raise UserError(f"--set {key}: {parent} is not a table")
        table[last] = value
    if jobs is not None and jobs < 1:
        raise UserError("--jobs must be at least 1")
    recipe, asked = load_recipe(source, overrides, _by_its_option), given | {"scheduler": scheduler}
    for option in "trials", "tune_for", "scheduler":
        if asked.get(option) and not (recipe.search.method or "tune" in given):
            raise UserError(f"--{option.replace('_', '-')} is for a search: add --tune pso")
    return overrides, recipe


def rows_to_learn(
    whole: History, until: str | datetime | None, earlier: Sequence[Model]
) -> History:
    """The history up to a time, without what is known to be no measurement."""
    history = settled(whole)
    if history.timezone is None and "UTC" in (training_zone(each.served) for each in earlier):
        history = replace(history, timezone="UTC")  # or the new one would lose the time of day
    if not history.options.exclude and history.times is not None:
        history = _excluded_as_before(history, earlier)
    if until:
        history = rows_until(history, parse_time(until, history.timezone))
    history = only_measurements(history)
    if found := find_calibrations(history):
        text = (
            f"{counted(len(found), 'likely calibration')} will be learned as gas, the last of "
            f"{found[-1].column!r} at {format_local(found[-1].start, history.timezone)}; "
            "`firedamp inspect` lists them for --exclude"
        )
        history = history.noted(Note("flag", text))
    for note in history.notes[len(whole.notes) :]:
        print(note, file=sys.stderr)
    return history


def plan(
    history: History,
    source: Source,
    overrides: Mapping[str, Any],
    configured: Mapping[str, Any] = {},
) -> Plan:
    """The `overrides` win over what is `configured`, and that over the `source`."""
    derived = configured.get("derived", {}) | overrides.get("derived", {})
    given = {**configured, **overrides} | ({"derived": derived} if derived else {})
    recipe, listed = load_recipe(source, given, _by_its_option), overrides.get("inputs")
    if not recipe.target:
        raise UserError("name the column to learn with --target")
    check_suitability(recipe)
    is_one = isinstance(listed, str) and history.has(listed)  # commas and all
    inputs = (listed,) if is_one else recipe.inputs
    formulas = formulas_in_config(history, [recipe.target, *map(str, inputs)])
    derived = Recipe(derived=formulas).derived | recipe.derived
    history, recipe = prepare(
        history, recipe.model_copy(update={"inputs": inputs, "derived": derived})
    )
    # It has kept only the formulas that its model needs.
    used = set(map(fold, (*recipe.derived, *recipe.inputs, recipe.target)))
    if unused := [name for name in overrides.get("derived", ()) if fold(name) not in used]:
        raise UserError(
            f"--derive: {quoted(unused)} would not be used, since the inputs are "
            f"{quoted(recipe.inputs)}; name it in --inputs, or leave it out"
        )
    return Plan(history, recipe)


def _excluded_as_before(history: History, earlier: Sequence[Model]) -> History:
    periods = dict.fromkeys(period for each in earlier for period in each.excluded_from(history))
    if not (new := [period for period in periods if period not in history.excluded]):
        return history
    text = "the periods that the last training left out; --exclude replaces them"
    return exclude(history.noted(Note("read", text)), new)


def _by_its_option(problem: str) -> str:
    """
    >>> _by_its_option("search.trials: too few"), _by_its_option("learner.units: too few")
    ('--trials: too few', '--set units: too few')
    """
    key, _, text = problem.partition(": ")
    for option, overridden in OPTIONS.items():
        if overridden == key.rstrip(".0123456789"):
            return f"--{option.replace('_', '-')}: {text}"
    if text.startswith("unknown key") and "." not in key:
        known = [*Hyperparameters.model_fields, *Recipe.model_fields]
        text = "unknown key" + did_you_mean(key, known)
    return f"--set {key.removeprefix('learner.')}: {text}"
