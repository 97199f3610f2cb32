"""`firedamp compare`: whether a new model is better than the one that it would replace."""

import argparse
import json
import sys
from math import inf
from pathlib import Path

from firedamp.errors import UserError
from firedamp.models.manifest import Model
from firedamp.text import counted
from firedamp.units import format_local
from firedamp_trainer.api.backtests import check_options, with_thresholds
from firedamp_trainer.api.histories import settings_of, settled
from firedamp_trainer.api.models import load
from firedamp_trainer.backtesting.comparison.pairs import compare_estimates, compare_forecasts
from firedamp_trainer.backtesting.comparison.setups import (
    check_targets,
    setups_for,
    stand_in_limit,
    with_constants,
    with_limit,
)
from firedamp_trainer.backtesting.comparison.unseen import TooFewRows, first_unseen_by_all
from firedamp_trainer.backtesting.setups import BacktestSetup, limits_of
from firedamp_trainer.commands.arguments import read_from
from firedamp_trainer.commands.backtest import add_scoring_options
from firedamp_trainer.history import History, Note, parse_time
from firedamp_trainer.history.quality.calibrations import find_calibrations
from firedamp_trainer.history.quality.exclusions import exclude
from firedamp_trainer.reports.comparison import ComparisonFindings
from firedamp_trainer.training.configured import only_measurements


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, metavar="OLD", help="the model file in use")
    add("new", type=Path, metavar="NEW", help="the model file that would replace it")
    add_scoring_options(parser)


def run(arguments: argparse.Namespace) -> int:
    files = [load(arguments.new), load(arguments.old)]
    new, old = (each.served for each in files)
    settings = settings_of(arguments.config)
    check_targets(old, new, settings)
    forecasts = old.spec.job == "forecast"
    need_times = check_options(files[0], vars(arguments))
    history = settled(read_from(arguments, need_times=need_times, settings=settings, models=files))
    try:
        start = _start(arguments, old, new, history)
        unseen = history if start is None else history.since(start)
        if forecasts and start is not None:
            models = [(arguments.old, old), (arguments.new, new)]
            limits = limits_of(arguments.limit, arguments.low_limit)
            setups = setups_for(models, history, limits, settings, arguments.forecast)
            before, after = (
                with_thresholds(each, arguments.false_a_week, arguments.warn_probability)
                for each in _with_a_limit(setups, unseen)
            )
            history = _without_calibrations(history, before.columns.get(before.target), start)
            comparison = compare_forecasts(before, after, history, start)
        else:
            if settings:
                unseen = with_constants(only_measurements(unseen), settings, [old, new])
            comparison = compare_estimates(old, new, unseen)
        findings = ComparisonFindings(comparison, new.spec.target, start, history.timezone)
    except TooFewRows as error:
        hold_back = (
            "keep some rows out of both trainings"
            if history.times is None
            else "train again with --until a week before the end, and compare on that week"
        )
        earlier = "give an earlier --from, " if arguments.start else ""
        raise UserError(
            f"too few unseen rows: {error}. "
            f"To get some, {earlier}add newer readings, or {hold_back}"
        ) from None
    print(json.dumps(findings.figures()) if arguments.json else "\n".join(findings.lines()))
    return 0


def _start(arguments: argparse.Namespace, old: Model, new: Model, history: History) -> float | None:
    asked = parse_time(arguments.start, history.timezone) if arguments.start else -inf
    start = first_unseen_by_all({"OLD": old, "NEW": new}, history, asked)
    if arguments.start and start is not None and len(history.since(asked).before(start)):
        moved = format_local(start, history.timezone)
        _flag(f"a model learned from rows after --from, so scoring starts at {moved}")
    return start


def _without_calibrations(history: History, column: str | None, start: float) -> History:
    """No model foresees test gas, and one pulse of it can outweigh a week's other errors.

    A user who has excluded any period among these rows has already chosen.
    """
    if column is None or any(p.end >= start and not p.checked for p in history.excluded):
        return history
    found = [each for each in find_calibrations(history.select([column])) if each.end >= start]
    if not found:
        return history
    first = format_local(found[0].start, history.timezone)
    _flag(
        f"{counted(len(found), 'likely calibration')} of {column!r} will not be scored, "
        f"the first at {first}; an --exclude list for these rows takes their place"
    )
    return exclude(history, found)


def _with_a_limit(setups: list[BacktestSetup], unseen: History) -> list[BacktestSetup]:
    if setups[0].has_limits or (level := stand_in_limit(setups[0], unseen)) is None:
        return setups
    _flag(f"the target has no limit, so the drills rise to {level:g}; pass --limit or --config")
    return [with_limit(setup, level) for setup in setups]


def _flag(text: str) -> None:
    print(Note("flag", text), file=sys.stderr)
