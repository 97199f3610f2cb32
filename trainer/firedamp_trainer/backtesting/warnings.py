"""All that a backtest found about the warnings at each limit, as `--json` gives it."""

from dataclasses import dataclass

import numpy as np

from firedamp.config.sensors import WARN_PROBABILITY
from firedamp.units import format_time
from firedamp_trainer.backtesting.forecasts import ForecastRecord, LimitRecord
from firedamp_trainer.backtesting.timeline import DAY_SECONDS, WarningCounts
from firedamp_trainer.backtesting.tradeoff import (
    Budget,
    CurvePoint,
    Curves,
    best_margin,
    budget_of,
    curves_of,
    notice_of,
    published_point,
)

ENOUGH_CROSSINGS = 10


@dataclass(frozen=True)
class DrillResult:
    shape: str
    rise_seconds: float
    with_related_inputs: bool
    onset: str
    notice_seconds: float
    margin_notice_seconds: float


@dataclass(frozen=True)
class DrillTable:
    count: int
    why_none: str | None
    each: list[DrillResult]
    simulated: bool = True


@dataclass(frozen=True)
class WarningTable:
    limit: str
    threshold: float
    low: bool
    warn_probability: float | None
    """None for a limit whose warnings are switched off."""
    days: float
    """With readings."""
    crossings: int
    tested: bool
    """There were enough real crossings to go by."""
    forecast: WarningCounts
    naive: WarningCounts
    naive_level: float | None
    """The reading from which the naive rule warns, chosen to be under warning for as long."""
    published: CurvePoint
    margin: CurvePoint
    """The widest plain margin with no more false warnings than were published."""
    drills: DrillTable
    curves: Curves
    budget: Budget | None
    interpolated: tuple[str, ...]

    def warning_seconds(self, point: CurvePoint) -> float | None:
        """From the real crossings where there are enough, and else from the drills."""
        return point.mean_lead_seconds if self.tested else point.drill_notice_seconds


def warning_tables(record: ForecastRecord, false_a_week: float | None = None) -> list[WarningTable]:
    """One for each of the record's limits, or none if it has no readings to go by."""
    return [_table(each, record, false_a_week) for each in record.limits if len(each.states.values)]


def _table(limit: LimitRecord, record: ForecastRecord, false_a_week: float | None) -> WarningTable:
    states, timeline, config = limit.states, limit.states.timeline, limit.config
    sign = -1 if states.low else 1
    level = sign * timeline.naive_level(sign * states.values, timeline.seconds[states.warned].sum())
    crossings, days = len(timeline.crossings()), float(timeline.seconds.sum()) / DAY_SECONDS
    curves = curves_of(limit, record.task.step_seconds)
    published = published_point(limit, record.task.step_seconds)
    margin = best_margin(curves, published.false_a_week)
    results = [
        DrillResult(
            shape=drill.shape,
            rise_seconds=drill.rise_seconds,
            with_related_inputs=drill.together,
            onset=format_time(drill.onset),
            notice_seconds=notice_of(drill, drill.states.warned),
            margin_notice_seconds=notice_of(drill, drill.states.warned_from(margin.setting)),
        )
        for drill in limit.drills.played
    ]
    return WarningTable(
        limit=limit.name,
        threshold=config.at,
        low=states.low,
        warn_probability=(config.warn_probability or WARN_PROBABILITY) if config.warn else None,
        days=days,
        crossings=crossings,
        tested=crossings >= ENOUGH_CROSSINGS,
        forecast=timeline.counts(states.warned),
        naive=timeline.counts(states.warned_from(level)),
        naive_level=level if np.isfinite(level) else None,
        published=published,
        margin=margin,
        drills=DrillTable(len(results), limit.drills.obstacle, results),
        curves=curves,
        budget=None if false_a_week is None else budget_of(curves, false_a_week, days),
        interpolated=record.interpolated,
    )
