"""Figures as plain sentences, for the terminal and the report alike."""

from collections.abc import Sequence

from firedamp.units import format_duration, format_time
from firedamp_trainer.evaluation.accuracy import Accuracy
from firedamp_trainer.evaluation.warnings import ENOUGH_CROSSINGS, Tally, WarningTable

NOISE = 0.02
"""About the sampling error of an error ratio, on a few weeks of mine data."""
PERSISTENCE = "holding the last value (persistence)"


def is_better(ratio: float | None) -> bool:
    return ratio is not None and ratio < 1 - NOISE


def judge(ratio: float | None, baseline: str = PERSISTENCE) -> str:
    """
    >>> judge(0.83, "a linear fit")
    'This model beats a linear fit: its error is 17% lower.'
    """
    if ratio is None:
        return f"This model cannot be judged here: {baseline} makes no error on these rows."
    if is_better(ratio):
        return f"This model beats {baseline}: its error is {1 - ratio:.0%} lower."
    if ratio <= 1 + NOISE:
        return f"This model is no better than {baseline}: their errors are within {NOISE:.0%}."
    return f"This model is worse than {baseline}: its error is {ratio - 1:.0%} higher."


def summary(accuracy: Accuracy) -> list[str]:
    """The verdict, and then the figures behind it."""
    if not accuracy.scored:
        return [
            "No forecast could be scored: the history is too short, or too broken for its step."
        ]
    figures = {name: figure or 0.0 for name, figure in accuracy.figures().items()}
    return [
        judge(
            figures["rmse"] / figures["persistence_rmse"] if figures["persistence_rmse"] else None
        ),
        f"RMSE {figures['rmse']:.4g}, beside {figures['persistence_rmse']:.4g} for persistence; "
        f"MAE {figures['mae']:.4g}, beside {figures['persistence_mae']:.4g}.",
        f"The {accuracy.record.coverage:.0%} band held {figures['coverage']:.1%} of the truths.",
        f"{accuracy.scored:,} forecasts from {format_time(accuracy.record.start)} on were scored; "
        f"{figures['time_with_forecast']:.1%} of all time had a forecast.",
    ]


def judge_warnings(table: WarningTable) -> str:
    limit = f"{table.limit} ({table.threshold:g})"
    if not table.tested:
        times = {0: "never", 1: "only once"}.get(table.crossings, f"only {table.crossings} times")
        return (
            f"Warnings are untested at the limit {limit}: it was crossed {times}, "
            f"and it takes {ENOUGH_CROSSINGS} crossings to tell."
        )
    return (
        f"Of {table.crossings} crossings of the limit {limit}, warnings caught "
        f"{_caught(table.forecast)}; the naive rule caught {_caught(table.naive)}."
    )


def warning_rows(table: WarningTable) -> list[list[str]]:
    """The warning table, with its heading."""
    naive = "naive" if table.naive_level is None else f"naive: from {table.naive_level:.4g}"
    heading = ["caught", "median lead", "false a day", "false, worst week", "under warning"]
    return [["rule", *heading]] + [
        [
            rule,
            f"{tally.caught} of {table.crossings}",
            minutes(tally.median_lead_seconds),
            f"{tally.false_a_day:.2f}",
            str(tally.false_in_worst_week),
            f"{tally.time_under_warning:.1%}",
        ]
        for rule, tally in (("forecast", table.forecast), (naive, table.naive))
    ]


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table for the terminal: names on the left, figures on the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )


def minutes(seconds: float | None) -> str:
    """
    >>> minutes(1590), minutes(7200), minutes(None)
    ('26.5 min', '2h', '-')
    """
    if seconds is None:
        return "-"
    return f"{seconds / 60:.3g} min" if 60 <= seconds < 7200 else format_duration(seconds)


def _caught(tally: Tally) -> str:
    lead = f", a median of {minutes(tally.median_lead_seconds)} ahead" if tally.caught else ""
    return f"{tally.caught}{lead}"
