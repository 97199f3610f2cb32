"""Figures as plain sentences and tables, for the terminal and the report alike."""

from firedamp.text import counted
from firedamp.units import format_local, rough_duration
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.tradeoff import CurvePoint
from firedamp_trainer.backtesting.warnings import WarningTable
from firedamp_trainer.reports.tables import Table, headed


def summary(accuracy: Accuracy, timezone: str | None) -> list[str]:
    start = format_local(accuracy.record.start, timezone)
    ours, held = accuracy.errors, accuracy.persistence
    return [
        f"RMSE {ours.rmse:.4g}, beside {held.rmse:.4g} for persistence "
        f"and {accuracy.baseline[0]:.4g} for the best running mean; "
        f"MAE {ours.mae:.4g}, beside {held.mae:.4g}.",
        f"The {accuracy.record.coverage:.0%} band held {accuracy.coverage:.1%} of the truths.",
        f"{accuracy.scored:,} forecasts from {start} on were scored; "
        f"{accuracy.time_with_forecast:.1%} of all time had a forecast.",
    ]


def limit_name(table: WarningTable) -> str:
    return f"the limit {table.limit} ({table.threshold:g})"


def evidence(table: WarningTable) -> str:
    """What the warnings at a limit were tested on."""
    real = f"Real crossings: {table.crossings} in {days(table.days)}"
    real += "." if table.tested else ", which is too few to go by."
    if not table.drills.count:
        return f"No drill was possible at {limit_name(table)}: {table.drills.why_none}. {real}"
    rises = counted(table.drills.count, f"simulated {'fall' if table.low else 'rise'}")
    return f"Drills: {rises} to {limit_name(table)}, laid over real readings. {real}"


def rule_rows(table: WarningTable) -> Table:
    """The published warnings beside both simple rules."""
    rules = {_rule(table, point): point for point in (table.margin, table.record)}
    return point_rows(
        {"firedamp": table.published} | rules, table.drills.count, table.crossings, table.days
    )


def point_rows(points: dict[str, CurvePoint], drills: int, crossings: int, in_days: float) -> Table:
    """With a heading."""
    rows = []
    for name, point in points.items():
        row = {"": name}
        if drills:
            row["notice in drills"] = duration(point.drill_notice_seconds)
            row["drills missed"] = f"{point.drills_missed} of {drills}"
        if crossings:
            row["crossings caught"] = f"{point.caught} of {crossings}"
            row["mean lead"] = duration(point.mean_lead_seconds)
        row[f"false in {days(in_days)}"] = str(point.false_warnings)
        row["time under warning"] = f"{point.time_under_warning:.1%}"
        rows.append(row)
    return headed(rows)


def performance(table: WarningTable, rule: CurvePoint | None) -> str:
    """The figures behind a verdict."""
    text = f"They gave {_gives(table, table.published)}."
    if rule:
        return (
            f"{text} Counting false ones, the better simple rule, to {_rule(table, rule)}, gave "
            f"{duration(table.warning_seconds(rule))}, with {rule.false_warnings} false."
        )
    if table.tested or table.drills.count:
        text += " Neither simple rule gave notice without warning too much."
    return text


def budget(table: WarningTable) -> str | None:
    if not (found := table.budget):
        return None
    text = f"No fixed warn_probability fits {found.false_a_week:g} false a week."
    if best := found.forecast:
        text = f"With hindsight, warn_probability = {best.setting:g} fits: {_gives(table, best)}."
    if not found.enough_rows:
        text += f" The rows are too few to tell: it takes {days(found.days_needed)}."
    return text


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


def false_warnings(count: int, in_days: float) -> str:
    """A rate would blow up a few warnings, or a few days.

    >>> false_warnings(5, 1), false_warnings(12, 28)
    ('5 false warnings in 1 day', '12 false warnings in 28 days (3.0 a week)')
    """
    rate = f" ({7 * count / in_days:.1f} a week)" if count >= 10 and in_days >= 14 else ""
    return f"{counted(count, 'false warning')} in {days(in_days)}{rate}"


def _rule(table: WarningTable, point: CurvePoint) -> str:
    return "warn past the week's record" if point is table.record else f"warn at {point.setting:g}"


def _gives(table: WarningTable, point: CurvePoint) -> str:
    cost = false_warnings(point.false_warnings, table.days)
    if not (table.tested or table.drills.count):
        return cost
    source = (
        f"{table.crossings} real crossings"
        if table.tested
        else counted(table.drills.count, "simulated drill")
    )
    return f"a mean notice of {duration(table.warning_seconds(point))} in {source}, with {cost}"
