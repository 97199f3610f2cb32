"""A config to train a face with, from nothing but its history. It guesses no limit."""

from collections.abc import Iterator, Sequence

from firedamp.commission.proposal import toml_comment, toml_key, toml_pairs
from firedamp.commission.vocabulary import names_gas
from firedamp.engine.wiring import MAX_SILENCE_SECONDS
from firedamp.errors import UserError
from firedamp.messages import topic_of
from firedamp.text import counted
from firedamp.units import format_duration, rough_seconds
from firedamp_trainer.history import History, Notes
from firedamp_trainer.history.derived import max_silence
from firedamp_trainer.history.quality.flags import likely_codes
from firedamp_trainer.history.words import quoted
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.training.preparation import prepare
from firedamp_trainer.training.screening import correlations

MOST_INPUTS = 8
"""Of a larger export, a forecast reads the columns that go most closely with its own."""
SLOW_STEP_SECONDS, SLOW_HORIZON_SECONDS = 20 * 60, 3 * 86400
"""Samples this far apart are a tube bundle's, which watches for what takes days."""
_PREFACE = """\
# Written by firedamp inspect. Train its forecasts with:
#
#   firedamp train DATA --config THIS_FILE --out models
#
# Training needs no topics, so inspect makes them up. `run` needs the real ones, which
# `firedamp discover --url URL --config THIS_FILE > NEW_FILE` finds. A sensor may be
# renamed in its heading alone, since its `column` keeps the history's name.
"""
_NO_LIMIT = """\
# No alarm is raised, and no warning tested, until it has the limits of your mine's rules, as in:
# limits = { alarm = 1.0, cut = { at = 1.5, clear_below = 1.0 } }"""


def propose_config(
    history: History,
    targets: Sequence[str],
    limit: float | None,
    fault_codes: Sequence[float],
    notes: Notes,
) -> str:
    """The config's text. The notes say what was chosen or left open.

    With no `targets`, it forecasts each column that is named as a gas, or else every column.
    """
    history.require_times()
    dead = history.dead_columns()
    alive = [name for name in history.columns if name not in dead]
    chosen = list(targets) or list(filter(names_gas, alive)) or alive
    if limit is not None and not targets and len(chosen) > 1:
        raise UserError(f"say with --target which of {quoted(chosen)} have the limit {limit:g}")
    forecasts = {}
    for name in chosen:
        try:
            forecasts[name] = _forecast(history, name, alive)
        except UserError as error:
            if targets:
                raise
            notes.skipped(f"a forecast of {name!r}: {error}")
    if not forecasts:
        raise UserError("no column varies to the history's end; name one to forecast with --target")

    lines = [_PREFACE, 'gateway = "face-1"']
    if history.timezone in (None, "UTC"):
        lines += ["# The mine's zone, which a history's local times need:", '# timezone = "UTC"']
    else:
        lines += toml_pairs({"timezone": history.timezone})
    for name in history.columns:
        lines += ["", *_sensor(history, name, fault_codes)]
        if name in forecasts:
            lines += [_NO_LIMIT] if limit is None else toml_pairs({"limits": {"alarm": limit}})
        elif name in dead:
            lines.append("# It is silent or stuck at the history's end, so no forecast reads it.")
    for name, keys in forecasts.items():
        lines += ["", f"[forecasts.{toml_key(name)}]", *toml_pairs(keys)]

    text = f"the config has {counted(len(forecasts), 'forecast')}: {quoted(forecasts)}"
    notes.flag(text + ("" if targets else "; --target chooses others"))
    if limit is None:
        notes.flag("the config has no limits; write your mine's before training")
    return "\n".join(lines) + "\n"


def _sensor(history: History, name: str, fault_codes: Sequence[float]) -> Iterator[str]:
    silence = max_silence(history, name)
    keys = {
        "topic": topic_of("mine", name),
        "column": name,
        "unit": history.units.get(name),
        "on_change": name in history.on_change,
        "max_silence": silence > MAX_SILENCE_SECONDS and format_duration(rough_seconds(silence)),
        "fault_values": list(fault_codes),
    }
    yield f"[sensors.{toml_key(name)}]"
    _, values = history.readings(name)
    if len(values):
        yield f"# {counted(len(values), 'reading')}, {values.min():g} to {values.max():g}"
    yield from toml_pairs({key: value for key, value in keys.items() if value})
    if codes := likely_codes(values):
        yield "# These look like fault codes:"
        yield from map(toml_comment, toml_pairs({"fault_values": [*fault_codes, *codes]}))


def _forecast(history: History, target: str, alive: Sequence[str]) -> dict[str, object]:
    others = [name for name in alive if name != target]
    if len(others) >= MOST_INPUTS:
        others = [each.column for each in correlations(history, target, others)][: MOST_INPUTS - 1]
    _, recipe = prepare(history, Recipe(target=target, inputs=(target,)))
    assert recipe.step and recipe.horizon
    return {
        "sensor": target,
        "inputs": others,
        "step": format_duration(recipe.step),
        "horizon": format_duration(
            max(recipe.horizon, SLOW_HORIZON_SECONDS * (recipe.step >= SLOW_STEP_SECONDS))
        ),
    }
