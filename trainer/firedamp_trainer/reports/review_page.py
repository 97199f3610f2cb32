"""A review as one HTML file, with a plot of each episode."""

from pathlib import Path

import numpy as np

from firedamp_trainer.reports import review as words
from firedamp_trainer.reports.canvas import (
    BASELINE,
    HALF,
    INK,
    LIMIT,
    WARNING,
    as_days,
    as_svg,
    dated_axes,
)
from firedamp_trainer.reports.page import render
from firedamp_trainer.review import states
from firedamp_trainer.review.findings import Exceedance, LimitReview, Review
from firedamp_trainer.review.record import Period


def write_review(path: Path, review: Review, timezone: str | None) -> None:
    episodes = [(limit, episode) for limit in review.limits for episode in limit.episodes]
    names = ", ".join(face.gateway for face in review.faces)
    page = render(
        "review.html",
        timezone,
        title="Review of the mine" if len(review.faces) > 1 else f"Review of {names}",
        review=review,
        episodes=sorted(episodes, key=lambda each: each[1][0].period),
        say=words,
        plot=plot,
    )
    path.write_text(page, encoding="utf-8")


def plot(limit: LimitReview, episode: list[Exceedance], end: float, timezone: str | None) -> str:
    """The readings from two horizons before, over the state that was published."""
    start, horizon = episode[0].period.start, limit.horizon_seconds
    until = min(episode[-1].period.end, max(end, start))
    shown = Period(start - 2 * horizon, until + horizon)
    axes, gas = dated_axes(HALF, timezone), limit.gas.during(shown)

    held = limit.states.during(shown)
    edges, known = as_days(np.append(held.times, min(shown.end, max(end, until)))), held.known
    for label, colour, where in (
        ("warning", WARNING, held.names == states.WARNING),
        ("exceeded", LIMIT, held.names == states.EXCEEDED),
        ("unknown", BASELINE, ~known),
    ):
        if where.any():
            spans = list(zip(edges[:-1][where], np.diff(edges)[where], strict=True))
            whole_height = axes.get_xaxis_transform()
            axes.broken_barh(
                spans, (0, 1), transform=whole_height, color=colour, alpha=0.2, lw=0, label=label
            )
    # No line is drawn across a gap, where it would be a guess.
    usual = np.median(np.diff(gas.times)) if len(gas.times) > 1 else np.inf
    gaps = np.flatnonzero(np.diff(gas.times) > 5 * usual) + 1
    times, values = (np.insert(each, gaps, np.nan) for each in (gas.times, gas.values))
    axes.plot(as_days(times), values, ".-" if len(times) < 200 else "-", color=INK, lw=1, ms=3)
    for each in episode:  # of a link's gap, the surface has only the alarm's own value
        if each.peak is not None and each.peak not in gas.during(each.period).values:
            axes.plot(as_days(np.array([each.period.start])), each.peak, ".", color=INK)
    axes.axhline(episode[0].threshold, color=LIMIT, ls="--", lw=1, label="limit")
    axes.set_xlim(*as_days(np.array(shown)))
    axes.set_ylabel(limit.unit or "", parse_math=False)
    return as_svg(axes, legend=True)
