"""Whether NEW should replace OLD: the verdict, as JSON and as lines for the terminal."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import sqrt
from typing import Any, Literal

from firedamp.units import format_duration, format_local, format_time
from firedamp_trainer.backtesting.comparison.bootstrap import CONFIDENCE
from firedamp_trainer.backtesting.comparison.pairs import Comparison, LimitComparison, Side
from firedamp_trainer.backtesting.comparison.unseen import TooFewRows
from firedamp_trainer.backtesting.scores import Errors
from firedamp_trainer.reports.tables import Table, aligned, headed
from firedamp_trainer.reports.verdict import (
    CLEARLY_EARLIER,
    ENOUGH_ROWS,
    NOISE,
    forecasts_needed,
    leak,
)
from firedamp_trainer.reports.wording import duration, false_warnings, point_rows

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
        scored = f"{found.scored:,} {'forecasts' if found.horizon else 'estimates'}"
        yield f"{scored} of {self.target}{since}, on rows that neither model learned from."
        if found.horizon and (step := found.step_seconds):
            horizon = format_duration(step * found.horizon)
            yield f"Both are scored on slots of {format_duration(step)}, up to {horizon} ahead."
        yield from ("", aligned(_error_rows(found), text_columns=2), "")
        for limit in found.limits:
            points = {"OLD": limit.old, "NEW": limit.new}
            rows = point_rows(points, limit.drills, limit.crossings, limit.days)
            yield from (_evidence(limit), aligned(rows), "")
        if found.horizon and not any(limit.drills >= LEAST_DRILLS for limit in found.limits):
            yield f"Caution: warnings were not compared, since that takes {LEAST_DRILLS} drills."
        yield ": ".join(judge(found))


def judge(found: Comparison) -> tuple[Ranking, str]:
    """Any clear loss makes NEW worse, whatever it gains. The text names them all."""
    if found.interpolated:
        return "same", str(leak("The models", found.interpolated))
    ratio, differences = found.ratio, list(_differences(found))
    rmse = f"RMSE is {ratio.value:.3f} of OLD's ({INTERVAL} {ratio.low:.3f} to {ratio.high:.3f})"
    losses, gains = (
        " and ".join(text for way, text in differences if way == each)
        for each in ("worse", "better")
    )
    if losses:
        though = gains and f", though it {gains}"
        return "worse", f"NEW {losses}{though}. Its {rmse}. Next: Keep OLD."
    if gains:
        return "better", f"NEW {gains}. Its {rmse}. Next: Replace OLD with NEW."
    wide = ", or compare on more rows" if ratio.high - ratio.low > 2 * NOISE else ""
    return "same", f"These rows show no clear difference. NEW's {rmse}. Next: Keep OLD{wide}."


def _differences(found: Comparison) -> Iterator[tuple[Ranking, str]]:
    """Each that is both too large for chance and large enough to matter."""
    ratio, old, new = found.ratio, found.old, found.new
    for limit in found.limits:
        before, after = limit.old.false_warnings, limit.new.false_warnings
        gain, notice = limit.notice_gain_seconds, limit.old.drill_notice_seconds or 0.0
        if gain and limit.drills >= LEAST_DRILLS:
            where = f"at {_name(limit)}, in {limit.drills} simulated drills"
            if gain.high < 0 and CLEARLY_EARLIER * (notice + gain.value) < notice:
                yield "worse", f"warns {duration(-gain.value)} later {where}"
            if gain.low > 0 and notice + gain.value > CLEARLY_EARLIER * notice and after <= before:
                yield "better", f"warns {duration(gain.value)} earlier {where}"
        # McNemar's test: a false warning that both gave says nothing of which is better.
        clear = abs(after - before) > 2 * sqrt(after + before - 2 * limit.shared_false_warnings)
        if clear and max(limit.old.false_a_week, limit.new.false_a_week) > limit.false_a_week:
            text = f"gives {false_warnings(after, limit.days)} at {_name(limit)}, against {before}"
            yield "worse" if after > before else "better", text
    if new.answered < LEAST_ANSWERED * old.answered:
        yield "worse", f"answers only {new.answered:.0%} of the time, against {old.answered:.0%}"
    if ratio.low > 1 and ratio.value > 1 + NOISE:
        yield "worse", "is less accurate"
    if ratio.high < 1 and ratio.value < 1 / (1 + NOISE):
        yield "better", "is more accurate"


def _name(limit: LimitComparison) -> str:
    return f"the limit {limit.name} ({limit.threshold:g})"


def _error_rows(found: Comparison) -> Table:
    def cells(name: str, errors: Errors) -> dict[str, str]:
        return {
            "": name,
            "model": errors.method,
            "MAE": f"{errors.mae:#.3g}",
            "RMSE": f"{errors.rmse:#.3g}",
        }

    rows = []
    for name, side in ("OLD", found.old), ("NEW", found.new):
        rows.append(row := cells(name, side.errors))
        held = side.baseline
        row[f"RMSE / {held.method}"] = f"{side.errors.rmse / held.rmse:.3f}" if held.rmse else "-"
        row["in its band"] = f"{side.coverage:.1%}"
        if found.horizon:
            row["answered"] = f"{side.answered:.1%}"
    return headed([*rows, cells("", found.old.baseline)] if found.horizon else rows)


def _evidence(limit: LimitComparison) -> str:
    if gain := limit.notice_gain_seconds:
        return (
            f"Warnings at {_name(limit)}, in {limit.drills} simulated drills: NEW's notice differs "
            f"by {gain.value:+.0f} s ({INTERVAL} {gain.low:+.0f} to {gain.high:+.0f})."
        )
    return f"No drill was possible at {_name(limit)}: {limit.why_none or 'NEW could play none'}."


def _side_figures(side: Side) -> dict[str, Any]:
    return {
        "model": side.errors.method,
        **side.errors.beside(side.baseline),
        "coverage": side.coverage,
        "answered": side.answered,
    }


def _limit_figures(limit: LimitComparison) -> dict[str, Any]:
    gain = limit.notice_gain_seconds
    return asdict(limit) | {
        "notice_gain_seconds": gain and gain.value,
        "interval": gain and [gain.low, gain.high],
    }
