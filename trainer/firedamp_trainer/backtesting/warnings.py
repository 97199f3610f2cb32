"""All that a backtest found about the warnings at each limit, as `--json` gives it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from firedamp.units import format_time
from firedamp_trainer.backtesting.baselines import SimpleRules
from firedamp_trainer.backtesting.forecasts import ForecastRecord, LimitRecord
from firedamp_trainer.backtesting.timeline import LimitStates, WarningCounts
from firedamp_trainer.backtesting.tradeoff import (
    PROBABILITIES,
    Budget,
    CurvePoint,
    Curves,
    budget_of,
    notice_of,
    point_of,
    published_point,
)

ENOUGH_CROSSINGS = 10


@dataclass(frozen=True)
class DrillTable:
    count: int
    why_none: str | None
    each: list[dict[str, object]]
    simulated: bool = True


@dataclass(frozen=True)
class WarningTable:
    limit: str
    threshold: float
    low: bool
    warn_probability: float | None
    """As it stood at the end. None for a limit whose warnings are switched off."""
    fixed: bool
    """The config sets `warn_probability`, so the agent does not move it."""
    false_a_week: float
    """The limit's budget."""
    days: float
    """With readings."""
    scored_share: float
    """Of any history that is added, the share that would be scored."""
    crossings: int
    tested: bool
    """There were enough real crossings to go by."""
    forecast: WarningCounts
    naive: WarningCounts
    naive_level: float | None
    """The reading from which the naive rule warns, chosen to be under warning for as long."""
    published: CurvePoint
    margin: CurvePoint
    record: CurvePoint
    drills: DrillTable
    curves: Curves
    budget: Budget | None
    interpolated: tuple[str, ...]

    def warning_seconds(self, point: CurvePoint) -> float:
        """From the real crossings where there are enough, and else from the drills."""
        return (point.mean_lead_seconds if self.tested else point.drill_notice_seconds) or 0.0


def warning_tables(record: ForecastRecord, false_a_week: float | None = None) -> list[WarningTable]:
    """One for each of the record's limits, or none if it has no readings to go by."""
    return [_table(each, record, false_a_week) for each in record.limits if len(each.states.values)]


def _table(limit: LimitRecord, record: ForecastRecord, false_a_week: float | None) -> WarningTable:
    states, timeline, config = limit.states, limit.states.timeline, limit.config
    sign = -1 if states.low else 1
    level = sign * timeline.naive_level(sign * states.values, timeline.seconds[states.warned].sum())
    crossings, days = len(timeline.crossings), timeline.days
    rules, point = SimpleRules(record, limit), partial(point_of, limit)
    margin = point(LimitStates.warned_from, rules.margin(config.false_a_week))
    curves = Curves(
        [
            point(LimitStates.warned_at, each)
            for each in PROBABILITIES
            if len(states.forecasts.times)
        ],
        [point(LimitStates.warned_from, each) for each in rules.levels(states.values)],
    )
    results: list[dict[str, object]] = [
        {
            "shape": drill.shape,
            "rise_seconds": drill.rise_seconds,
            "with_related_inputs": drill.together,
            "onset": format_time(drill.onset),
            "notice_seconds": notice_of(drill, drill.states.warned),
            "margin_notice_seconds": notice_of(drill, drill.states.warned_from(margin.setting)),
        }
        for drill in limit.drills.played
    ]
    return WarningTable(
        limit=limit.name,
        threshold=config.at,
        low=states.low,
        warn_probability=limit.warn_probability if config.warn else None,
        fixed=bool(config.warn_probability),
        false_a_week=config.false_a_week,
        days=days,
        scored_share=record.scored_share,
        crossings=crossings,
        tested=crossings >= ENOUGH_CROSSINGS,
        forecast=timeline.counts(states.warned),
        naive=timeline.counts(states.warned_from(level)),
        naive_level=level if np.isfinite(level) else None,
        published=published_point(limit),
        margin=margin,
        record=point(rules.past_record, rules.half_way),
        drills=DrillTable(len(results), limit.drills.obstacle, results),
        curves=curves,
        budget=budget_of(curves.forecast, margin, false_a_week, days) if false_a_week else None,
        interpolated=record.interpolated,
    )
