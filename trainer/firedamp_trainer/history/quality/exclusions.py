"""Periods that are no measurement: listed by `inspect`, edited, and read by `--exclude`."""

import csv
from codecs import BOM_UTF8
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from firedamp.errors import UserError
from firedamp.text import counted
from firedamp.times import parse_time
from firedamp.units import format_local, format_time, zone_label
from firedamp_trainer.history import words
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.read.labels import unguarded
from firedamp_trainer.history.read.sheets import read_sheets
from firedamp_trainer.history.read.times.cells import read_times
from firedamp_trainer.history.read.times.zones import zone_name
from firedamp_trainer.history.table import ExcludedPeriod, History, Note, Notes

LIKELY = "likely calibration"
_WIDEST_ZONE_SECONDS = 14 * 3600
_PREFACE = """\
# Periods that look like calibrations. Check each against the maintenance log:
# a real outburst that stays in this list is hidden from training and scoring.
# Delete the rows that were real gas and add any that are missing; then pass this file as --exclude.
# Both ends are included. A sensor of * stands for all.
"""
_ZONE_LINE = "# Times are local and need no offset in a row that you add. Time zone: "
_CHECKED_LINE = "# What this list lacks is taken as real gas in the period: "


def write_periods(
    path: Path,
    periods: Iterable[ExcludedPeriod],
    timezone: str | None = "UTC",
    checked: Iterable[float] = (),
) -> None:
    """Write a new file. One that exists may hold the user's edits, and raises FileExistsError.

    `checked` is the first and last time of the rows that were searched for these periods.
    """
    # The byte-order mark is how Excel knows UTF-8.
    with path.open("x", encoding="utf-8-sig", newline="") as file:
        file.write(_PREFACE)
        if timezone not in (None, "UTC"):
            file.write(f"{_ZONE_LINE}{zone_label(timezone)}\n")
        if span := " to ".join(_listed_time(end, timezone) for end in checked):
            file.write(f"{_CHECKED_LINE}{span}\n")
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["sensor", "start", "end", "note"])
        for period in periods:
            name = period.column or "*"
            guarded = f"'{name}" if name[0] in "=+-@" else name
            ends = (_listed_time(end, timezone) for end in (period.start, period.end))
            writer.writerow([guarded, *ends, period.reason])


def _listed_time(seconds: float, timezone: str | None) -> str:
    """A history with no zone gets a list with none, so both move together once a zone is given."""
    if timezone is None:
        return format_time(seconds).replace("T", " ").removesuffix("Z")
    return format_local(seconds, timezone)


