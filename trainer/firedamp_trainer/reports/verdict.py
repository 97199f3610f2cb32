"""Whether to trust a model. A good verdict needs enough evidence that it beats its baseline."""

from typing import NamedTuple

from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.tradeoff import MOST_UNDER_WARNING, days_needed
from firedamp_trainer.backtesting.warnings import WarningTable
from firedamp_trainer.history.words import quoted
from firedamp_trainer.reports.wording import days, duration, limit_name, rate
from firedamp_trainer.training.outcome import Outcome

NOISE = 0.02
"""About the sampling error of an error ratio, on a few weeks of mine data."""
ENOUGH_HORIZONS = 30
"""Forecasts less than a horizon apart share their truths, so evidence is counted in horizons."""
LEAST_FORECASTS = 100
ENOUGH_ROWS = 30
"""For an estimate."""
ENOUGH_DRILLS = 12
FALSE_A_WEEK = 7.0
"""The most that is acceptable, where the user names no budget."""
MOST_MISSED = 0.25
"""Of the drills."""
LEAST_CAUGHT = 0.5
"""Of the real crossings, some of which are leaps that nothing could foresee."""
CLEARLY_EARLIER = 1.1
"""Warnings beat the margin when their warning time is more than this many times as long."""
PERSISTENCE = "holding the last value (persistence)"


class Verdict(NamedTuple):
    good: bool
    text: str


def leak(subject: str, interpolated: tuple[str, ...]) -> Verdict:
    text = f"the rows of {quoted(interpolated)} look interpolated, which leaks the future"
    return Verdict(False, f"{subject} cannot be judged: {text}. Export the raw readings.")


def judge_errors(
    subject: str, ratio: float | None, baseline: str, lack: str | None = None, steady: bool = True
) -> Verdict:
    """`ratio` is of RMSEs, and `lack` says why the evidence is too little, if it is.

    >>> judge_errors("The estimates", 0.83, "a linear fit")
    Verdict(good=True, text='The estimates beat a linear fit: their RMSE is 17% lower.')
    """
    if ratio is None:
        return Verdict(False, f"{subject} cannot be judged: {baseline} makes no error here.")
    change, way = abs(1 - ratio), "lower" if ratio < 1 else "higher"
    rmse = f"their RMSE is {change:{'.1%' if change < NOISE else '.0%'}} {way}"
    if lack:
        text = f"are too few to judge: {lack}. So far {rmse} than that of {baseline}"
    elif ratio > 1 + NOISE:
        text = f"are worse than {baseline}: {rmse}"
    elif ratio >= 1 - NOISE:
        text = f"are no better than {baseline}: their RMSE is within {NOISE:.0%} of its"
    elif not steady:
        text = f"may beat {baseline}: {rmse}, but the gain is too uneven to rule out chance"
    else:
        return Verdict(True, f"{subject} beat {baseline}: {rmse}.")
    return Verdict(False, f"{subject} {text}.")


def judge_forecasts(accuracy: Accuracy, ratio: float | None = None) -> Verdict:
    """`ratio`, to persistence's RMSE, is given for a network that was scored alone."""
    record, figures = accuracy.record, accuracy.figures()
    if not accuracy.scored:
        text = "No forecast could be scored: the history is too short, or too broken for its step."
        return Verdict(False, text)
    if record.interpolated:
        return leak("The forecasts", record.interpolated)
    slots, ratio, baseline = accuracy.baseline[0], ratio or figures["rmse_ratio"], PERSISTENCE
    if slots > 1 and ratio and (best := figures["baseline_rmse"]):
        ratio *= (figures["persistence_rmse"] or 0.0) / best
        baseline = f"a running mean of {duration(slots * record.task.step_seconds)}"
    needed = forecasts_needed(record.task.horizon)
    few = accuracy.scored < needed
    lack = f"{accuracy.scored:,} were scored, and it takes {needed:,}" if few else None
    steady = not few and accuracy.gains_steadily()
    good, text = judge_errors("The forecasts", ratio, baseline, lack, steady)
    return Verdict(good, f"{text} The baseline is the stronger of persistence and a running mean.")


def judge_outcome(outcome: Outcome) -> Verdict:
    ratio = outcome.ratio(outcome.errors)
    if outcome.backtest:
        return judge_forecasts(outcome.backtest, ratio)
    if outcome.interpolated:
        return leak("The estimates", outcome.interpolated)
    rows = len(outcome.held_out.truth) if outcome.held_out else 0
    lack = f"{rows} were scored, and it takes {ENOUGH_ROWS}" if rows < ENOUGH_ROWS else None
    return judge_errors("The estimates", ratio, "a linear fit", lack)


def forecasts_needed(horizon: int) -> int:
    return max(ENOUGH_HORIZONS * horizon, LEAST_FORECASTS)


def judge_warnings(table: WarningTable) -> Verdict:
    """By the real crossings where there are enough, and else by the drills."""
    subject, ours, drills = f"Warnings at {limit_name(table)}", table.published, table.drills.count
    if table.warn_probability is None:
        return Verdict(False, f"{subject} are switched off in the config.")
    if table.interpolated:
        return leak(subject, table.interpolated)
    allowed = table.budget.false_a_week if table.budget else FALSE_A_WEEK
    needed = days_needed(allowed) or days_needed(FALSE_A_WEEK) or 0.0
    enough_days = table.days >= needed
    mine, theirs = (table.warning_seconds(point) or 0.0 for point in (ours, table.margin))
    source = f"{table.crossings} real crossings" if table.tested else f"{drills} simulated drills"
    times = f"a mean of {duration(mine)} ahead in {source}, against the margin's {duration(theirs)}"

    if ours.false_a_week > allowed and (enough_days or ours.false_warnings > max(allowed, 2)):
        text = f"are false too often: {rate(ours.false_a_week)}, on a budget of {allowed:g}"
    elif not table.tested and drills < ENOUGH_DRILLS:
        text = f"are untested: the rows allow too few drills ({drills}) and have too few crossings"
    elif ours.drills_missed > MOST_MISSED * drills:
        text = f"miss too many rises: {ours.drills_missed} of {drills} simulated drills"
    elif not enough_days:
        text = (
            f"cannot be judged yet: it takes {days(needed)} of readings to count false ones, "
            f"and the rows cover {days(table.days)}. So far they came {times}"
        )
    elif ours.time_under_warning > MOST_UNDER_WARNING:
        text = f"stand for too long: {ours.time_under_warning:.0%} of the time"
    elif mine <= CLEARLY_EARLIER * theirs:
        text = f"do not clearly beat a plain margin: they came {times}"
    elif table.tested and ours.caught < LEAST_CAUGHT * table.crossings:
        text = f"miss most real crossings: they caught {ours.caught} of {table.crossings}"
    elif not allowed:
        text = f"cannot be shown to keep a budget of 0, on any number of days. They came {times}"
    else:
        cost = f"False ones: {rate(ours.false_a_week)}"
        return Verdict(True, f"{subject} beat a plain margin: they came {times}. {cost}.")
    return Verdict(False, f"{subject} {text}.")
