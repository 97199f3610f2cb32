"""A review as one HTML file, with a plot of each exceedance."""

from pathlib import Path

import numpy as np

from firedamp_trainer.reports import review as words
from firedamp_trainer.reports.canvas import (
    HALF,
    INK,
    LIMIT,
    WARNING,
    as_days,
    as_svg,
    dated_axes,
)
from firedamp_trainer.reports.page import render
from firedamp_trainer.review.findings import Exceedance, Review
from firedamp_trainer.review.states import Gas


def write_review(path: Path, review: Review, timezone: str | None) -> None:
    name = "the mine" if len(review.faces) > 1 else review.faces[0].gateway
    page = render(
        "review.html", timezone, title=f"Review of {name}", review=review, say=words, plot=plot
    )
    path.write_text(page, encoding="utf-8")


def plot(found: Exceedance, gas: Gas, end: float, timezone: str | None) -> str:
    """The readings around it, over the states that were published."""
    episode, axes = found.episode, dated_axes(HALF, timezone)
    for label, colour, span in (
        ("warning", WARNING, (episode.start, episode.end or end)),
        ("exceeded", LIMIT, (found.period.start, episode.fell or end)),
    ):
        if label == "exceeded" or found.period != span:
            axes.axvspan(*as_days(np.array(span)), color=colour, alpha=0.2, lw=0, label=label)
    # No line is drawn across a gap, where it would be a guess.
    usual = np.median(np.diff(gas.times)) if len(gas.times) > 1 else np.inf
    gaps = np.flatnonzero(np.diff(gas.times) > 5 * usual) + 1
    times, values = (np.insert(each, gaps, np.nan) for each in (gas.times, gas.values))
    axes.plot(as_days(times), values, ".-" if len(times) < 200 else "-", color=INK, lw=1, ms=3)
    if episode.peak is not None and episode.peak not in gas.values:  # as after a link's gap
        axes.plot(as_days(np.array([found.period.start])), episode.peak, ".", color=INK)
    axes.axhline(episode.alarm["threshold"], color=LIMIT, ls="--", lw=1, label="limit")
    axes.set_ylabel(episode.alarm.get("unit") or "", parse_math=False)
    return as_svg(axes, legend=True)
