"""Split a table's rows into sensors: one for each column, or for each label in a column."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from firedamp.errors import UserError
from firedamp.text import counted
from firedamp.units import Floats
from firedamp_trainer.history import words
from firedamp_trainer.history.read.header import Body
from firedamp_trainer.history.read.labels import Labels
from firedamp_trainer.history.read.numbers import NumberFormat, read_numbers
from firedamp_trainer.history.read.times.columns import spells_time
from firedamp_trainer.history.table import Notes

_SPELLS_EMPTY = r"(?i)^\W*(?:nan|n/?a|null|none|[\W\d]*)$"


@dataclass
class Readings:
    """What one sheet holds of one sensor, in the order in which it was recorded."""

    name: str
    times: Floats
    """In a sheet without times, the rows' numbers."""
    values: Floats
    unit: str | None


def read_columns(
    body: Body, times: Floats | None, marked: pl.Series, spelling: NumberFormat, notes: Notes
) -> list[Readings]:
    """A sensor for each column of numbers. `marked` are the rows that lost a bad reading."""
    read, skipped = {}, dict[str, list[str]]()
    blank = np.ones(len(marked), bool)
    for name, cells in body.cells.items():
        if not cells.count():
            reason = "with no values"
        elif (numbers := read_numbers(name, cells, body.lines, spelling, notes)) is None:
            reason = "of text"
        elif _counts_rows(name, numbers[0]):
            reason = "of row numbers"
        elif times is not None and spells_time(name, numbers[0], times):
            reason = "with the time again"
        else:
            read[name] = numbers
            blank &= np.isnan(numbers[0])
            continue
        skipped.setdefault(reason, []).append(name)
    for reason, names in skipped.items():
        notes.skipped(f"{counted(len(names), 'column')} {reason}: {words.quoted(names)}")

    # Words in place of a row's readings are an event, a fault or a footer, and its time is none.
    said = ~pl.all().str.contains(_SPELLS_EMPTY) & ~pl.all().is_in(spelling.missing)
    worded = blank.copy()
    worded[blank] = body.filter(blank).count(said) > 0
    if times is not None and len(times) > 3:  # so is a date of printing, which is out of step
        *steps, last = np.abs(np.diff(times[-20:]))
        worded[-1] |= blank[-1] and last > 2 * max(steps)
    if read:
        body.note(~marked & pl.Series(worded), "with text and no reading", notes)
    kept = ~(worded | (blank & marked.to_numpy()))
    times = np.arange(kept.sum(), dtype=float) if times is None else times[kept]
    return [
        Readings(name, times, values[kept], unit or body.units.get(name))
        for name, (values, unit) in read.items()
    ]


def _counts_rows(name: str, values: Floats) -> bool:
    named = words.is_unnamed(name) or words.word(name) in words.COUNTER
    return named and len(values) > 2 and bool(np.mean(np.abs(np.diff(values)) == 1) > 0.9)


def by_label(
    body: Body, labels: Labels, dated: pl.Series, notes: Notes
) -> Iterator[tuple[pl.Series, Body]]:
    """Each label's dated rows, and their values as columns under its sensors' names."""
    by = " and ".join(map(repr, labels.columns))
    notes.read(f"one row a reading, with the sensor in {by}")
    if unused := [n for n in body.cells if n not in (*labels.columns, *labels.values, labels.unit)]:
        notes.skipped(f"the other columns: {words.quoted(unused)}")
    body.note(dated & labels.codes.is_null(), f"with no sensor in {by}", notes)
    values = [name for name in labels.values if name in body.cells]  # less any status
    groups = labels.codes.to_frame("label").with_row_index().filter(dated).drop_nulls()
    for (label,), group in groups.group_by("label", maintain_order=True):
        yield group["index"], _sensor(label, body, group["index"], values, labels.unit)


def _sensor(label: str, body: Body, rows: pl.Series, values: list[str], unit: str | None) -> Body:
    stated = body.cells[unit].gather(rows).drop_nulls().unique().sort().to_list() if unit else []
    if len(set(map(words.fold, stated))) > 1:
        raise UserError(f"{label!r} mixes the units {words.quoted(stated)}; export it in one")
    cells, units = {}, {}
    for column in values:
        name = label if len(values) == 1 else f"{label} {column}"
        cells[name] = body.cells[column].gather(rows)
        if known := next(iter(stated), None) or body.units.get(column) or words.unit_in(name):
            units[name] = words.tidy(known)
    return Body(cells, body.lines.gather(rows), units)
