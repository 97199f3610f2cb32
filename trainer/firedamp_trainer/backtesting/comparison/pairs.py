"""Run two models, and score them on the same origins and in the same drills."""

from dataclasses import dataclass, replace
from math import lcm

import numpy as np

from firedamp.errors import UserError
from firedamp.models.manifest import Model
from firedamp.units import Floats, format_duration
from firedamp_trainer.backtesting.accuracy import Accuracy, with_lead_in
from firedamp_trainer.backtesting.comparison.bootstrap import Interval, mean_of, rmse_ratio
from firedamp_trainer.backtesting.comparison.unseen import TooFewRows
from firedamp_trainer.backtesting.estimates import backtest_estimate
from firedamp_trainer.backtesting.forecasts import ForecastRecord, LimitRecord, backtest
from firedamp_trainer.backtesting.scores import Errors
from firedamp_trainer.backtesting.setups import BacktestSetup
from firedamp_trainer.backtesting.tradeoff import CurvePoint, notice_of, published_point
from firedamp_trainer.history import History

BLOCK_HORIZONS = 3
"""The shortest block. Errors less than a horizon apart share their truths."""


@dataclass(frozen=True)
class Side:
    """One model's errors on the pairs, beside those of persistence or of its linear fit."""

    errors: Errors
    baseline: Errors
    coverage: float
    answered: float
    """The share of the slots or rows that it gave an answer for, paired or not."""


@dataclass(frozen=True)
class LimitComparison:
    name: str
    threshold: float
    false_a_week: float
    """The limit's budget."""
    days: float
    crossings: int
    old: CurvePoint
    new: CurvePoint
    shared_false_warnings: int
    """Those that both gave, within a horizon of each other."""
    drills: int
    why_none: str | None
    notice_gain_seconds: Interval | None
    """NEW's mean notice less OLD's, in the drills that both played."""


@dataclass(frozen=True)
class Comparison:
    old: Side
    new: Side
    ratio: Interval
    """NEW's RMSE over OLD's."""
    scored: int
    """The origins, or the rows of an estimate, that both answered and that have a truth."""
    step_seconds: float | None = None
    horizon: int = 0
    """In those steps."""
    limits: tuple[LimitComparison, ...] = ()
    interpolated: tuple[str, ...] = ()


def compare_forecasts(
    old: BacktestSetup, new: BacktestSetup, history: History, start: float
) -> Comparison:
    """Both start as on a gateway that was given the file just before `start`."""
    recent = with_lead_in(history, start, old.model, new.model)
    first = backtest(old, recent, start)
    return compare_records(first, backtest(new, recent, start, drills_of=first))


def compare_records(old: ForecastRecord, new: ForecastRecord) -> Comparison:
    """On the shortest step that is a whole number of both steps, over the shorter horizon."""
    tasks = old.task, new.task
    step = lcm(*(round(1000 * task.step_seconds) for task in tasks)) / 1000
    horizon = min(task.horizon // round(step / task.step_seconds) for task in tasks)
    if not horizon:
        steps = " and ".join(format_duration(task.step_seconds) for task in tasks)
        raise UserError(
            f"steps of {steps} share no slot within both horizons; train with one --step"
        )
    origins = np.intersect1d(old.origins.round(3), new.origins.round(3))
    before, after = (Accuracy(_on_grid(each, origins, step, horizon)) for each in (old, new))
    if not before.scored:
        raise TooFewRows("no unseen origin has a forecast of both models and a measured truth")
    if not before.persistence.rmse:
        raise TooFewRows(f"{old.task.columns[0]!r} never changes in them")

    def side(record: ForecastRecord, paired: Accuracy) -> Side:
        own = Accuracy(record)
        return Side(paired.errors, paired.persistence, own.coverage, own.answered)

    squares = [
        np.nansum((each.record.mean - each.truth) ** 2, axis=1)[each.known.any(axis=1)]
        for each in (before, after)
    ]
    return Comparison(
        old=side(old, before),
        new=side(new, after),
        ratio=rmse_ratio(squares[0], squares[1], BLOCK_HORIZONS * horizon),
        scored=before.scored,
        step_seconds=step,
        horizon=horizon,
        limits=tuple(
            _compare_limit(ours, theirs)
            for ours, theirs in zip(old.limits, new.limits, strict=True)
            if ours.config.warn and len(ours.states.values)
        ),
        interpolated=old.interpolated or new.interpolated,
    )


def compare_estimates(old: Model, new: Model, history: History) -> Comparison:
    """Rows that a model knows by their checksums are left out, as in its backtest."""
    step = None
    if history.times is not None:
        step = max(each.spec.step_seconds or history.step_seconds or 0 for each in (old, new))
    first, second = (backtest_estimate(each, history, step or None) for each in (old, new))
    if not (first.scores and second.scores):
        raise TooFewRows(
            f"no unseen row has both models' inputs and a measured {old.spec.target!r}"
        )
    _, *places = np.intersect1d(first.scores.keys, second.scores.keys, return_indices=True)
    if not (first.scores.held_out and second.scores.held_out and len(places[0])):
        raise TooFewRows("every row is one that a model learned from")
    sides, squares = [], []
    for model, record, rows in zip((old, new), (first, second), places, strict=True):
        scores = record.scores
        assert scores
        truth, mean = scores.rows.truth[rows], scores.rows.mean[rows]
        baseline = Errors.of("linear fit", truth, scores.linear[rows])
        errors = Errors.of(model.id, truth, mean)
        sides.append(Side(errors, baseline, scores.rows.coverage, record.answered))
        squares.append((mean - truth) ** 2)
    ratio = rmse_ratio(squares[0], squares[1], BLOCK_HORIZONS if step else 1)
    joined = first.interpolated or second.interpolated
    return Comparison(sides[0], sides[1], ratio, len(places[0]), step, interpolated=joined)


def _on_grid(record: ForecastRecord, origins: Floats, step: float, horizon: int) -> ForecastRecord:
    """A forecast for a long slot is the mean of those for the short slots within it."""
    parts = round(step / record.task.step_seconds)
    rows = np.searchsorted(record.origins.round(3), origins)
    lower, mean, upper = (
        band[rows, : horizon * parts].reshape(len(rows), horizon, parts).mean(axis=2)
        for band in (record.lower, record.mean, record.upper)
    )
    task = replace(record.task, step_seconds=step, horizon=horizon)
    return replace(record, task=task, origins=origins, lower=lower, mean=mean, upper=upper)


def _compare_limit(old: LimitRecord, new: LimitRecord) -> LimitComparison:
    notices = {each.onset: notice_of(each, each.states.warned) for each in old.drills.played}
    gains = [
        notice_of(each, each.states.warned) - notices[each.onset] for each in new.drills.played
    ]
    timeline = old.states.timeline
    before, after = (each.states.timeline.warnings(each.states.warned)[1] for each in (old, new))
    near = np.abs(before[:, None] - after) <= timeline.horizon_seconds
    return LimitComparison(
        name=old.name,
        threshold=old.config.at,
        false_a_week=old.config.false_a_week,
        days=timeline.days,
        crossings=len(timeline.crossings),
        old=published_point(old),
        new=published_point(new),
        shared_false_warnings=int(min(near.any(0).sum(), near.any(1).sum())),
        drills=len(gains),
        why_none=new.drills.obstacle,
        notice_gain_seconds=mean_of(np.array(gains)) if gains else None,
    )
