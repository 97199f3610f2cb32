"""Warning time against false warnings, for any rule.

The engine's probabilities do not depend on the threshold, so one run shows what every fixed
`warn_probability` would have given. Only the flood bound is not recomputed. It only makes warnings
last longer, and it is in the published point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

from firedamp.units import Mask
from firedamp_trainer.backtesting.drills import Drill
from firedamp_trainer.backtesting.forecasts import LimitRecord
from firedamp_trainer.backtesting.timeline import LimitStates

PROBABILITIES = (*(percent / 100 for percent in range(100, 0, -1)), 0.005, 0.002, 0.001)
MISSED_STEPS = 2
"""A drill with less notice than this, or than a horizon that is shorter, is missed."""
MOST_UNDER_WARNING = 0.1
"""A warning that never ends counts as one, so a rule must also stay under this share of time."""
EXPECTED_FALSE = 3
"""Rows in which a budget allows fewer false warnings than this cannot show that it is kept:
even with none seen, the 95% bound on their number is three."""


@dataclass(frozen=True)
class CurvePoint:
    """What one rule costs on the real rows, and what it gives there and in the drills."""

    setting: float
    """A `warn_probability`, or the reading from which a margin warns."""
    false_warnings: int
    false_a_week: float
    time_under_warning: float
    caught: int
    mean_lead_seconds: float | None
    """Of the real crossings, where one that was not caught counts as 0."""
    drill_notice_seconds: float | None
    """The mean over all drills."""
    drills_missed: int


@dataclass(frozen=True)
class Curves:
    """Each runs from the setting that warns least to the one that warns most."""

    forecast: list[CurvePoint]
    margin: list[CurvePoint]


@dataclass(frozen=True)
class Budget:
    """With hindsight, the fixed `warn_probability` that keeps to a rate."""

    false_a_week: float
    warn_probability: float | None
    """The lowest that fits, along with every higher one. None if none does."""
    forecast: CurvePoint | None
    margin: CurvePoint
    enough_rows: bool
    days_needed: float


def published_point(limit: LimitRecord) -> CurvePoint:
    return point_of(limit, lambda states, _: states.warned, limit.warn_probability)


def point_of(
    limit: LimitRecord,
    rule: Callable[[LimitStates, float], Mask],
    setting: float,
) -> CurvePoint:
    timeline = limit.states.timeline
    counts = timeline.counts(rule(limit.states, setting))
    notices = [notice_of(drill, rule(drill.states, setting)) for drill in limit.drills.played]
    least = min(MISSED_STEPS * limit.step_seconds, timeline.horizon_seconds)
    return CurvePoint(
        setting=setting,
        false_warnings=counts.false_warnings,
        false_a_week=7 * counts.false_a_day,
        time_under_warning=counts.time_under_warning,
        caught=counts.caught,
        mean_lead_seconds=counts.mean_lead_seconds,
        drill_notice_seconds=sum(notices) / len(notices) if notices else None,
        drills_missed=sum(notice < least for notice in notices),
    )


def notice_of(drill: Drill, warning: Mask) -> float:
    return drill.states.timeline.notice(warning, drill.crossing)


def days_needed(false_a_week: float) -> float:
    """At least one day, since the gas follows the shifts.

    >>> days_needed(1), days_needed(100)
    (21.0, 1.0)
    """
    return max(7 * EXPECTED_FALSE / false_a_week, 1.0)


def budget_of(
    curve: list[CurvePoint], margin: CurvePoint, false_a_week: float, days: float
) -> Budget:
    """The last point before the curve first passes this rate, so that no chance dip is chosen."""
    ours = None
    for each in curve:
        if not fits(each.false_a_week, each.time_under_warning, false_a_week):
            break
        ours = each
    needed = days_needed(false_a_week)
    return Budget(
        false_a_week, ours.setting if ours else None, ours, margin, days >= needed, needed
    )


def fits(false: float, time_under_warning: float, most: float) -> bool:
    return false <= most and time_under_warning <= MOST_UNDER_WARNING


def most_false(false_a_week: float, days: float) -> float:
    """The most false warnings that chance explains at this rate: two standard deviations, and one.

    >>> most_false(2, days=3.5), most_false(2, days=14)
    (4.0, 9.0)
    """
    return (sqrt(false_a_week * days / 7) + 1) ** 2
