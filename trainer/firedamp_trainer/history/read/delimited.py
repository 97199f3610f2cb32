"""A text export, split into cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl
import webencodings
from chardetng_py import detect

from firedamp.errors import UserError
from firedamp_trainer.history.read.limits import check_size
from firedamp_trainer.history.table import Notes

_SEPARATORS = "\t;|,，"  # on a tie, the one that is least likely to be part of a value
_VALUE = re.compile(r"[-+]?\d[\d\s:/.TZ+-]*(?:,\d+)?\s*[^\d\s;|,，]*")
_DECLARED = re.compile(r'(?i)"?sep=(.)')
_SAMPLE_BYTES = 1_000_000
_SAMPLE_LINES = 300
_BATCH_LINES = 20_000
_BETWEEN = "\x1f"
"""Stands between a row's cells on their way to Polars, since a quoted cell may hold a separator."""


def read_delimited(path: Path, encoding: str | None, notes: Notes) -> Iterator[pl.DataFrame]:
    """A batch of rows at a time: each one's line number, and then its cells as text."""
    # Held as UTF-8, since a StringIO would take four bytes a character.
    data = _decoded(path.read_bytes(), encoding, notes).encode()
    check_size(rows=(lines := data.count(b"\n")))
    file = io.TextIOWrapper(io.BytesIO(data), "utf-8")
    separator = _separator(list(islice(file, _SAMPLE_LINES)))
    file.seek(0)
    # A power cut leaves a run of zero bytes in a logger's file.
    numbered = enumerate((line.strip("\0") for line in file), 1)
    rows, read = _spaced_rows(numbered) if separator == " " else _rows(numbered, separator), 0
    while len(batch := pl.Series(values=list(islice(rows, _BATCH_LINES)))):
        width, read = batch.str.count_matches(_BETWEEN).top_k(1).item(), read + len(batch)
        check_size(rows=max(lines, read), columns=width)
        yield batch.str.split_exact(_BETWEEN, width).struct.unnest()


def _decoded(data: bytes, encoding: str | None, notes: Notes) -> str:
    advice = "pass --encoding, such as gbk or cp1250"
    try:
        if encoding is not None:
            return data.decode(encoding)
        encoding = detect(data[:_SAMPLE_BYTES].rpartition(b"\n")[0] or data, allow_utf8=True)
        # As in a browser, a byte-order mark overrules the guess.
        text, used = webencodings.decode(data, encoding, errors="strict")
    except LookupError:
        raise UserError(f"{encoding!r} is no known encoding; {advice}") from None
    except UnicodeError:
        raise UserError(f"this is not {encoding} text; {advice}") from None
    if used.name != "utf-8":
        notes.read(f"the text as {used.name}; if names look wrong, pass --encoding")
    return str(text)


def _separator(sample: list[str]) -> str:
    """The separator that leaves the most cells looking like a time or a number.

    >>> _separator(["time;ch4;air", "13.03.2026 22:00;0,3;1,8"])
    ';'
    """
    text = "".join(sample)
    if re.match(r"(?i)\s*<(?:!doctype|html|table|\?xml|meta)|\s*(?:\[\s*)?\{", text):
        raise UserError("this is a web page, XML or JSON, not a table; save it as CSV or .xlsx")
    if declared := _DECLARED.match(text):
        return declared[1]

    def values(separator: str) -> int:
        rows = (line.replace('"', "")[:10_000].split(separator) for line in sample)
        cells = (cell.strip() for row in rows if len(row) > 1 for cell in row)
        return sum(len(cell) < 50 and _VALUE.fullmatch(cell) is not None for cell in cells)

    scores = {separator: values(separator) for separator in _SEPARATORS}
    # Spaces also stand inside times and after commas, so they count only where nothing else does.
    header = next((line for line in sample if line.strip()), "")
    if (
        not re.search(f"[{_SEPARATORS}]", header)
        and not any(map(scores.get, "\t;|"))
        and _aligned(sample)
    ):
        return " "
    last_line = text.strip().rpartition("\n")[2]
    return max(scores, key=lambda separator: (scores[separator], separator in last_line))


def _aligned(sample: list[str]) -> bool:
    """Whether spaces split every line alike, a date and its time counting as one or two."""
    widths = [len(line.split()) for line in sample if line.strip()]
    return len(set(widths[1:])) == 1 and widths[0] > 1 and widths[1] - widths[0] in (0, 1)


def _rows(lines: Iterator[tuple[int, str]], separator: str) -> Iterator[str]:
    """The standard library splits a row with a quote, since it takes the stray quotes of real
    exports, which stop Polars' own reader.
    """
    swallowed = re.compile(rf"\n[^\n{_BETWEEN}]*\d{re.escape(separator)}")
    for number, line in lines:
        if number == 1 and _DECLARED.match(line):
            continue
        if '"' not in line:
            yield f"{number}{_BETWEEN}{line.replace(separator, _BETWEEN)}"
            continue
        rest = chain([line], (later for _, later in lines))
        try:
            cells = next(csv.reader(rest, delimiter=separator, skipinitialspace=True))
            if len(cells) == 1 and not _VALUE.fullmatch(cells[0]):
                cells = cells[0].split(separator)  # a spreadsheet took the line for one cell
            if swallowed.search(row := _BETWEEN.join([str(number), *cells])):
                raise csv.Error
        except csv.Error:
            raise UserError(f"line {number} has a quote that is never closed, or no end") from None
        yield row


def _spaced_rows(lines: Iterator[tuple[int, str]]) -> Iterator[str]:
    width = 0
    for number, line in lines:
        if cells := line.split():
            width = width or len(cells)
            if len(cells) == width + 1 and ":" in cells[1]:
                cells[:2] = [" ".join(cells[:2])]
            if len(cells) != width:
                raise UserError(
                    f"line {number} has {len(cells)} values for {width} columns, and spaces do "
                    "not show which is which; export with commas or tabs"
                )
            yield _BETWEEN.join([str(number), *cells])
