"""Warning time against false warnings, for every `warn_probability` and every plain margin.

The engine's probabilities do not depend on `warn_probability`, so one run serves for all values.
Only the flood bound is not recomputed. It only makes warnings last longer, and it is in the
point for the configured value, which is counted from what was published.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from math import ceil, log10

import numpy as np

from firedamp.config.sensors import WARN_PROBABILITY
from firedamp.units import Mask
from firedamp_trainer.backtesting.drills import Drill
from firedamp_trainer.backtesting.forecasts import LimitRecord
from firedamp_trainer.backtesting.rises import resolution_of
from firedamp_trainer.backtesting.timeline import LimitStates

PROBABILITIES = (0.001, 0.002, 0.005, *(percent / 100 for percent in range(1, 101)))
MARGINS = 100
"""About this many margins are tried."""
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
    false_a_week: float
    warn_probability: float | None
    """The lowest that fits, along with every higher one. None if none does."""
    forecast: CurvePoint | None
    margin: CurvePoint
    """The plain margin that fits the same budget."""
    enough_rows: bool
    days_needed: float | None
    """None for a budget of 0, which no number of days can prove."""


def curves_of(limit: LimitRecord, step_seconds: float) -> Curves:
    """With no forecast there is no probability, and so no curve to choose a value from."""
    points = {
        each: _point(limit, step_seconds, LimitStates.warned_at, each) for each in PROBABILITIES
    }
    if limit.config.warn:
        points[(limit.config.warn_probability or WARN_PROBABILITY)] = published_point(
            limit, step_seconds
        )
    return Curves(
        [points[each] for each in sorted(points, reverse=True) if len(limit.states.probabilities)],
        [_point(limit, step_seconds, LimitStates.warned_from, each) for each in _levels(limit)],
    )


def published_point(limit: LimitRecord, step_seconds: float) -> CurvePoint:
    setting = limit.config.warn_probability or WARN_PROBABILITY
    return _point(limit, step_seconds, lambda states, _: states.warned, setting)


def _point(
    limit: LimitRecord,
    step_seconds: float,
    rule: Callable[[LimitStates, float], Mask],
    setting: float,
) -> CurvePoint:
    timeline = limit.states.timeline
    counts = timeline.counts(rule(limit.states, setting))
    notices = [notice_of(drill, rule(drill.states, setting)) for drill in limit.drills.played]
    least = min(MISSED_STEPS * step_seconds, timeline.horizon_seconds)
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


def lowest_probability(curves: Curves, false_a_week: float) -> CurvePoint | None:
    """The last before the curve first passes this rate, so that a chance dip is not chosen."""
    fitting = list(takewhile(lambda point: _fits(point, false_a_week), curves.forecast))
    return fitting[-1] if fitting else None


def best_margin(curves: Curves, false_a_week: float) -> CurvePoint:
    """The widest that keeps to this rate. Chance dips count, which is in the baseline's favour."""
    fitting = (point for point in reversed(curves.margin) if _fits(point, false_a_week))
    return next(fitting, curves.margin[0])


def days_needed(false_a_week: float) -> float | None:
    """At least one day, since the gas follows the shifts.

    >>> days_needed(1), days_needed(100), days_needed(0)
    (21.0, 1.0, None)
    """
    return max(7 * EXPECTED_FALSE / false_a_week, 1.0) if false_a_week else None


def budget_of(curves: Curves, false_a_week: float, days: float) -> Budget:
    ours, needed = lowest_probability(curves, false_a_week), days_needed(false_a_week)
    return Budget(
        false_a_week=false_a_week,
        warn_probability=ours.setting if ours else None,
        forecast=ours,
        margin=best_margin(curves, false_a_week),
        enough_rows=needed is not None and days >= needed,
        days_needed=needed,
    )


def _fits(point: CurvePoint, false_a_week: float) -> bool:
    return point.false_a_week <= false_a_week and point.time_under_warning <= MOST_UNDER_WARNING


def _levels(limit: LimitRecord) -> list[float]:
    """From the limit itself, which never warns, to the safest readings, in the sensor's steps."""
    states, at = limit.states, limit.config.at
    sign = -1 if states.low else 1
    room = sign * (at - float(np.quantile(states.values, 0.99 if states.low else 0.01)))
    if room <= 0:
        return [at]
    step = max(10.0 ** round(log10(room / MARGINS)), resolution_of(states.values))
    return [float(f"{at - sign * step * each:.10g}") for each in range(ceil(room / step) + 1)]
