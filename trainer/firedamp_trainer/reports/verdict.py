"""Whether to trust a model. A good verdict needs enough evidence that it beats its baseline."""

from math import ceil, sqrt
from typing import NamedTuple

from firedamp.text import counted
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.timeline import DAY_SECONDS
from firedamp_trainer.backtesting.tradeoff import MOST_UNDER_WARNING, CurvePoint, most_false
from firedamp_trainer.backtesting.warnings import WarningTable
from firedamp_trainer.history.words import quoted
from firedamp_trainer.reports.wording import days, duration, limit_name, performance
from firedamp_trainer.training.outcome import Outcome

NOISE = 0.02
"""About the sampling error of an error ratio, on a few weeks of mine data."""
ENOUGH_HORIZONS = 30
"""Forecasts less than a horizon apart share their truths, so evidence is counted in horizons."""
LEAST_FORECASTS = 100
ENOUGH_ROWS = 30
"""For an estimate."""
ENOUGH_DRILLS = 12
MOST_MISSED = 0.25
"""Of the drills."""
LEAST_CAUGHT = 0.5
"""Of the real crossings, some of which are leaps that nothing could foresee."""
CLEARLY_EARLIER = 1.1
"""Warnings beat a simple rule when their warning time is more than this many times as long."""
SERVE = "Put the warnings into service, and check them after a month with firedamp review."
EARLIER = (
    "For earlier warnings, accept more false ones (the limit's false_a_week, or on quiet air a "
    "warn_probability under 0.1), or lengthen the forecast's horizon."
)
FEWER = (
    "Look at the peaks in the report's chart, and leave out any calibrations with --exclude. "
    "If they were gas, check the ventilation, and test again on later readings: the agent raises "
    "its threshold by itself. If the crew will bear this many, raise the limit's false_a_week."
)
PASS, MATCH, FAIL, UNJUDGED = (
    "pass",
    "only match a simple rule",
    "do not pass",
    "cannot be judged yet",
)
SWITCHED_OFF = "are switched off"


class Verdict(NamedTuple):
    good: bool
    text: str
    summary: str = FAIL
    """Completes "The warnings ..." or "The forecasts ..."."""
    next_step: str = ""

    def __str__(self) -> str:
        return f"{self.text} Next: {self.next_step}" if self.next_step else self.text

    def unless_learned(self, held_out: bool) -> "Verdict":
        """Rows that the model learned from prove nothing."""
        return self if held_out else Verdict(False, self.text, UNJUDGED)


def leak(subject: str, interpolated: tuple[str, ...]) -> Verdict:
    text = f"the rows of {quoted(interpolated)} look interpolated, which leaks the future"
    return Verdict(
        False, f"{subject} cannot be judged: {text}.", UNJUDGED, "Export the raw readings."
    )


def _too_little(text: str, more: str) -> Verdict:
    return Verdict(False, text, UNJUDGED, f"Test again with about {more} of history.")


def _more_days(lacking: float, scored_share: float) -> str:
    return counted(ceil(lacking / scored_share), "more day")


def judge_errors(
    subject: str,
    ratio: float | None,
    baseline: str,
    lack: tuple[str, str] | None = None,
    steady: bool = True,
) -> Verdict:
    """`ratio` is of RMSEs. `lack` says why the evidence is too little, and how much more would do.

    >>> print(judge_errors("The estimates", 0.83, "a linear fit"))
    The estimates beat a linear fit: their typical error is 17% lower.
    """
    if ratio is None:
        text = f"{subject} cannot be judged: {baseline} makes no error here."
        return Verdict(False, text, UNJUDGED, "Check that the sensor is not stuck.")
    change, way = abs(1 - ratio), "lower" if ratio < 1 else "higher"
    error = f"their typical error is {change:{'.1%' if change < NOISE else '.0%'}} {way}"
    if lack:
        text = f"{subject} {UNJUDGED}: {lack[0]}. So far {error} than that of {baseline}."
        return _too_little(text, lack[1])
    if ratio > 1 + NOISE:
        text = f"are worse than {baseline}: {error}"
    elif ratio >= 1 - NOISE:
        text = f"are no better than {baseline}: {error}"
    elif not steady:
        text = f"may beat {baseline}: {error}, but the gain is too uneven to rule out chance"
    else:
        return Verdict(True, f"{subject} beat {baseline}: {error}.", PASS)
    step = "Try more history, or inputs that move before this sensor does."
    return Verdict(False, f"{subject} {text}.", FAIL if ratio > 1 + NOISE else MATCH, step)


def judge_forecasts(accuracy: Accuracy, ratio: float | None = None) -> Verdict:
    """`ratio`, to persistence's RMSE, is given for a network that was scored alone."""
    record = accuracy.record
    if not accuracy.scored:
        text = "No forecast could be scored: the history is too short, or too broken for its step."
        return Verdict(False, text, UNJUDGED, "Give more history, or a longer step.")
    if record.interpolated:
        return leak("The forecasts", record.interpolated)
    (best, slots, _), step = accuracy.baseline, record.task.step_seconds
    rmse = ratio * accuracy.persistence.rmse if ratio else accuracy.errors.rmse
    baseline = (
        f"a running mean of {duration(slots * step)}" if slots > 1 else "holding the last reading"
    )
    needed, lack = forecasts_needed(record.task.horizon), None
    if accuracy.scored < needed:
        more = _more_days((needed - accuracy.scored) * step / DAY_SECONDS, record.scored_share)
        lack = f"{accuracy.scored:,} were scored, and it takes {needed:,}", more
    steady = not lack and accuracy.gains_steadily()
    return judge_errors("The forecasts", rmse / best if best else None, baseline, lack, steady)


