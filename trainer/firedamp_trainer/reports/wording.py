"""Figures as plain sentences and tables, for the terminal and the report alike."""

from firedamp.units import format_local, rough_duration
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.timeline import WarningCounts
from firedamp_trainer.backtesting.tradeoff import MOST_UNDER_WARNING, CurvePoint
from firedamp_trainer.backtesting.warnings import ENOUGH_CROSSINGS, WarningTable


def summary(accuracy: Accuracy, timezone: str | None) -> list[str]:
    if not accuracy.scored:
        return []
    start = format_local(accuracy.record.start, timezone)
    figures = {name: figure or 0.0 for name, figure in accuracy.figures().items()}
    return [
        f"RMSE {figures['rmse']:.4g}, beside {figures['persistence_rmse']:.4g} for persistence "
        f"and {figures['baseline_rmse']:.4g} for the best running mean; "
        f"MAE {figures['mae']:.4g}, beside {figures['persistence_mae']:.4g}.",
        f"The {accuracy.record.coverage:.0%} band held {figures['coverage']:.1%} of the truths.",
        f"{accuracy.scored:,} forecasts from {start} on were scored; "
        f"{figures['time_with_forecast']:.1%} of all time had a forecast.",
    ]


def limit_name(table: WarningTable) -> str:
    return f"the limit {table.limit} ({table.threshold:g})"


def crossings(table: WarningTable) -> str:
    if not table.tested:
        times = {0: "never crossed", 1: "crossed only once"}
        return (
            f"Warnings are untested by real crossings: {limit_name(table)} was "
            f"{times.get(table.crossings, f'crossed only {table.crossings} times')}, "
            f"and it takes {ENOUGH_CROSSINGS} crossings to tell."
        )
    return (
        f"Of {table.crossings} crossings of {limit_name(table)}, warnings caught "
        f"{_caught(table.forecast)}; the naive rule caught {_caught(table.naive)}."
    )


def crossing_rows(table: WarningTable) -> list[list[str]]:
    """The warning table, with its heading."""
    naive = "naive" if table.naive_level is None else f"naive: from {table.naive_level:.4g}"
    heading = ["caught", "median lead", "false a day", "false, worst week", "under warning"]
    return [["rule", *heading]] + [
        [
            rule,
            f"{counts.caught} of {table.crossings}",
            duration(counts.median_lead_seconds),
            f"{counts.false_a_day:.2f}",
            str(counts.false_in_worst_week),
            f"{counts.time_under_warning:.1%}",
        ]
        for rule, counts in (("forecast", table.forecast), (naive, table.naive))
    ]


def drills(table: WarningTable) -> str:
    if not table.drills.count:
        return f"No simulated drill was possible at {limit_name(table)}: {table.drills.why_none}."
    lengths = sorted({each.rise_seconds for each in table.drills.each})
    span = " to ".join(dict.fromkeys(map(duration, (lengths[0], lengths[-1]))))
    kind = ("fall" if table.low else "rise") + "s" * (table.drills.count > 1)
    return (
        f"Drills: {table.drills.count} simulated {kind} to {limit_name(table)}, "
        f"of {span}, laid over the real rows."
    )


def drill_rows(table: WarningTable) -> list[list[str]]:
    """With a heading, and none without drills. False warnings are those on the real rows."""
    if not (count := table.drills.count):
        return []
    rules = ("forecast", table.published), (_margin(table, table.margin), table.margin)
    return [["simulated", "mean notice", "missed", "real false a week"]] + [
        [
            rule,
            duration(point.drill_notice_seconds),
            f"{point.drills_missed} of {count}",
            f"{point.false_a_week:.1f}",
        ]
        for rule, point in rules
    ]


def setting_rows(table: WarningTable) -> list[list[str]]:
    """A few points of the curve, with the present value and the budget's among them."""
    marks = {
        table.budget and table.budget.warn_probability: " (budget)",
        table.warn_probability: " (now)",
    }
    time = "mean lead" if table.tested else "simulated notice"
    return [["warn_probability", time, "false a week", "under warning"]] + [
        [
            f"{point.setting:g}{marks.get(point.setting, '')}",
            duration(table.warning_seconds(point)),
            f"{point.false_a_week:.1f}",
            f"{point.time_under_warning:.1%}",
        ]
        for point in table.curves.forecast
        if point.setting in (*marks, 0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9)
    ]


def budget(table: WarningTable) -> str | None:
    if not (found := table.budget):
        return None
    asked = f"a budget of {found.false_a_week:g} false a week at {limit_name(table)}"
    if not found.forecast:
        text = (
            f"No warn_probability fits {asked}, "
            f"with at most {MOST_UNDER_WARNING:.0%} of the time under warning."
        )
    else:
        text = f"warn_probability = {found.forecast.setting:g} fits {asked}: "
        text += f"{_gives(table, found.forecast)}."
        text += f" The best plain {_margin(table, found.margin)}: {_gives(table, found.margin)}."
    if found.enough_rows:
        return text
    needed = (
        f"it takes {days(found.days_needed)}"
        if found.days_needed
        else "no length of time proves a rate of 0"
    )
    return (
        f"The rows are too few to tell: they hold {days(table.days)} of readings, and {needed}. "
        f"On these rows alone: {text}"
    )


def duration(seconds: float | None) -> str:
    return "-" if seconds is None else rough_duration(seconds, digits=3)


def days(count: float) -> str:
    """
    >>> days(0.25), days(1), days(20.96)
    ('6 h', '1 day', '20.9 days')
    """
    if count < 1:
        return duration(count * 86400)
    shown = int(10 * count) / 10  # rounded down, so that too few never read as enough
    return f"{shown:g} day{'s' * (shown != 1)}"


def rate(false_a_week: float) -> str:
    return f"{false_a_week:.1f} a week" if false_a_week else "none"


def _margin(table: WarningTable, point: CurvePoint) -> str:
    return f"margin ({point.setting:.4g} or {'less' if table.low else 'more'})"


def _gives(table: WarningTable, point: CurvePoint) -> str:
    cost = f"{point.false_a_week:.1f} false a week"
    if (seconds := table.warning_seconds(point)) is None:
        return cost
    source = "real crossings" if table.tested else "simulated drills"
    return f"{cost}, and a mean warning time of {duration(seconds)} in {source}"


def _caught(counts: WarningCounts) -> str:
    lead = f", a median of {duration(counts.median_lead_seconds)} ahead" if counts.caught else ""
    return f"{counts.caught}{lead}"
