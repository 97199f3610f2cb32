"""Whether NEW should replace OLD: the verdict, as JSON and as lines for the terminal."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import sqrt
from typing import Any, Literal

from firedamp.units import format_duration, format_local, format_time
from firedamp_trainer.backtesting.comparison.bootstrap import CONFIDENCE
from firedamp_trainer.backtesting.comparison.pairs import Comparison, LimitComparison, Side
from firedamp_trainer.backtesting.comparison.unseen import TooFewRows
from firedamp_trainer.reports.tables import aligned
from firedamp_trainer.reports.verdict import (
    CLEARLY_EARLIER,
    ENOUGH_ROWS,
    FALSE_A_WEEK,
    NOISE,
    forecasts_needed,
    leak,
)
from firedamp_trainer.reports.wording import duration

LEAST_DRILLS = 6
"""With fewer, even a loss in every one of them could be chance."""
LEAST_ANSWERED = 0.9
"""The share of OLD's forecasts that NEW must give too."""
INTERVAL = f"{CONFIDENCE:.0%} interval"

Ranking = Literal["better", "worse", "same"]


@dataclass(frozen=True)
class ComparisonFindings:
    comparison: Comparison
    target: str
    start: float | None
    """Of the unseen rows. None for a table without times."""
    timezone: str | None

    def __post_init__(self) -> None:
        scored, horizon = self.comparison.scored, self.comparison.horizon
        if scored < (needed := forecasts_needed(horizon) if horizon else ENOUGH_ROWS):
            step = self.comparison.step_seconds
            span = f", which is {duration(needed * step)} without gaps" if step else ""
            raise TooFewRows(f"{scored:,} could be scored, and it takes {needed:,}{span}")

    def figures(self) -> dict[str, Any]:
        found, (verdict, text) = self.comparison, judge(self.comparison)
        step = found.step_seconds
        return {
            "verdict": verdict,
            "text": text,
            "target": self.target,
            "from": None if self.start is None else format_time(self.start),
            "scored": found.scored,
            "step_seconds": step,
            "horizon_seconds": step * found.horizon if step and found.horizon else None,
            "ratio": found.ratio.value,
            "interval": [found.ratio.low, found.ratio.high],
            "old": _side_figures(found.old),
            "new": _side_figures(found.new),
            "warnings": list(map(_limit_figures, found.limits)),
        }

    def lines(self) -> Iterator[str]:
        found = self.comparison
        since = "" if self.start is None else f" from {format_local(self.start, self.timezone)} on"
        scored = (
            f"{found.scored:,} {'forecasts' if found.horizon else 'estimates'} of {self.target}"
        )
        yield f"{scored}{since}, on rows that neither model learned from."
        if found.horizon and (step := found.step_seconds):
            horizon = format_duration(step * found.horizon)
            yield f"Both are scored on slots of {format_duration(step)}, up to {horizon} ahead."
        yield from ("", aligned(_error_rows(found), text_columns=2), "")
        for limit in found.limits:
            yield from (*_limit_lines(limit), "")
        if found.horizon and not any(limit.drills >= LEAST_DRILLS for limit in found.limits):
            yield f"Caution: warnings were not compared, since that takes {LEAST_DRILLS} drills."
        yield ": ".join(judge(found))


def judge(found: Comparison) -> tuple[Ranking, str]:
    """The first that applies. A loss of warning comes before any gain in accuracy."""
    ratio, old, new = found.ratio, found.old, found.new
    rmse = f"RMSE is {ratio.value:.3f} of OLD's ({INTERVAL} {ratio.low:.3f} to {ratio.high:.3f})"
    if found.interpolated:
        return "same", leak("The models", found.interpolated).text
    for limit in found.limits:
        if _notice(limit) == "worse":
            return "worse", f"NEW {_warns(limit)}. Its {rmse}."
        if _more_false_warnings(limit):
            rates = f"{limit.new.false_a_week:.1f} a week, against {limit.old.false_a_week:.1f}"
            return "worse", f"NEW warns falsely too often at {_name(limit)}: {rates}. Its {rmse}."
    if new.answered < LEAST_ANSWERED * old.answered:
        shares = f"{new.answered:.0%} of the slots, against {old.answered:.0%}"
        return "worse", f"NEW gives a forecast for only {shares}. Its {rmse}."
    if ratio.low > 1 and ratio.value > 1 + NOISE:
        return "worse", f"NEW is less accurate. Its {rmse}."
    if ratio.high < 1 and ratio.value < 1 / (1 + NOISE):
        return "better", f"NEW is more accurate. Its {rmse}."
    for limit in found.limits:
        if _notice(limit) == "better" and limit.new.false_warnings <= limit.old.false_warnings:
            return "better", f"NEW {_warns(limit)}, with no more false warnings. Its {rmse}."
    wide = " More rows would narrow that." if ratio.high - ratio.low > 2 * NOISE else ""
    return "same", f"These rows show no clear difference. NEW's {rmse}.{wide}"