def judge_backtest(accuracy: Accuracy, ratio: float | None = None) -> list[Verdict]:
    """On the forecasts, and then on the warnings at each limit."""
    return [judge_forecasts(accuracy, ratio), *map(judge_warnings, accuracy.warnings)]


def judge_outcome(outcome: Outcome) -> list[Verdict]:
    ratio = outcome.ratio(outcome.errors)
    if outcome.backtest:
        return judge_backtest(outcome.backtest, ratio)
    if outcome.interpolated:
        return [leak("The estimates", outcome.interpolated)]
    rows = len(outcome.held_out.truth) if outcome.held_out else 0
    more = f"{ceil(ENOUGH_ROWS / (rows or 1))} times this amount"
    lack = (f"{rows} were scored, and it takes {ENOUGH_ROWS}", more) if rows < ENOUGH_ROWS else None
    return [judge_errors("The estimates", ratio, "a linear fit", lack)]


def forecasts_needed(horizon: int) -> int:
    return max(ENOUGH_HORIZONS * horizon, LEAST_FORECASTS)


def days_to_judge(false_a_week: float) -> float:
    """Those in which the budget allows one false warning, and at least one."""
    return max(7 / false_a_week, 1)


def baseline(table: WarningTable) -> CurvePoint | None:
    """The simple rule that is harder to beat.

    One that is false too often is ruled out only if the warnings are clearly false less often.
    """
    most = most_false(table.false_a_week, table.days)
    usable = [
        rule
        for rule in (table.margin, table.record)
        if table.warning_seconds(rule) and rule.time_under_warning <= MOST_UNDER_WARNING
        if rule.false_warnings <= most or not _quieter(table, rule)
    ]
    return max(
        usable,
        key=lambda rule: (_standing(table, rule) != PASS, table.warning_seconds(rule)),
        default=None,
    )


def _quieter(table: WarningTable, rule: CurvePoint) -> bool:
    """The warnings are false less often than the rule, by two standard deviations of the counts."""
    ours, theirs = table.published.false_warnings, rule.false_warnings
    return theirs - ours > 2 * sqrt(theirs + ours)


def _standing(table: WarningTable, rule: CurvePoint) -> str:
    """Warnings beat a rule by coming clearly earlier, or as early with clearly fewer false ones."""
    ratio = table.warning_seconds(table.published) / table.warning_seconds(rule)
    if ratio < 1 / CLEARLY_EARLIER:
        return FAIL
    return PASS if ratio > CLEARLY_EARLIER or _quieter(table, rule) else MATCH


def judge_warnings(table: WarningTable) -> Verdict:
    """The first that applies: by real crossings where there are enough, and else by the drills."""
    subject, ours, drills = f"Warnings at {limit_name(table)}", table.published, table.drills.count
    if table.warn_probability is None:
        return Verdict(False, f"{subject} {SWITCHED_OFF} in the config.", SWITCHED_OFF)
    if table.interpolated:
        return leak(subject, table.interpolated)
    budget, rule = table.false_a_week, baseline(table)
    facts, standing = performance(table, rule), rule and _standing(table, rule)
    needed = days_to_judge(budget)
    summary, step = FAIL, EARLIER

    if ours.false_warnings > most_false(budget, table.days):
        text, step = f"are false too often for a budget of {budget:g} a week", FEWER
    elif ours.time_under_warning * table.days > MOST_UNDER_WARNING * max(table.days, needed):
        text, step = f"stand for too long: {ours.time_under_warning:.0%} of the time", FEWER
    elif table.days < needed:
        text = f"{UNJUDGED}: it takes {days(needed)} of unseen readings to count false ones"
        more = _more_days(needed - table.days, table.scored_share)
        return _too_little(f"{subject} {text}. {facts}", more)
    elif not table.tested and drills < ENOUGH_DRILLS:
        why = (
            table.drills.why_none or f"the rows allow {drills} of the {ENOUGH_DRILLS} drills needed"
        )
        text, summary = f"{UNJUDGED}: {why}", UNJUDGED
        step = "Check the limit, and test on a longer period with calm, unbroken readings."
    elif ours.drills_missed > MOST_MISSED * drills:
        text = f"come too late for {ours.drills_missed} of {drills} simulated rises"
    elif table.tested and ours.caught < LEAST_CAUGHT * table.crossings:
        text = f"miss most real crossings: they caught {ours.caught} of {table.crossings}"
        step = f"If those were calibrations, leave them out with --exclude. {EARLIER}"
    elif not any(map(table.warning_seconds, (table.margin, table.record))):
        text, summary = f"{UNJUDGED}: there is no simple rule's notice to compare with", UNJUDGED
        step = "Give the history some earlier days of usual readings, to set the rules on."
    elif standing == FAIL:
        text = "come later than a simple rule's"
    elif standing == MATCH:
        text, summary, step = "come about as early as a simple rule's", MATCH, f"{SERVE} {EARLIER}"
    else:
        text, summary, step = "beat both simple rules", PASS, SERVE
    if table.fixed and summary in (FAIL, MATCH):
        step = "Remove the limit's warn_probability, so that the agent keeps to its false_a_week."
    return Verdict(summary == PASS, f"{subject} {text}. {facts}", summary, step)
