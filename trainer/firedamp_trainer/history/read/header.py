"""Find the table in a sheet, by telling titles, column names and units from the data."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import count, pairwise

import polars as pl

from firedamp.errors import UserError
from firedamp.text import counted
from firedamp.units import Mask
from firedamp_trainer.history import words
from firedamp_trainer.history.read.numbers import looks_like_number
from firedamp_trainer.history.read.sheets import Sheet
from firedamp_trainer.history.read.times.dates import looks_like_time
from firedamp_trainer.history.table import Notes

_SAMPLE_ROWS = 200
_TIME_UNIT = re.compile(r"ts|datetime|(?:utc|gmt)\d*|[ymdhs]{6,}")  # TS is Campbell's
Row = tuple[str | None, ...]


@dataclass(frozen=True)
class Body:
    """The rows under the header, by column name."""

    cells: dict[str, pl.Series]
    lines: pl.Series
    units: dict[str, str]

    def filter(self, keep: pl.Series | Mask) -> "Body":
        """The rows where `keep` is true."""
        cells = {name: column.filter(keep) for name, column in self.cells.items()}
        return Body(cells, self.lines.filter(keep), self.units)

    def select(self, names: list[str]) -> "Body":
        """The named columns."""
        return replace(self, cells={name: self.cells[name] for name in names})

    def count(self, test: pl.Expr) -> pl.Series:
        """How many cells of each row pass a test of `pl.all()`."""
        frame = pl.DataFrame(list(self.cells.values()) or self.lines.cast(str))
        return frame.select(pl.sum_horizontal(test)).to_series()

    def show(self, rows: pl.Series) -> str:
        """The first of some rows for a message: its line, and how it starts."""
        row = rows.arg_true()[0]
        text = ", ".join(filter(None, (column[row] for column in self.cells.values())))
        return f"line {self.lines[row]} ({text[:50]!r})"

    def note(self, rows: pl.Series, why: str, notes: Notes) -> None:
        """Say that some rows are skipped."""
        if count := int(rows.sum()):
            notes.skipped(f"{counted(count, 'row')} {why}, first {self.show(rows)}")


class NoTableError(UserError):
    """A sheet holds no readings. In a workbook, another sheet may."""


class CellKinds:
    """What each cell in the first rows looks like, and so what each column holds."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.kinds = [[_kind_of(cell) for cell in row] for row in rows]
        self.time_names = [
            {words.word(cell) for cell in row if cell} & words.TIME - {"utc"} for row in rows
        ]
        valued = [row for row in self.kinds if "number" in row or "time" in row]
        self.columns: dict[int, str] = {}
        for i, column in enumerate(zip(*valued, strict=True)):
            # Backwards, so that on a tie the data wins over the header above it.
            seen = Counter(kind for kind in reversed(column) if kind)
            if seen and (seen.total() > len(valued) / 4):
                self.columns[i] = seen.most_common(1)[0][0]

    def locate(self) -> tuple[int | None, int]:
        """The header's row, if there is one, and the first row of data."""
        data = [i for i in range(len(self.rows)) if self._is_data(i)]
        if not data:
            raise NoTableError("there are no rows of readings")
        # A title such as "From, 2026-03-13" looks like data, so allow a few such rows.
        for previous, first in pairwise([-1, *data[:10]]):
            if above := [i for i in range(previous + 1, first) if self._could_name(i)]:
                return max(above, key=self._header_score), first
        return None, data[0]

    def _is_data(self, row: int) -> bool:
        pairs = [(self.kinds[row][i], kind) for i, kind in self.columns.items()]
        times = [seen for seen, kind in pairs if kind == "time"]
        numbers = [seen for seen, kind in pairs if kind == "number" and seen]
        if times:
            # A date beside a label is a title, unless the label is how the system says "no value".
            labelled = self.kinds[row][0] == "text" and self.columns.get(0) == "number"
            labelled &= "number" not in numbers
            return "time" in times and "text" not in times and not labelled
        return numbers.count("number") > len(numbers) / 2 and not self.time_names[row]

    def _could_name(self, row: int) -> bool:
        filled = sum(self.rows[row][i] is not None for i in self.columns)
        return filled >= max(min(2, len(self.columns) - 1), 0.5 * len(self.columns), 1)

    def _header_score(self, row: int) -> tuple[int, int, int]:
        """The header has the most names. In a row that names the time, any cell is one.

        Of two such rows that word the time differently, the later gives units or types.
        """
        timed = self.time_names[row]
        named = sum(
            1 if timed or (self.kinds[row][i] == "text" and not _is_unit(cell)) else -1
            for i, kind in self.columns.items()
            if kind != "time" and (cell := self.rows[row][i])
        )
        return named, len(self.rows) - self.time_names.index(timed) if timed else 0, row

    def is_unit_row(self, row: int) -> bool:
        """Whether the cells over the numbers are mostly units, or the time's own cell is one."""
        cells = self.rows[row]
        units = [
            _is_unit(c) for i, kind in self.columns.items() if kind == "number" and (c := cells[i])
        ]
        clock = any(_TIME_UNIT.fullmatch(words.word(cell)) for cell in cells if cell)
        return "time" not in self.kinds[row] and (clock or 2 * sum(units) >= max(len(units), 1))

    def names(self, row: int) -> list[str]:
        """The header's cells. A name above a column of times alone is that of the values beside."""
        names = [words.tidy(cell or "") for cell in self.rows[row]]
        clocks = [i for i, kind in self.columns.items() if kind == "time"]
        if not clocks and self.kinds[row].count("time") > max(2, len(names) / 2):
            raise UserError("the times run along the header; transpose it, to have a row for each")
        for i in clocks:
            if i + 1 in self.columns and not names[i + 1] and not self.time_names[row]:
                names[i : i + 2] = "time", names[i]
        return names

    def is_group_row(self, row: int, names: list[str]) -> bool:
        """Whether the names need the row above them, as merged cells leave it."""
        own = [names[i] for i in self.columns]
        return len(set(own) - {""}) < len(own) and sum(map(bool, self.rows[row])) > 1