def _notice(limit: LimitComparison) -> Ranking:
    gain, before = limit.notice_gain_seconds, limit.old.drill_notice_seconds or 0.0
    if gain and limit.drills >= LEAST_DRILLS:
        if gain.high < 0 and CLEARLY_EARLIER * (before + gain.value) < before:
            return "worse"
        if gain.low > 0 and before + gain.value > CLEARLY_EARLIER * before:
            return "better"
    return "same"


def _more_false_warnings(limit: LimitComparison) -> bool:
    """Past the usual budget, and more than OLD's by two standard deviations of such counts."""
    old, new = limit.old.false_warnings, limit.new.false_warnings
    return limit.new.false_a_week > FALSE_A_WEEK and new - old > 2 * sqrt(new + old)


def _name(limit: LimitComparison) -> str:
    return f"the limit {limit.name} ({limit.threshold:g})"


def _warns(limit: LimitComparison) -> str:
    assert limit.notice_gain_seconds
    gain = limit.notice_gain_seconds.value
    change = f"{duration(abs(gain))} {'later' if gain < 0 else 'earlier'}"
    return f"warns {change} at {_name(limit)}, in {limit.drills} simulated drills"


def _error_rows(found: Comparison) -> list[list[str]]:
    heading = ["", "model", "MAE", "RMSE", f"RMSE / {found.old.baseline.method}", "in its band"]
    rows = [heading + ["answered"] * bool(found.horizon)]
    for name, side in ("OLD", found.old), ("NEW", found.new):
        errors, baseline = side.errors, side.baseline.rmse
        row = [name, errors.method, f"{errors.mae:#.3g}", f"{errors.rmse:#.3g}"]
        row += [f"{errors.rmse / baseline:.3f}" if baseline else "-", f"{side.coverage or 0:.1%}"]
        rows.append(row + [f"{side.answered:.1%}"] * bool(found.horizon))
    if found.horizon:
        held = found.old.baseline
        rows.append(["", held.method, f"{held.mae:#.3g}", f"{held.rmse:#.3g}", "", "", ""])
    return rows


def _limit_lines(limit: LimitComparison) -> Iterator[str]:
    if gain := limit.notice_gain_seconds:
        yield (
            f"Warnings at {_name(limit)}, in {limit.drills} simulated drills: NEW's notice differs "
            f"by {gain.value:+.0f} s ({INTERVAL} {gain.low:+.0f} to {gain.high:+.0f})."
        )
    else:
        yield f"No drill was possible at {_name(limit)}: {limit.why_none or 'NEW could play none'}."
    heading = ["mean notice", "drills missed", "real crossings caught", "false a week"]
    rows = [
        [
            name,
            duration(point.drill_notice_seconds),
            str(point.drills_missed),
            f"{point.caught} of {limit.crossings}",
            f"{point.false_a_week:.1f}",
        ]
        for name, point in (("OLD", limit.old), ("NEW", limit.new))
    ]
    yield aligned([["", *heading], *rows])


def _side_figures(side: Side) -> dict[str, Any]:
    errors, baseline = side.errors, side.baseline
    prefix = baseline.method.replace(" ", "_")
    return {
        "model": errors.method,
        "rmse": errors.rmse,
        "mae": errors.mae,
        f"{prefix}_rmse": baseline.rmse,
        f"{prefix}_mae": baseline.mae,
        "rmse_ratio": errors.rmse / baseline.rmse if baseline.rmse else None,
        "coverage": side.coverage,
        "answered": side.answered,
    }


def _limit_figures(limit: LimitComparison) -> dict[str, Any]:
    gain = limit.notice_gain_seconds
    return asdict(limit) | {
        "notice_gain_seconds": gain and gain.value,
        "interval": gain and [gain.low, gain.high],
    }
