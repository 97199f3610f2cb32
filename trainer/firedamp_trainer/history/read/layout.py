"""One sheet: which rows hold readings, and when each was taken."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from firedamp.errors import UserError
from firedamp.text import counted
from firedamp.units import Floats
from firedamp_trainer.history import words
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.read.header import Body, NoTableError, find_body
from firedamp_trainer.history.read.influx import influx_readings
from firedamp_trainer.history.read.labels import find_labels, find_turns
from firedamp_trainer.history.read.numbers import NumberFormat
from firedamp_trainer.history.read.sensors import Readings, by_label, read_columns
from firedamp_trainer.history.read.sheets import Sheet
from firedamp_trainer.history.read.status import screen
from firedamp_trainer.history.read.times.cells import mostly, sample_of
from firedamp_trainer.history.read.times.columns import (
    TimeColumn,
    choose_time_column,
    find_time_columns,
)
from firedamp_trainer.history.read.times.dates import looks_like_time
from firedamp_trainer.history.read.times.zones import runs_backwards
from firedamp_trainer.history.table import ExcludedPeriod, Notes

_CALIBRATION_REMARKS = ["maintenance", "calibrating"]


class Export:
    """What one sheet holds."""

    def __init__(self, name: str, body: Body, notes: Notes) -> None:
        self.name, self.rows, self.notes = name, len(body.lines), notes
        self.dated = self.zoned = True
        self.date_order: str | None = None
        self.sensors: list[Readings] = []
        self.names = list(body.cells)
        """Every column and sensor that the sheet names, even if it has no reading."""
        self.calibrations: list[ExcludedPeriod] = []
        """Those that the gateway marked, in a sheet from `firedamp export --all`."""
        self.unsettled: list[str] = []


def read_export(sheet: Sheet, options: ReadOptions, need_times: bool) -> Export:
    """Read one sheet."""
    notes = Notes()
    laid_out = options.header_row is not None or options.sensor_column or options.value_column
    body = (not laid_out and influx_readings(sheet)) or find_body(sheet, options.header_row, notes)
    export = Export(sheet.name, body, notes)
    spelling = NumberFormat.of(body.cells.values(), options.decimal, sheet.typed, options.missing)
    any_marked = False
    for clock, part in _by_time_column(body, options, need_times, notes):
        if clock is None:
            export.dated = False
            marked = _summaries(part)
            part.note(marked, "of totals", notes)
            part, marked = part.filter(~marked), marked.filter(~marked)
            if options.good or options.quality_column:
                part, marked = screen(part, None, options, notes)
            export.sensors += read_columns(part, None, marked, spelling, notes)
            continue
        labels = find_labels(part, clock.cells, options)
        earlier = len(notes)
        owners = labels.codes.to_physical().fill_null(0).to_numpy() if labels else None
        times = clock.read(options, owners, notes)
        export.zoned &= times.zoned
        export.date_order = times.date_order
        dated = pl.Series(np.isfinite(times.seconds))
        explained = any(note.kind == "skipped" for note in notes[earlier:])
        # A sensor with its own time column may end before the others.
        undated = ~dated & (clock.cells.is_not_null() | (part.count(pl.all().is_not_null()) > 0))
        _account_for_undated(body, clock.cells, undated, explained, notes)
        part, marked = screen(part, labels, options, notes)
        any_marked |= marked.any()
        if not labels and not options.sensor_column and (turns := find_turns(part)):
            export.unsettled.append(
                f"{turns!r} goes round in turn, and the readings leap with it, as when one "
                f"analyser serves several tubes; pass --sensor-column {turns!r} to keep them "
                "apart, or --sensor-column none if it is a reading itself"
            )
        for rows, own in (
            by_label(part, labels, dated, notes)
            if labels
            else [(dated.arg_true(), part.filter(dated))]
        ):
            seconds = times.seconds[rows.to_numpy()]
            export.sensors += read_columns(own, seconds, marked.gather(rows), spelling, notes)
            export.names += own.cells
            if labels and "remark" in part.cells:
                export.calibrations += _marked_calibrations(
                    own, part.cells["remark"].gather(rows), seconds
                )
    if not any(np.isfinite(sensor.values).any() for sensor in export.sensors):
        if any_marked:
            raise NoTableError("its status marks every reading as bad; --good names the good codes")
        raise NoTableError(f"no column holds numbers; there are {words.quoted(body.cells)}")
    for sensor in export.sensors:
        if runs_backwards(sensor.times):
            sensor.times, sensor.values = sensor.times[::-1], sensor.values[::-1]
    return export


def _marked_calibrations(own: Body, remarks: pl.Series, times: Floats) -> Iterator[ExcludedPeriod]:
    """Each run of a sensor's readings whose remark says that it was being calibrated."""
    order = np.argsort(times, kind="stable")
    marked = remarks.is_in(_CALIBRATION_REMARKS).fill_null(False).to_numpy()[order]
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    for start, end in times[order[edges - np.array([0, 1])]].tolist():
        yield from (
            ExcludedPeriod(name, start, end, "declared on the gateway") for name in own.cells
        )


def _by_time_column(
    body: Body, options: ReadOptions, need_times: bool, notes: Notes
) -> Iterator[tuple[TimeColumn | None, Body]]:
    """Each time column, with the columns that it dates."""
    clocks = find_time_columns(body, options)
    names = list(body.cells)
    if not clocks:
        if need_times:
            raise NoTableError(
                f"no column holds dates; there are {words.quoted(names)}. Name the time with "
                "--time, and add --time-unit if it is a count from some start"
            )
        notes.read("no time column, so the rows keep their order")
        yield None, body
        return
    timed = [name for clock in clocks for name in clock.names]
    starts = [names.index(clock.names[0]) for clock in clocks]
    spans = [[n for n in names[a:b] if n not in timed] for a, b in pairwise([*starts, len(names)])]
    # Trend exports give each sensor a time column of its own. But a logger's "ch4_TMx" is when
    # that sensor peaked, and dates no column after it.
    alike = len(clocks) > 1 and starts[0] == 0 and len(set(map(len, spans))) == 1
    if alike and spans[0] and not re.search("_TM[xn]", timed[-1]):
        yield from zip(clocks, map(body.select, spans), strict=True)
        return
    chosen = choose_time_column(clocks, options)
    notes.read(f"the time from {' and '.join(map(repr, chosen.names))}")
    if others := [name for name in timed if name not in chosen.names]:
        notes.skipped(f"other times, in {words.quoted(others)}; --time picks one")
    yield chosen, body.select([n for n in names if n not in timed])


def _account_for_undated(
    body: Body, cells: pl.Series, undated: pl.Series, told: bool, notes: Notes
) -> None:
    """A footer or a few broken rows are skipped. Many mean that we misread the column."""
    count, rows = int(undated.sum()), len(undated)
    broken = not told and mostly(
        [looks_like_time(cell) for cell in sample_of(cells.filter(undated))]
    )
    if count == rows or count > (max(2, rows / 10) if broken else max(20, rows / 2)):
        raise (NoTableError if count == rows else UserError)(
            f"{counted(count, 'row')} of {rows:,} without a valid time, such as "
            f"{body.show(undated)}; check --time, --date-order and --time-unit"
        )
    body.note(undated, "without a usable time", notes)


def _summaries(body: Body) -> pl.Series:
    """The rows at the foot of a table without times that are labelled as totals."""
    labelled = pl.all().str.to_lowercase().str.replace_all(r"\(.*|\W", "").is_in(words.SUMMARY)
    return (body.count(labelled) > 0) & (body.lines + 10 > int(body.lines[-1]))