def _is_unit(cell: str) -> bool:
    return words.is_unit(cell) or cell[0] + cell[-1] in ("[]", "()", "--")


def _kind_of(cell: str | None) -> str | None:
    """Whether a cell looks like a "time", a "number" or "text"."""
    if cell is None:
        return None
    # "GMT+08:00" is no time of day, whichever sign or dash it has.
    if looks_like_time(re.sub(r"[-+\u2010-\u2015\u2212\uff0b\uff0d]\d\d?:\d\d", "", cell)):
        return "time"
    return "number" if looks_like_number(cell) else "text"


def find_body(sheet: Sheet, header_row: int | None, notes: Notes) -> Body:
    """Name the columns, and leave out what stands above the first row of data."""
    if sheet.cells.is_empty():
        raise NoTableError("the file is empty")
    header_row = sheet.header_row if header_row is None else header_row
    skip = int((sheet.lines < (header_row or 0)).sum())
    rows: list[Row] = sheet.cells.slice(skip, _SAMPLE_ROWS).rows()
    if header_row and (not rows or sheet.lines[skip] != header_row):
        raise UserError(f"--header-row {header_row} names a line that is empty or past the end")
    kinds = CellKinds(rows)
    if header_row is None:
        header, first = kinds.locate()
    else:
        header, first = (0, 1) if header_row else (None, 0)

    names, units = [""] * sheet.cells.width, dict[int, str]()
    used = [header]
    if header is not None:
        names = kinds.names(header)
        if header and kinds.is_group_row(header - 1, names):
            names = _with_groups(names, rows[header - 1])
            used.append(header - 1)
        # The row of units is not known to stand above the data if the header was named.
        for below in filter(
            kinds.is_unit_row, range(len(rows))[header + 1 : max(first, header + 2)]
        ):
            units = {i: c.strip("()[]") for i, c in enumerate(rows[below]) if c and c != "-"}
            used.append(below)
            first = max(first, below + 1)
            break
    elif header_row is None:
        notes.read("no header, so the columns are numbered; --header-row names its line")
    if above := [i for i in range(skip + first) if i - skip not in used]:
        start = words.quoted([next(filter(None, sheet.cells.row(above[0])))])
        notes.skipped(f"{counted(len(above), 'line')} above the data, starting with {start}")
    body = _named(sheet, skip + first, names, units, notes)
    return body if header is None else _without_repeated_headers(body, rows[header], notes)


