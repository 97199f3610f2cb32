"""The report's plots, as SVG. Names from users' files appear only in the page's captions."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from firedamp.units import Floats
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.scores import HeldOut
from firedamp_trainer.history.quality.low_spells import LowSpell
from firedamp_trainer.reports.canvas import (
    BASELINE,
    HALF,
    INK,
    LIMIT,
    MODEL,
    THIRD,
    WARNING,
    Size,
    as_days,
    as_svg,
    dated_axes,
    new_axes,
)
from firedamp_trainer.review.findings import Exceedance
from firedamp_trainer.review.states import Gas
from firedamp_trainer.search.trials import Search
from firedamp_trainer.training.outcome import Density

BINS_AN_INCH, MOST_ROWS = 60, 400
VISIBLE_GAP = 0.015
"""As a share of the whole period. Breaking the line at shorter gaps would scatter it in dashes."""


def overview(size: Size, accuracy: Accuracy, timezone: str | None) -> str:
    """The whole period. The line runs through the lowest and highest values, so no peak is lost."""
    record, truths = accuracy.record, accuracy.truths
    axes = dated_axes(size, timezone)
    edges = np.linspace(record.start, truths.ends[-1] + 1e-3, round(BINS_AN_INCH * size[0]))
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
    for number, limit in enumerate(record.limits):
        axes.axhline(limit.config.at, color=LIMIT, ls="--", lw=1, label="" if number else "limit")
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


def held_out(size: Size, rows: HeldOut, timezone: str | None) -> str:
    joined = rows.times is not None
    axes = dated_axes(size, timezone) if joined else new_axes(size)
    place = np.arange(1.0, len(rows.truth) + 1) if rows.times is None else as_days(rows.times)
    columns = np.array([place, rows.truth, rows.mean, rows.lower, rows.upper])
    place, truth, mean, lower, upper = columns[:, -MOST_ROWS:]
    draw = axes.fill_between if joined else axes.vlines
    draw(place, lower, upper, color=MODEL, alpha=0.25, lw=0 if joined else 4, label="interval")
    axes.plot(place, mean, "-" if joined else "_", color=MODEL, ms=8, mew=2, label="model")
    axes.plot(place, truth, ".", color=INK, ms=4, label="measured")
    if not joined:
        axes.set_xlabel("row")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return as_svg(axes, legend=True)


def low_spell(size: Size, spell: LowSpell, timezone: str | None) -> str:
    axes = dated_axes(size, timezone)
    times, measured, implied = spell.around.T
    days = as_days(times)
    axes.plot(days, implied, color=MODEL, lw=0.8, label="implied")
    axes.plot(days, measured, color=INK, lw=0.8, label="measured")
    span = days[times.searchsorted([spell.start, spell.end])]
    axes.axvspan(*span, color=WARNING, alpha=0.2, lw=0, label="spell")
    return as_svg(axes, legend=True)


def exceedance(found: Exceedance, gas: Gas, end: float, timezone: str | None) -> str:
    """The readings around it, over the states that were published."""
    axes = dated_axes(HALF, timezone)
    warning, exceeded = np.nan_to_num([found.episode, found.period], posinf=end)
    if found.period != found.episode:
        axes.axvspan(*as_days(warning), color=WARNING, alpha=0.2, lw=0, label="warning")
    axes.axvspan(*as_days(exceeded), color=LIMIT, alpha=0.2, lw=0, label="exceeded")
    # No line is drawn across a gap, where it would be a guess.
    pauses = np.diff(gas.times)
    usual = np.median(pauses) if len(pauses) else np.inf
    gaps = np.flatnonzero(pauses > 5 * usual) + 1
    times, values = np.insert([gas.times, gas.values], gaps, np.nan, axis=1)
    axes.plot(as_days(times), values, ".-" if len(times) < 200 else "-", color=INK, lw=1, ms=3)
    if found.peak is not None and found.peak not in gas.values:  # as after a link's gap
        axes.plot(as_days(exceeded[0]), found.peak, ".", color=INK)
    axes.axhline(found.threshold, color=LIMIT, ls="--", lw=1, label="limit")
    axes.set_ylabel(found.unit or "", parse_math=False)
    return as_svg(axes, legend=True)


def search_progress(size: Size, search: Search) -> str:
    axes = new_axes(size)
    errors = np.array([trial.error for trial in search.trials], float)  # NaN if it diverged
    numbers = np.arange(1, len(errors) + 1)
    axes.plot(numbers, errors, "o", color=BASELINE, ms=4, label="trial")
    axes.step(numbers, np.fmin.accumulate(errors), where="post", color=MODEL, label="best so far")
    if np.nanmax(errors) > 10 * np.nanmin(errors) > 0:
        axes.set_yscale("log")
    axes.set(xlabel="trial", ylabel="RMSE on validation rows")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return as_svg(axes, legend=True)


def density(estimate: Density) -> str:
    axes = new_axes(THIRD)
    axes.fill_between(estimate.values, estimate.density, color=MODEL, alpha=0.4)
    axes.set(yticks=[], ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    return as_svg(axes)