def read_periods(
    path: Path, history: History, named: Container[str], options: ReadOptions, notes: list[Note]
) -> list[ExcludedPeriod]:
    """The periods in a file, which may have been through a spreadsheet since it was written.

    With them comes the one that the list has `checked`, so that a deleted row stays deleted.
    `named` holds the folded names in the history's files, of sensors with no reading too.
    """
    times = history.require_times()
    whole = ExcludedPeriod(None, float(times[0]), float(times[-1]), checked=True)
    if not path.read_bytes().strip(BOM_UTF8 + b" \r\n"):
        return [whole]
    sheet = read_sheets(path, ReadOptions(), Notes())[0]
    lines = list(zip(sheet.lines, sheet.cells.rows(), strict=False))
    rows = [
        (line, row)
        for line, row in lines
        if not (row[0] or "").startswith("#") or row[0] in history.columns
    ]
    headers = ([words.word(cell or "") for cell in row] for _, row in rows)
    at, header = next(
        ((i, h) for i, h in enumerate(headers) if {"start", "end"} <= set(h)), (0, [])
    )
    if rows and "sensor" not in header:
        raise UserError("there is no header with the columns sensor, start and end")
    entries = [(line, dict(zip(header, row, strict=True))) for line, row in rows[at + 1 :]]

    def stated(label: str) -> str:
        cells = (row[0] or "" for _, row in lines)
        return next((cell.removeprefix(label) for cell in cells if cell.startswith(label)), "")

    named_zone = stated(_ZONE_LINE)
    zone = zone_name(named_zone) if named_zone else None
    if zone and history.timezone is None:
        text = (
            f"{path.name!r} is in {named_zone}, and the history is read as UTC, so its periods "
            f"may cover the wrong rows; pass --timezone {named_zone}"
        )
        notes.append(Note("flag", text))
    periods = []
    if span := stated(_CHECKED_LINE):
        first, _, last = span.partition(" to ")
        since, until = (parse_time(each, history.timezone) for each in (first, last))
        periods.append(replace(whole, start=since, end=until))
    elif not entries or any(LIKELY in (entry.get("note") or "") for _, entry in entries):
        periods.append(whole)  # it began as a list of `inspect`, and does not say of which rows
    if not entries:
        return periods
    ends = pl.Series(
        [entry[key] for key in ("start", "end") for _, entry in entries], dtype=pl.String
    )
    clock = ReadOptions(timezone=zone or options.timezone, date_order=options.date_order)
    starts, stops = read_times(ends, clock, np.arange(len(ends)), Notes()).seconds.reshape(2, -1)
    for (line, entry), start, end in zip(entries, starts, stops, strict=True):
        if not start <= end:
            raise UserError(f"line {line} needs a start, and an end that is no earlier")
        if not entry["sensor"]:
            raise UserError(f"line {line} names no sensor; write * for all of them")
        name = unguarded(entry["sensor"])
        try:
            column = None if name == "*" else history.resolve(name)
        except UserError as error:
            # A list outlives its sensors. A misspelling matters only if it could hide a reading.
            if words.fold(name) not in named and start <= times[-1] and end >= times[0]:
                raise UserError(f"line {line}: {error}") from None
            column = words.tidy(name)
        periods.append(
            ExcludedPeriod(column, float(start), float(end), words.tidy(entry.get("note") or ""))
        )
    return periods


def exclude(history: History, periods: Sequence[ExcludedPeriod]) -> History:
    """Set the readings in these periods aside, with any that are already, and note it."""
    times, notes = history.require_times(), Notes()
    columns, aside = dict(history.columns), dict(history.set_aside)
    # A list for the whole mine holds periods of other months, and of sensors with no reading here.
    near = times[0] - _WIDEST_ZONE_SECONDS, times[-1] + _WIDEST_ZONE_SECONDS
    checked = [period for period in periods if period.checked]
    listed = [period for period in periods if not period.checked]
    periods = [
        period
        for period in listed
        if period.column in (None, *columns) and period.start <= near[1] and period.end >= near[0]
    ]
    if unused := len(listed) - len(periods):
        notes.skipped(
            f"{counted(unused, 'excluded period')} of other dates, or of sensors with no reading"
        )
    idle, count = set(periods), 0
    for name, values in history.columns.items():
        inside = np.zeros(len(times), bool)
        for period in periods:
            if period.column in (None, name):
                rows = slice(
                    times.searchsorted(period.start), times.searchsorted(period.end, "right")
                )
                inside[rows] = True
                if not np.isnan(values[rows]).all():
                    idle.discard(period)
        if inside.any():
            columns[name] = np.where(inside, np.nan, values)
            aside[name] = np.where(inside, history.recorded(name), aside.get(name, np.nan))
            count += int(np.isfinite(values[inside]).sum())
    notes.skipped(f"{counted(count, 'reading')} in {counted(len(periods), 'excluded period')}")
    if idle:
        notes.flag(
            f"{counted(len(idle), 'excluded period')} with no reading, first from "
            f"{format_local(min(period.start for period in idle), history.timezone)}; "
            "was the list made with another --timezone?"
        )
    excluded = (*history.excluded, *periods, *checked)
    return replace(history, columns=columns, excluded=excluded, set_aside=aside).noted(*notes)
