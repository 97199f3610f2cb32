"""What training one model and a whole face share: a recipe's options, and the rows to learn."""

import argparse
import sys
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from firedamp.config.settings import Settings
from firedamp.errors import UserError, did_you_mean
from firedamp.text import counted, fold
from firedamp.units import format_duration, format_local
from firedamp_trainer.backtest.learned import training_zone
from firedamp_trainer.commands.arguments import read_from
from firedamp_trainer.history import History, Note, parse_time
from firedamp_trainer.history.derived import parse_derived
from firedamp_trainer.history.quality.calibrations import find_calibrations
from firedamp_trainer.history.quality.exclusions import exclude
from firedamp_trainer.history.words import quoted
from firedamp_trainer.learners.hyperparameters import Hyperparameters
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.configured import only_measurements
from firedamp_trainer.training.preparation import rows_until
from firedamp_trainer.training.retraining import Predecessor

_NAMED_ALIKE = "target inputs job step horizon limit rows model scaler log compare seed"
_OPTIONS = {key: key for key in _NAMED_ALIKE.split()} | {
    "search.method": "tune",
    "search.trials": "trials",
    "search.time": "tune-for",
}
"""A recipe's key -> the option that overrides it."""


def recipe_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    given = dict(map(_assignment, arguments.set))
    for key, option in _OPTIONS.items():
        if (value := getattr(arguments, option.replace("-", "_"))) is not None:
            given[key] = value
    overrides: dict[str, Any] = {}
    for key, value in given.items():
        *parents, last = key.split(".")
        table = overrides
        for parent in parents:
            if not isinstance(table := table.setdefault(parent, {}), dict):
                raise UserError(f"--set {key}: {parent} is not a table")
        table[last] = value
    if arguments.derive:
        overrides["derived"] = dict(map(parse_derived, arguments.derive))
    return overrides


def check_derived_are_read(overrides: Mapping[str, Any], recipe: Recipe) -> None:
    """`recipe` is prepared, so it has kept only the formulas that its model needs."""
    read = set(map(fold, (*recipe.derived, *recipe.inputs, recipe.target or "")))
    if unread := [name for name in overrides.get("derived", ()) if fold(name) not in read]:
        raise UserError(
            f"--derive: {quoted(unread)} would not be used, since the inputs are "
            f"{quoted(recipe.inputs)}; name it in --inputs, or leave it out"
        )


def by_its_option(problem: str) -> str:
    """
    >>> by_its_option("search.trials: too few"), by_its_option("learner.units: too few")
    ('--trials: too few', '--set units: too few')
    """
    key, _, text = problem.partition(": ")
    if option := _OPTIONS.get(key.rstrip(".0123456789")):
        return f"--{option}: {text}"
    if text.startswith("unknown key") and "." not in key:
        text = "unknown key" + did_you_mean(
            key, [*Hyperparameters.model_fields, *Recipe.model_fields]
        )
    return f"--set {key.removeprefix('learner.')}: {text}"


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = map(str.strip, text.partition("="))
    if not equals:
        raise UserError(f"--set {text}: write KEY=VALUE, such as units=32")
    return "learner." * (key in Hyperparameters.model_fields) + key, _value(value)


def _value(text: str) -> Any:
    """As in TOML, but a word needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def rows_to_learn(
    arguments: argparse.Namespace,
    settings: Settings | None,
    replaced: Sequence[Predecessor],
    need_times: bool = True,
) -> History:
    """The history up to `--until`, without what is known to be no measurement."""
    models = [each.model for each in replaced]
    whole = history = read_from(arguments, need_times=need_times, settings=settings, models=models)
    if history.timezone is None and "UTC" in map(training_zone, models):
        history = replace(history, timezone="UTC")  # or the new one would lose the time of day
    if not arguments.exclude and history.times is not None:
        history = _excluded_as_before(history, replaced)
    if arguments.until:
        history = rows_until(history, parse_time(arguments.until, history.timezone))
    history = only_measurements(history)
    if found := find_calibrations(history):
        text = (
            f"{counted(len(found), 'likely calibration')} will be learned as gas, the last of "
            f"{found[-1].column!r} at {format_local(found[-1].start, history.timezone)}; "
            "`firedamp inspect` lists them for --exclude"
        )
        history = replace(history, notes=(*history.notes, Note("flag", text)))
    for note in history.notes[len(whole.notes) :]:
        print(note, file=sys.stderr)
    return history


def _excluded_as_before(history: History, replaced: Sequence[Predecessor]) -> History:
    periods = dict.fromkeys(period for each in replaced for period in each.excluded_from(history))
    if not (new := [period for period in periods if period not in history.excluded]):
        return history
    notes = [Note("read", "the periods that the last training left out; --exclude replaces them")]
    return replace(exclude(history, new, notes), notes=(*history.notes, *notes))


def announce(
    recipe: Recipe, notes: Iterable[Note], earlier: Predecessor | None, prefix: str = ""
) -> None:
    task = f"{recipe.job} {recipe.target}"
    if recipe.job == "forecast" and recipe.step and recipe.horizon:
        task += (
            f" {format_duration(recipe.horizon)} ahead in steps of {format_duration(recipe.step)}"
        )
    lines = [*map(str, notes), f"learning to {task} from {', '.join(recipe.inputs)}"]
    if earlier:
        lines.append(f"retraining {earlier}; options and the config override them")
    print(*(prefix + line for line in lines), sep="\n", file=sys.stderr, flush=True)
