"""Warnings counted as a control room would.

A *crossing* is an `exceeded` after at least one horizon without any. It is *caught* if a warning
stood at some time in the horizon before it, and its *lead* runs from the first such time. Warnings
and exceedances less than a horizon apart are one episode, which is a *false* warning if it holds no
`exceeded`. So the warning that stands while the gas falls back is not false, and nor is one that
began within a horizon of the end. Every rule is counted by this same code.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from firedamp.forecast.budget import has_ended
from firedamp.forecast.records import Task
from firedamp.units import Floats, Mask
from firedamp_trainer.backtesting.trace import PublishedAlarm, TimeSeries

DAY_SECONDS = 86400.0


@dataclass(frozen=True)
class WarningCounts:
    caught: int
    median_lead_seconds: float | None
    """Of the crossings that were caught."""
    mean_lead_seconds: float | None
    """Of all crossings, where one that was not caught counts as 0."""
    warnings: int
    false_warnings: int
    false_a_day: float
    false_in_worst_week: int
    time_under_warning: float


@dataclass(frozen=True)
class Timeline:
    """One limit, from each reading until the next."""

    times: Floats
    seconds: Floats
    exceeded: Mask
    horizon_seconds: float
    counted: tuple[float, float] = (-np.inf, np.inf)
    """Only what begins in this period counts. The rest says what came before and after."""

    @cached_property
    def counted_seconds(self) -> Floats:
        return self.seconds * self._is_counted(self.times)

    @cached_property
    def days(self) -> float:
        """With readings."""
        return float(self.counted_seconds.sum()) / DAY_SECONDS

    @cached_property
    def crossings(self) -> Floats:
        """An exceedance at the very start does not count, since no warning could precede it."""
        starts = self._episodes(self.exceeded)
        return starts[(starts > float(self.times[0])) & self._is_counted(starts)]

    def counts(self, warning: Mask) -> WarningCounts:
        crossings, warned = self.crossings, np.append(self.times[warning], np.inf)
        leads = crossings - warned[np.searchsorted(warned, crossings - self.horizon_seconds)]
        leads = leads[leads > 0]
        starts, false = self.warnings(warning)
        in_a_week = np.searchsorted(false, false + 7 * DAY_SECONDS) - np.arange(len(false))
        days = self.days or np.inf
        return WarningCounts(
            caught=len(leads),
            median_lead_seconds=float(np.median(leads)) if len(leads) else None,
            mean_lead_seconds=float(leads.sum()) / len(crossings) if len(crossings) else None,
            warnings=len(starts),
            false_warnings=len(false),
            false_a_day=len(false) / days,
            false_in_worst_week=int(in_a_week.max(initial=0)),
            time_under_warning=float(self.counted_seconds[warning].sum()) / DAY_SECONDS / days,
        )

    def warnings(self, warning: Mask) -> tuple[Floats, Floats]:
        """When each episode with a warning began, and when each false one did."""
        episodes = self._episodes(warning | self.exceeded)
        bounds = np.append(episodes, np.inf)
        warned, real = (
            np.diff(self.times[s].searchsorted(bounds)) > 0 for s in (warning, self.exceeded)
        )
        real |= episodes + self.horizon_seconds > self.times[-1:]  # it may yet come true
        warned &= self._is_counted(episodes)
        return episodes[warned], episodes[warned & ~real]

    def notice(self, warning: Mask, crossing: float) -> float:
        """For how long a warning had stood unbroken at a crossing, up to one horizon."""
        before = self.times < crossing
        times = np.append(self.times[before], crossing)
        since = np.flatnonzero(~warning[before]).max(initial=-1) + 1
        return min(crossing - float(times[since]), self.horizon_seconds)

    def naive_level(self, values: Floats, seconds_under_warning: float) -> float:
        """The level such that `values` are at or above it for about that many seconds."""
        levels, which = np.unique(-values[~self.exceeded], return_inverse=True)
        seconds = np.cumsum(np.bincount(which, self.counted_seconds[~self.exceeded]))
        nearest = np.abs(np.append(0, seconds) - seconds_under_warning).argmin()
        return float(-np.append(-np.inf, levels)[nearest])

    def _is_counted(self, times: Floats) -> Mask:
        return (times >= self.counted[0]) & (times < self.counted[1])

    def _episodes(self, state: Mask) -> Floats:
        """When each began."""
        starts = self.times[state]
        ends = starts + self.seconds[state]
        return starts.compress(starts - np.append(-np.inf, ends[:-1]) >= self.horizon_seconds)


@dataclass(frozen=True)
class LimitStates:
    """What the engine did at one limit, and what other rules would have done in its place.

    Each mask has one entry for each reading: the state that it left, once its slot had closed.
    """

    timeline: Timeline
    values: Floats
    low: bool
    warned: Mask
    """As published."""
    under: Mask
    """The state was one that a forecast can change: any but `exceeded`, outside calibrations."""
    forecasts: TimeSeries
    """When each was published, and its probability for this limit."""
    horizon: int
    """In steps."""
    ends: Floats
    """For each reading, when the state that it left is looked at."""
    standing: NDArray[np.intp]
    """And the number of the newest forecast by then."""

    @classmethod
    def of(
        cls,
        task: Task,
        max_silence: float,
        readings: TimeSeries,
        forecasts: TimeSeries,
        changes: Sequence[PublishedAlarm],
    ) -> Self:
        times = readings.times
        seconds = np.minimum(np.diff(times, append=times[-1:]), max_silence)
        ends = times + 0.99 * seconds
        newest = np.searchsorted([change.published for change in changes], ends, "right") - 1
        states = np.array(["" if alarm.maintenance else alarm.state for _, alarm in changes])
        exceeded, horizon_seconds = (states == "exceeded")[newest], task.horizon * task.step_seconds
        return cls(
            timeline=Timeline(times, seconds, exceeded, horizon_seconds),
            values=readings.values,
            low=changes[0].alarm.side == "low",
            warned=(states == "warning")[newest],
            under=(states != "")[newest] & ~exceeded,
            forecasts=forecasts,
            horizon=task.horizon,
            ends=ends,
            standing=forecasts.times.searchsorted(ends, "right") - 1,
        )

    def warned_at(self, warn_probability: float) -> Mask:
        """Where a warning would have stood with this `warn_probability`."""
        issued, chances = self.forecasts
        starts, order = chances >= warn_probability, np.arange(len(chances))
        kept = np.maximum.accumulate(np.where(starts, order, 0))
        holds = self.timeline.horizon_seconds * (1 + 1 / self.horizon)
        until = np.append(issued[kept] + holds, -np.inf)
        decides = has_ended(chances, warn_probability, order - kept, self.horizon)
        decides |= starts | (issued > until[order - 1])
        until[:-1][~starts[np.maximum.accumulate(np.where(decides, order, 0))]] = -np.inf
        warned: Mask = (self.ends < until[self.standing]) & self.under
        return warned

    def warned_from(self, level: float) -> Mask:
        """By the plain margin: whenever the reading is at this level or beyond it."""
        beyond = self.values <= level if self.low else self.values >= level
        return beyond & self.under