def _with_groups(names: list[str], above: Row) -> list[str]:
    """Complete the names that are empty or not their column's alone.

    >>> _with_groups(["", "CH4", "CO", "CH4"], ("Time", "Corner", None, "Return"))
    ['Time', 'Corner CH4', 'CO', 'Return CH4']
    """
    groups = pl.Series(above, dtype=pl.String).forward_fill()
    return [
        words.tidy(f"{group or ''} {name}" if name and names.count(name) > 1 else name or own or "")
        for name, own, group in zip(names, above, groups, strict=True)
    ]


def _named(sheet: Sheet, first: int, names: list[str], units: dict[int, str], notes: Notes) -> Body:
    body = Body({}, sheet.lines[first:], {})
    if body.lines.is_empty():
        raise NoTableError("there are no rows of readings")
    spilled = pl.repeat(False, len(body.lines), eager=True)
    for i, (name, column) in enumerate(zip(names, sheet.cells[first:], strict=True)):
        if not name and not column.count():
            continue
        if any(names) and not any(names[i:]) and not sheet.typed:
            spilled |= column.str.contains(r"^[-+]?\d").fill_null(False)
            if spilled.any():
                continue
        twin = name = name or f"column {i + 1}"
        if name in body.cells:
            name = next(n for k in count(2) if (n := f"{twin} ({k})") not in body.cells)
            if words.word(twin) not in words.TIME and not words.is_status(twin):
                notes.flag(f"two columns are named {twin!r}; the later is {name!r}")
        body.cells[name] = column
        if unit := units.get(i) or words.unit_in(name):
            body.units[name] = words.tidy(unit)
    if not spilled.any():
        return body
    # Which cell of such a row is the extra one cannot be known, so none of them is trusted.
    why = "with more values than the header has names"
    if spilled.sum() > max(1, len(spilled) / 20):
        raise UserError(
            f"there are {spilled.sum():,} rows {why}, first {body.show(spilled)}; if commas are "
            "both the decimal mark and the separator, export with semicolons; if the header is "
            "elsewhere, pass --header-row"
        )
    body.note(spilled, why, notes)
    return body.filter(~spilled)


def _without_repeated_headers(body: Body, header: Row, notes: Notes) -> Body:
    """Drop the header where pages or joined files repeat it, provided that it is the same."""
    names = [cell for cell in header if _kind_of(cell) == "text"]
    again = body.count(pl.all().is_in(names)) > 1
    again |= body.count(pl.all().is_in(words.called(words.TIME, filter(None, names)))) > 0
    if not again.any():
        return body
    # With a date in it, a row is a footer, or the reading of a sensor that is called "time".
    again &= body.count(pl.all().str.contains(r"^\d+[-/.:]\d+[-/.:]\d|^1\d{9}")) == 0
    for row in again.arg_true():
        cells = [column[row] for column in body.cells.values() if column[row]]
        if len(cells) > 1 and cells != list(filter(None, header)):
            raise UserError(
                f"line {body.lines[row]} starts another table, with other columns; "
                "put each table in a file of its own"
            )
    body.note(again, "with the header again", notes)
    return body.filter(~again)
