"""Fit a recipe to a history: name its columns, fill in its defaults, refuse what cannot work."""

from math import ceil
from typing import Any

import numpy as np

from firedamp.config.face import MAX_HORIZON_STEPS
from firedamp.errors import UserError
from firedamp.text import counted
from firedamp.units import format_duration, format_local
from firedamp_trainer.history.derived import formulas_for, with_derived
from firedamp_trainer.history.table import History, Note, usual_interval
from firedamp_trainer.history.words import quoted
from firedamp_trainer.recipes import Recipe

DEFAULT_HORIZON_SECONDS = 600.0
DEFAULT_HORIZON_STEPS = (5, 60)
"""The least and the most. Ten minutes is under one step of daily samples, and 600 steps of 1 s."""


def prepare(history: History, recipe: Recipe) -> tuple[History, Recipe]:
    """The rows to train on, with a note for each choice that was made, and the recipe in full."""
    history, derived = with_derived(history, recipe.derived)
    target = _resolve(history, recipe.target, "--target")
    if 0 < recipe.rows < len(history):
        history = _newest_rows(history, target, recipe.rows)
    _check_target(history, target)
    history, inputs = _inputs(history, recipe.model_copy(update={"derived": derived}), target)
    log = tuple(_resolve(history, name, "--log") for name in recipe.log)
    if unused := [name for name in log if name not in (target, *inputs)]:
        raise UserError(f"log: {quoted(unused)} is neither an input nor the target")
    settled = {
        "target": target,
        "inputs": inputs,
        "log": log,
        "derived": formulas_for((target, *inputs), derived),
    }
    recipe = recipe.model_copy(update=settled)
    return history, _with_times(history, recipe) if recipe.job == "forecast" else recipe


def outline(history: History, recipe: Recipe) -> dict[str, Any]:
    """What a forecast's manifest says of its task. It is known before the training."""
    return {
        **{key: getattr(recipe, key) for key in ("job", "target", "inputs", "derived", "max_gap")},
        "unit": history.units.get(recipe.target),
        "step_seconds": recipe.step,
        "horizon": recipe.horizon_steps,
    }


def rows_until(history: History, until: float) -> History:
    if not len(earlier := history.before(until)):
        dated = format_local(history.require_times()[0], history.timezone)
        raise UserError(f"--until leaves no rows: the first is dated {dated}")
    return earlier


def _resolve(history: History, name: str, option: str) -> str:
    try:
        return history.resolve(name)
    except UserError as error:
        raise UserError(f"{option}: {error}") from None


def _newest_rows(history: History, target: str, rows: int) -> History:
    measured = np.flatnonzero(~np.isnan(history.columns[target]))
    if len(measured) <= rows:
        return history
    text = f"all but the newest {counted(rows, 'row')} of {len(measured):,}; --rows 0 takes all"
    return history.rows(slice(measured[-rows], measured[-1] + 1)).noted(Note("skipped", text))


def _check_target(history: History, target: str) -> None:
    _, values = history.readings(target)
    if not len(values):
        raise UserError(f"the target {target!r} has no readings in these rows")
    if not np.ptp(values):
        raise UserError(
            f"the target {target!r} is always {values[0]:g}, so there is nothing to learn"
        )


def _inputs(history: History, recipe: Recipe, target: str) -> tuple[History, tuple[str, ...]]:
    estimate = recipe.job == "estimate"

    def gives_away(name: str) -> bool:
        parts = (f.inputs.values() for f in formulas_for([name], recipe.derived).values())
        return estimate and (name == target or any(target in each for each in parts))

    if recipe.inputs:
        inputs = [_resolve(history, name, "--inputs") for name in recipe.inputs]
        if empty := list(filter(history.is_silent, inputs)):
            raise UserError(f"--inputs: {quoted(empty)} has no readings in these rows")
        if telling := list(filter(gives_away, inputs)):
            raise UserError(f"--inputs: {quoted(telling)} gives away the target of an estimate")
    else:
        dead = [name for name in history.dead_columns() if name != target]
        inputs = [name for name in history.columns if name not in dead and not gives_away(name)]
        if dead:
            text = f"{quoted(dead, len(dead))} as inputs: silent or stuck at the history's end"
            history = history.noted(Note("skipped", text))
        if not inputs:
            raise UserError(f"there is no other column to estimate {target!r} from")
    if not estimate and (recipe.scaler == "changes" or target in inputs):
        inputs.insert(0, target)  # the default network forecasts its change from the newest value
    return history, tuple(dict.fromkeys(inputs))


def _with_times(history: History, recipe: Recipe) -> Recipe:
    usual = _usual_step(history, recipe.target)
    step = recipe.step or usual
    if step < 0.75 * usual and recipe.target not in history.on_change:
        raise UserError(
            f"--step {format_duration(step)} is shorter than the {format_duration(usual)} between "
            f"readings of {recipe.target!r}; if it is recorded on change, say so with --on-change"
        )
    if recipe.horizon and recipe.horizon < step:
        raise UserError(
            f"--horizon {format_duration(recipe.horizon)} is less than one step of "
            f"{format_duration(step)} (a bare number is seconds)"
        )
    default = int(np.clip(round(DEFAULT_HORIZON_SECONDS / step), *DEFAULT_HORIZON_STEPS))
    steps = (
        ceil(recipe.horizon / step - 1e-9) if recipe.horizon else recipe.horizon_steps or default
    )
    if steps > MAX_HORIZON_STEPS:
        raise UserError(
            f"the horizon is {steps:,} steps of {format_duration(step)}, and at most "
            f"{MAX_HORIZON_STEPS} are allowed; give a longer --step or a shorter --horizon"
        )
    settled = {"step": step, "horizon": steps * step, "horizon_steps": steps}
    return recipe.model_copy(update=settled)


def _usual_step(history: History, target: str) -> float:
    """The table's, unless the target is read at a rate of its own."""
    history.require_times()
    own, step = usual_interval(history.readings(target)[0]), history.step_seconds
    if not (own and step):
        raise UserError(f"the target {target!r} has readings at only one time")
    slower = own > 1.5 * step and target not in history.on_change
    return step * round(own / step) if slower else step
