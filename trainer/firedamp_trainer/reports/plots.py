"""The report's plots, as SVG. Names from users' files appear only in the page's captions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from firedamp.units import Floats, rough_unit
from firedamp_trainer.backtest.accuracy import Accuracy
from firedamp_trainer.backtest.scores import HeldOut
from firedamp_trainer.reports.canvas import (
    BASELINE,
    HALF,
    INK,
    LIMIT,
    MODEL,
    THIRD,
    WIDE,
    as_days,
    as_svg,
    dated_axes,
    new_axes,
)
from firedamp_trainer.search.trials import Search
from firedamp_trainer.training.outcome import Correlation, Density

MOST_POINTS = 1200
VISIBLE_GAP = 0.015
"""As a share of the whole period. Breaking the line at shorter gaps would scatter it in dashes."""


def overview(accuracy: Accuracy, timezone: str | None, narrow: bool = False) -> str:
    """The whole period. The line runs through the lowest and highest values, so no peak is lost."""
    record, truths = accuracy.record, accuracy.truths
    axes = dated_axes(HALF if narrow else WIDE, timezone)
    edges = np.linspace(record.start, truths.ends[-1] + 1e-3, MOST_POINTS // (5 if narrow else 2))
    step = record.task.step_seconds
    gap = max(VISIBLE_GAP * np.ptp(edges), (record.task.max_gap + 1) * step, record.hold_seconds)
    ahead = record.origins + accuracy.ahead_seconds[-1]
    days, low, high = _envelope(ahead, record.lower[:, -1], record.upper[:, -1], edges, gap)
    axes.fill_between(days, low, high, color=MODEL, alpha=0.3, lw=0, label="band, a horizon ahead")
    days, low, high = _envelope(truths.ends, truths.means, truths.means, edges, gap)
    axes.fill_between(days, low, high, color=INK, lw=0.8, joinstyle="round")
    axes.plot(days, (low + high) / 2, color=INK, lw=0.8, label="measured")
    ends = truths.ends[truths.ends >= record.start]
    for before in np.flatnonzero(np.diff(ends) > gap):
        axes.axvspan(*as_days(ends[before : before + 2]), color=BASELINE, alpha=0.15, lw=0)
    _limits(axes, accuracy)
    return as_svg(axes, legend=True)


def _envelope(times: Floats, lows: Floats, highs: Floats, edges: Floats, gap: float) -> Floats:
    """The day, lowest and highest value of each bin that has any, and NaN in each longer gap."""
    inside = (edges[0] <= times) & (times < edges[-1])
    times, lows, highs = times[inside], lows[inside], highs[inside]
    _, first = np.unique(np.searchsorted(edges, times, "right"), return_index=True)
    bins = (
        as_days(times[first]),
        np.minimum.reduceat(lows, first),
        np.maximum.reduceat(highs, first),
    )
    silences = times[first[1:]] - times[first[1:] - 1]
    return np.insert(bins, np.flatnonzero(silences > gap) + 1, np.nan, axis=1)


def close_up(accuracy: Accuracy, centre: float, timezone: str | None) -> str:
    """Forecasts a horizon apart, each drawn from its origin over the readings that followed."""
    record, axes = accuracy.record, dated_axes(HALF, timezone)
    step, horizon = record.task.step_seconds, accuracy.ahead_seconds[-1]
    reach = max(3 * record.task.horizon, 15)
    ends = centre + step * np.arange(-reach, reach + 1)
    shown = np.flatnonzero(np.isin(np.rint(record.origins / step), np.rint(ends[:-1] / step)))
    drawn_until = -np.inf
    for row in shown:
        if (origin := record.origins[row]) >= drawn_until:
            days = as_days(origin + np.append(0, accuracy.ahead_seconds))
            bands = record.lower, record.mean, record.upper
            lower, mean, upper = (np.append(accuracy.last[row], band[row]) for band in bands)
            first = row == shown[0]
            axes.fill_between(
                days, lower, upper, color=MODEL, alpha=0.2, lw=0, label="band" * int(first)
            )
            axes.plot(days, mean, color=MODEL, lw=1.8, label="forecast" * int(first))
            drawn_until = origin + horizon
    axes.plot(
        as_days(ends), accuracy.truths.at(ends), ".-", color=INK, lw=1, ms=2, label="measured"
    )
    _limits(axes, accuracy, only_near=True)
    return as_svg(axes, legend=True)


def error_by_horizon(accuracy: Accuracy) -> str:
    axes, ahead = _ahead(accuracy)
    for errors, style, colour, label in (
        (accuracy.errors, ".-", MODEL, "forecast"),
        (accuracy.persistence_errors, ".--", BASELINE, "persistence"),
    ):
        axes.plot(ahead, np.sqrt(accuracy.by_step(errors**2)), style, color=colour, label=label)
    axes.set(ylabel="RMSE", ylim=(0, 1.05 * axes.get_ylim()[1]))
    return as_svg(axes, legend=True)


def coverage_by_horizon(accuracy: Accuracy) -> str:
    axes, ahead = _ahead(accuracy)
    axes.plot(ahead, accuracy.by_step(accuracy.covered), ".-", color=MODEL, label="within the band")
    axes.axhline(accuracy.record.coverage, color=BASELINE, ls="--", label="promised")
    axes.set_ylim(min(0.7, axes.get_ylim()[0]), 1.01)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return as_svg(axes, legend=True)


def held_out(rows: HeldOut, timezone: str | None, narrow: bool = False) -> str:
    joined, newest = rows.times is not None, slice(-MOST_POINTS // 3, None)
    size = HALF if narrow else WIDE
    axes = dated_axes(size, timezone) if joined else new_axes(size)
    place = np.arange(1.0, len(rows.truth) + 1) if rows.times is None else as_days(rows.times)
    place, mean, truth = place[newest], rows.mean[newest], rows.truth[newest]
    if rows.lower is not None and rows.upper is not None:
        draw = axes.fill_between if joined else axes.vlines
        lower, upper = rows.lower[newest], rows.upper[newest]
        draw(place, lower, upper, color=MODEL, alpha=0.25, lw=0 if joined else 4, label="interval")
    axes.plot(place, mean, "-" if joined else "_", color=MODEL, ms=8, mew=2, label="model")
    axes.plot(place, truth, ".", color=INK, ms=4, label="measured")
    if not joined:
        axes.set_xlabel("row")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return as_svg(axes, legend=True)


def search_progress(search: Search, narrow: bool = False) -> str:
    axes = new_axes(HALF if narrow else WIDE)
    errors = np.array([np.nan if trial.error is None else trial.error for trial in search.trials])
    numbers = np.arange(1, len(errors) + 1)
    axes.plot(numbers, errors, "o", color=BASELINE, ms=4, label="trial")
    axes.step(numbers, np.fmin.accumulate(errors), where="post", color=MODEL, label="best so far")
    if (diverged := np.isnan(errors)).any():
        top = np.full(diverged.sum(), np.nanmax(errors))
        axes.plot(numbers[diverged], top, "x", color=LIMIT, label="diverged")
    if np.nanmax(errors) > 10 * np.nanmin(errors) > 0:
        axes.set_yscale("log")
    axes.set(xlabel="trial", ylabel="RMSE on validation rows")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return as_svg(axes, legend=True)


def screening(correlations: Sequence[Correlation]) -> str:
    axes = new_axes(HALF)
    numbers = [str(number) for number in range(1, len(correlations) + 1)]
    colours = [MODEL if each.kept else BASELINE for each in correlations]
    axes.bar(numbers, [each.r for each in correlations], 0.6, color=colours)
    axes.axhline(0, color=INK, lw=0.8)
    axes.set(xlabel="input, numbered as in the table", ylabel="Pearson's r", ylim=(-1, 1))
    return as_svg(axes)


def density(estimate: Density) -> str:
    axes = new_axes(THIRD)
    axes.fill_between(estimate.values, estimate.density, color=MODEL, alpha=0.4)
    axes.set(yticks=[], ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    return as_svg(axes)


def _ahead(accuracy: Accuracy) -> tuple[Axes, Floats]:
    axes, seconds = new_axes(HALF), accuracy.ahead_seconds
    name, size = rough_unit(seconds[-1])
    axes.set_xlabel(f"time ahead, {name}")
    return axes, seconds / size


def _limits(axes: Axes, accuracy: Accuracy, only_near: bool = False) -> None:
    """In a close-up, a limit that is far off would flatten all else."""
    bottom, top = axes.get_ylim()
    reach = (top - bottom) / 2 if only_near else np.inf
    levels = [limit.config.at for limit in accuracy.record.limits]
    for number, level in enumerate(at for at in levels if bottom - reach <= at <= top + reach):
        axes.axhline(level, color=LIMIT, ls="--", lw=1, label="" if number else "limit")
