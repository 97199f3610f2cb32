"""Warnings counted as a control room would, beside the rule "within a margin of the limit".

A *crossing* is an `exceeded` after at least one horizon without any. It is *caught* if a warning
stood at some time in the horizon before it, and its *lead* runs from the first such time. Warnings
less than a horizon apart are one, which is *false* if no `exceeded` comes during it or within a
horizon of its end. Both rules are counted by this same code.
"""

from dataclasses import dataclass

import numpy as np

from firedamp.units import Floats, Mask
from firedamp_trainer.evaluation.backtest import LimitRecord, Record

ENOUGH_CROSSINGS = 10
DAY_SECONDS = 86400.0


@dataclass(frozen=True)
class Tally:
    caught: int
    median_lead_seconds: float | None
    """Of the crossings that were caught."""
    warnings: int
    false_warnings: int
    false_a_day: float
    false_in_worst_week: int
    time_under_warning: float


@dataclass(frozen=True)
class WarningTable:
    limit: str
    threshold: float
    low: bool
    crossings: int
    tested: bool
    """There were enough crossings to go by."""
    forecast: Tally
    naive: Tally
    naive_level: float | None
    """The reading from which the naive rule warns, chosen to be under warning for as long."""


@dataclass(frozen=True)
class Timeline:
    """One limit, from each reading until the next."""

    times: Floats
    seconds: Floats
    exceeded: Mask
    horizon_seconds: float

    def crossings(self) -> Floats:
        """An exceedance that was there from the start is none: nobody could have warned."""
        starts, _ = self._episodes(self.exceeded)
        return starts[starts > float(self.times[0])]

    def tally(self, warning: Mask) -> Tally:
        leads = []
        for crossing in self.crossings():
            first, last = np.searchsorted(self.times, [crossing - self.horizon_seconds, crossing])
            if len(warned := self.times[first:last][warning[first:last]]):
                leads.append(crossing - warned[0])
        starts, ends = self._episodes(warning)
        over = self.times[self.exceeded]
        until = np.searchsorted(over, ends + self.horizon_seconds, "right")
        false = starts[np.searchsorted(over, starts) == until]
        in_a_week = np.searchsorted(false, false + 7 * DAY_SECONDS) - np.arange(len(false))
        watched = float(self.seconds.sum()) or np.inf
        return Tally(
            caught=len(leads),
            median_lead_seconds=float(np.median(leads)) if leads else None,
            warnings=len(starts),
            false_warnings=len(false),
            false_a_day=len(false) * DAY_SECONDS / watched,
            false_in_worst_week=int(in_a_week.max(initial=0)),
            time_under_warning=float(self.seconds[warning].sum()) / watched,
        )

    def naive_level(self, values: Floats, seconds_under_warning: float) -> float:
        """The level at or above which `values` stand for the nearest to that long."""
        levels, which = np.unique(-values[~self.exceeded], return_inverse=True)
        seconds = np.cumsum(np.bincount(which, self.seconds[~self.exceeded]))
        nearest = np.abs(np.append(0, seconds) - seconds_under_warning).argmin()
        return float(-np.append(-np.inf, levels)[nearest])

    def _episodes(self, state: Mask) -> tuple[Floats, Floats]:
        starts, ends = self.times[state], (self.times + self.seconds)[state]
        if not len(starts):
            return starts, ends
        apart = starts[1:] - ends[:-1] >= self.horizon_seconds
        return starts[np.append(True, apart)], ends[np.append(apart, True)]


def warning_tables(record: Record) -> list[WarningTable]:
    watched = (record.times >= record.start).any()
    return [_table(record, limit) for limit in record.limits if watched]


def _table(record: Record, limit: LimitRecord) -> WarningTable:
    scored = record.times >= record.start
    times, sign = record.times[scored], -1 if limit.low else 1
    seconds = np.minimum(np.diff(times, append=times[-1]), record.max_silence)
    # The state that each reading left behind, once its slot had closed.
    published = np.array([time for time, _ in limit.changes])
    newest = np.searchsorted(published, times + 0.99 * seconds, "right") - 1
    states = np.array(["" if alarm.maintenance else alarm.state for _, alarm in limit.changes])
    horizon_seconds = record.task.horizon * record.task.step_seconds
    timeline = Timeline(times, seconds, states[newest] == "exceeded", horizon_seconds)

    warning, values = states[newest] == "warning", sign * record.values[scored]
    level = timeline.naive_level(values, seconds[warning].sum())
    crossings = len(timeline.crossings())
    return WarningTable(
        limit=limit.name,
        threshold=limit.threshold,
        low=limit.low,
        crossings=crossings,
        tested=crossings >= ENOUGH_CROSSINGS,
        forecast=timeline.tally(warning),
        naive=timeline.tally((values >= level) & ~timeline.exceeded),
        naive_level=sign * level if np.isfinite(level) else None,
    )
