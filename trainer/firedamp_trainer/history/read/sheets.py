"""Read a file of any kind as sheets of text cells, so that all formats share the later steps."""

import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastexcel
import polars as pl

from firedamp.errors import UserError
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.read.delimited import read_delimited
from firedamp_trainer.history.read.limits import check_size
from firedamp_trainer.history.read.workbook import as_shown
from firedamp_trainer.history.table import Notes
from firedamp_trainer.history.words import fold, quoted

_PADDING = " \t\r\n\0\u00a0\u3000\ufeff\u200b"


@dataclass(frozen=True, eq=False)
class Sheet:
    """The rows that hold anything. An empty cell is null."""

    name: str
    cells: pl.DataFrame
    lines: pl.Series
    """Each row's number, as the user's editor shows it."""
    typed: bool = False
    """The file stored numbers as numbers, so a point in one is a decimal point."""
    header_row: int | None = None
    """Known where the format keeps the names apart from the rows."""
    zone: str | None = None
    """The zone that a frame keeps its times in."""


def read_sheets(path: Path, options: ReadOptions, notes: Notes) -> list[Sheet]:
    """A file's sheets. Its first bytes give its kind, since an .xls is often really text."""
    try:
        if path.exists() and not path.is_file():
            raise UserError("this is not a file; name the exports themselves")
        check_size(size_bytes=path.stat().st_size)
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            scan = pl.scan_parquet(path.resolve(), glob=False)
            return [typed_sheet(path.stem, scan, scan.collect_schema().names())]
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return _workbook(path, options.sheet, notes)
        if magic.startswith((b"\x1f\x8b", b"Rar!", b"7z\xbc\xaf")):
            raise UserError("this is an archive; unpack it first")
        return [_sheet(path.stem, read_delimited(path, options.encoding, notes))]
    except OSError as error:
        raise UserError(f"cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, fastexcel.FastExcelError):
        raise UserError(
            "this is no Excel workbook, or it is damaged or locked; save it again, or as CSV"
        ) from None
    except pl.exceptions.PolarsError as error:
        raise UserError(f"the file is damaged: {str(error).splitlines()[0]}") from None


def _sheet(name: str, batches: Iterable[pl.DataFrame], **known: Any) -> Sheet:
    """The first column of a batch numbers its lines. Only one batch is ever held twice."""
    frames = [pl.DataFrame(schema={"line": int})]
    for batch in batches:
        batch.columns = ["line", *map(str, range(batch.width - 1))]
        cell = pl.exclude("line").str.strip_chars(_PADDING)
        # A file that went through a spreadsheet with the wrong separator has cells of bare commas.
        cells = pl.when(cell.str.strip_chars(",;") != "").then(cell)
        tidied = batch.select(pl.col("line").cast(int), cells)
        frames.append(tidied.filter(pl.any_horizontal(False, pl.exclude("line").is_not_null())))
    frame = pl.concat(frames, how="diagonal")
    return Sheet(name, frame.drop("line"), frame["line"], **known)


def typed_sheet(name: str, table: pl.LazyFrame, names: list[str]) -> Sheet:
    """A Parquet file or a frame, whose columns have these names."""
    check_size(rows=table.select(pl.len()).collect().item(), columns=len(names))

    def text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
        if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
            return pl.lit(kind.base_type().__name__)
        return (column.fill_nan(None) if kind.is_float() else column).cast(pl.String)

    kinds = table.collect_schema().dtypes()
    columns = {str(i): text(pl.nth(i), kind) for i, kind in enumerate(kinds)}
    zone = next(filter(None, (getattr(kind, "time_zone", None) for kind in kinds)), None)
    header = pl.DataFrame([[1, *names]], orient="row")
    batches = table.select(**columns).with_row_index("line", 2).collect_batches()
    return _sheet(name, chain([header], batches), typed=True, header_row=1, zone=zone)


def _workbook(path: Path, chosen: str | None, notes: Notes) -> list[Sheet]:
    book = fastexcel.read_excel(as_shown(path) if zipfile.is_zipfile(path) else path.read_bytes())
    names = [name for name in book.sheet_names if chosen is None or fold(name) == fold(chosen)]
    if not names:
        raise UserError(f"there is no sheet {chosen!r}; there are {quoted(book.sheet_names)}")
    sheets = []
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible != "visible" and chosen is None:
            notes.skipped(f"the hidden sheet {name!r}; --sheet reads it")
            continue
        check_size(rows=sheet.height, columns=sheet.width)
        title = name if len(names) > 1 else path.stem
        sheets.append(_sheet(title, [sheet.to_polars().with_row_index("line", 1)], typed=True))
    return sheets
