"""The report's plots, as SVG. Names from users' files stay out of them, in the page's captions."""

import base64
import io
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from matplotlib import dates, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from firedamp.units import Floats
from firedamp_trainer.evaluation.accuracy import Accuracy
from firedamp_trainer.outcome import Correlation, Density, HeldOut, Search

INK, MODEL, BASELINE, LIMIT = "#1d232a", "#0b6bcb", "#8a939d", "#c62828"
WIDE, HALF, THIRD = (10.0, 2.9), (5.0, 2.9), (3.3, 2.0)
MOST_POINTS = 1200


def overview(accuracy: Accuracy) -> str:
    """The whole period. Each line spans the lowest to the highest value, so no peak is lost."""
    record, truths, axes = accuracy.record, accuracy.truths, _dated_axes()
    edges = np.linspace(record.start, truths.ends[-1] + 1e-3, MOST_POINTS // 2)
    ahead = record.origins + accuracy.ahead_seconds[-1]
    for times, lows, highs, colour, alpha, label in (
        (ahead, record.lower[:, -1], record.upper[:, -1], MODEL, 0.35, "band, a horizon ahead"),
        (truths.ends, truths.means, truths.means, INK, 1.0, "measured"),
    ):
        bins = np.searchsorted(
            edges, times[keep := (edges[0] <= times) & (times < edges[-1])], "right"
        )
        low, high = np.full((2, len(edges)), np.nan)
        np.fmin.at(low, bins, lows[keep])
        np.fmax.at(high, bins, highs[keep])
        axes.vlines(
            _days(edges), low, high, colour, lw=1.3, alpha=alpha, label=label, capstyle="round"
        )
    _limits(axes, accuracy)
    return _svg(axes, legend=True)


def close_up(accuracy: Accuracy, centre: float) -> str:
    """Every so many forecasts, each drawn whole from its origin, over what followed."""
    record, axes = accuracy.record, _dated_axes()
    step, horizon = record.task.step_seconds, accuracy.ahead_seconds[-1]
    reach = max(4 * record.task.horizon, 20)
    ends = centre + step * np.arange(-reach, reach + 1)
    shown = np.flatnonzero(np.isin(np.rint(record.origins / step), np.rint(ends[:-1] / step)))
    drawn_until = -np.inf
    for row in shown:
        if (origin := record.origins[row]) >= drawn_until:
            days = _days(origin + np.append(0, accuracy.ahead_seconds))
            bands = record.lower, record.mean, record.upper
            lower, mean, upper = (np.append(accuracy.last[row], band[row]) for band in bands)
            first = row == shown[0]
            axes.fill_between(
                days, lower, upper, color=MODEL, alpha=0.2, lw=0, label="band" * int(first)
            )
            axes.plot(days, mean, color=MODEL, lw=1.8, label="forecast" * int(first))
            drawn_until = origin + horizon
    axes.plot(_days(ends), accuracy.truths.at(ends), ".-", color=INK, lw=1, ms=2, label="measured")
    _limits(axes, accuracy)
    return _svg(axes, legend=True)


def error_by_horizon(accuracy: Accuracy) -> str:
    axes, ahead = _ahead(accuracy)
    for errors, style, colour, label in (
        (accuracy.errors, ".-", MODEL, "forecast"),
        (accuracy.persistence_errors, ".--", BASELINE, "persistence"),
    ):
        axes.plot(ahead, np.sqrt(accuracy.by_step(errors**2)), style, color=colour, label=label)
    axes.set(ylabel="RMSE", ylim=(0, 1.05 * axes.get_ylim()[1]))
    return _svg(axes, legend=True)


def coverage_by_horizon(accuracy: Accuracy) -> str:
    axes, ahead = _ahead(accuracy)
    axes.plot(ahead, accuracy.by_step(accuracy.covered), ".-", color=MODEL, label="within the band")
    axes.axhline(accuracy.record.coverage, color=BASELINE, ls="--", label="promised")
    axes.set_ylim(min(0.7, axes.get_ylim()[0]), 1.01)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return _svg(axes, legend=True)


def held_out(rows: HeldOut) -> str:
    joined, newest = rows.times is not None, slice(-MOST_POINTS // 3, None)
    axes = _dated_axes() if joined else _axes(WIDE)
    place = np.arange(1.0, len(rows.truth) + 1) if rows.times is None else _days(rows.times)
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
    return _svg(axes, legend=True)


def search_progress(search: Search) -> str:
    axes = _axes(WIDE)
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
    return _svg(axes, legend=True)


def screening(correlations: Sequence[Correlation]) -> str:
    axes = _axes(HALF)
    numbers = [str(number) for number in range(1, len(correlations) + 1)]
    colours = [MODEL if each.kept else BASELINE for each in correlations]
    axes.bar(numbers, [each.r for each in correlations], 0.6, color=colours)
    axes.axhline(0, color=INK, lw=0.8)
    axes.set(xlabel="input, numbered as in the table", ylabel="Pearson's r", ylim=(-1, 1))
    return _svg(axes)


def density(estimate: Density) -> str:
    axes = _axes(THIRD)
    axes.fill_between(estimate.values, estimate.density, color=MODEL, alpha=0.4)
    axes.set(yticks=[], ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    return _svg(axes)


def _axes(size: tuple[float, float]) -> Axes:
    axes = Figure(size, layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e9ec")
    axes.set_axisbelow(True)
    return axes


def _ahead(accuracy: Accuracy) -> tuple[Axes, Floats]:
    axes, seconds = _axes(HALF), accuracy.ahead_seconds
    units = ("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1)
    name, size = next((unit for unit in units if seconds[-1] >= 2 * unit[1]), units[-1])
    axes.set_xlabel(f"{name} ahead")
    return axes, seconds / size


def _limits(axes: Axes, accuracy: Accuracy) -> None:
    for number, limit in enumerate(accuracy.record.limits):
        axes.axhline(limit.threshold, color=LIMIT, ls="--", lw=1, label="" if number else "limit")


def _days(seconds: Floats) -> Floats:
    days: Floats = seconds / 86400 + dates.date2num(datetime.fromtimestamp(0, UTC))
    return days


def _dated_axes() -> Axes:
    """Dated before anything is drawn: done later, it drops bands and bars from the axes' range."""
    axes = _axes(WIDE)
    axes.xaxis_date(UTC)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator(), UTC))
    return axes


def _svg(axes: Axes, legend: bool = False) -> str:
    """As a data URL, so that the page needs no other file."""
    if legend:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, borderpad=0)
    picture = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    with rc_context({"svg.hashsalt": "firedamp"}):
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
