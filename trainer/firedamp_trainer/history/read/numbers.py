"""Read cells as numbers: either decimal mark, grouped digits, units, and codes for "no reading"."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from firedamp.errors import UserError
from firedamp.text import counted
from firedamp.units import Floats
from firedamp_trainer.history.read.times.cells import as_numbers, mostly, sample_of
from firedamp_trainer.history.table import Notes
from firedamp_trainer.history.words import fold, is_unit, quoted

_NUMBER = re.compile(
    r"(?P<bound>[<>≤≥]=?)?\s*(?P<sign>[-+]?)\s*"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|\d{1,3}(?:,\d{3})+\.\d+|\d{1,3}(?:\.\d{3})+,\d+"
    r"|\d{1,3}(?:,\d{3}){2,}|\d{1,3}(?:\.\d{3}){2,}|\d+[.,]?\d*|[.,]\d+)(?P<power>[eE][-+]?\d+)?"
    r"\s*(?P<unit>(?:[^\W\d_]|[%‰°(\[*])(?:\D|(?<=[a-zA-Z])\d(?!\d)){0,15})?"
)
_SWITCH = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "开": 1.0, "停": 0.0, "关": 0.0}
# One mark before exactly three digits may group thousands; any other is a decimal mark.
_EITHER = r"[1-9]\d{0,2}[.,]\d{3}"
_DECIMAL = {
    mark: rf"^[-+<>]?(?:(?:0|\d{{4,}})[{mark}]\d+|[\d.,' ]*\d[{mark}](?:\d{{1,2}}|\d{{4,}})"
    rf"|[\d.,]*\d[{other}]\d{{3}}[{mark}]\d+)(?:[^\d.,:/-]|$)"
    for mark, other in (",.", ".,")
}
_MARKS = {"point": ".", "comma": ","}


class NumberFormat(NamedTuple):
    """What is known of how a sheet writes its numbers."""

    given: str | None
    """The decimal mark that the user named."""
    seen: str
    """The decimal marks that the sheet's cells show beyond doubt."""
    typed: bool
    missing: Sequence[str]

    @classmethod
    def of(
        cls, columns: Iterable[pl.Series], decimal: str | None, typed: bool, missing: Sequence[str]
    ) -> "NumberFormat":
        """Look at the start of each column."""
        seen = {mark for column in columns for mark in _marks(column.drop_nulls().head(2_000))}
        # A workbook with decimal commas alone holds its numbers as text, as any CSV does.
        typed &= seen != {","}
        return cls(_MARKS.get(decimal or ""), "".join(sorted(seen)), typed, missing)


def looks_like_number(cell: str) -> bool:
    """Whether a cell is a number, perhaps with a unit, rather than a name such as 044A02."""
    found = _match(cell)
    return found is not None and (not found["unit"] or is_unit(found["unit"]))


def holds_numbers(cells: pl.Series) -> bool:
    """Whether most of a column's filled cells are numbers."""
    return mostly([looks_like_number(cell) for cell in sample_of(cells)])


def has_fractions(cells: pl.Series) -> bool:
    return bool((as_numbers(sample_of(cells)) % 1 != 0).any())


def holds_codes(cells: pl.Series, most: int = 24) -> bool:
    """Whether a column has words, or a few whole numbers. More are a measurement."""
    numbers = as_numbers(sample_of(cells))
    return 0 < numbers.n_unique() <= most and not mostly(numbers % 1 != 0)


def read_numbers(
    name: str, cells: pl.Series, lines: pl.Series, spelling: NumberFormat, notes: Notes
) -> tuple[Floats, str | None] | None:
    """A column's values and the unit in its cells, or `None` if it holds text.

    >>> cells, lines = pl.Series(["0,3 %", "-200", "1 013,5 %"]), pl.Series([2, 3, 4])
    >>> spelling = NumberFormat(None, "", False, ["-200"])
    >>> values, unit = read_numbers("ch4", cells, lines, spelling, Notes())
    >>> values.tolist(), unit
    ([0.3, nan, 1013.5], '%')
    """
    values = cells.cast(pl.Float64, strict=False)
    if "," in (spelling.given or spelling.seen) and not spelling.typed:
        values = values.set(cells.str.contains(".", literal=True).fill_null(False), None)
    codes = {fold(code) for code in spelling.missing}
    # Readings repeat, so the slow parsing below is done once for each distinct cell.
    odd = cells.filter(values.is_null() & cells.is_not_null()).value_counts(name="count")
    counts = Counter[str](dict(odd.sort(cells.name).iter_rows()))
    coded = sum(counts.pop(cell) for cell in list(counts) if codes and fold(cell) in codes)
    found = {cell: match for cell in counts if (match := _match(cell))}
    unit = _unit(name, found, counts, int(values.count()))
    found = {c: m for c, m in found.items() if not m["unit"] or fold(m["unit"]) == fold(unit or "")}
    parsed = {cell: _SWITCH[cell.lower()] for cell in counts if cell.lower() in _SWITCH}
    unread = Counter({c: n for c, n in counts.items() if c not in found and c not in parsed})
    numbers = int(cells.count()) - coded - unread.total()
    if numbers < unread.total() and values.drop_nulls().n_unique() + len(found) <= len(unread):
        return None

    parsed |= _parse(name, found, values, cells, lines, spelling, notes)
    if parsed:
        values = values.fill_null(
            cells.replace_strict(parsed, default=None, return_dtype=pl.Float64)
        )
    array = values.to_numpy().astype(np.float64)
    # Past this, sums of squares overflow; SCADA systems write the largest float for "no value".
    endless = np.abs(array) > 1e30
    unread.update(cells.filter(endless))
    is_code = np.isin(array, code_values(spelling.missing))
    array[endless | is_code] = math.nan

    if coded := coded + int(is_code.sum()):
        notes.skipped(f"{name!r}: {counted(coded, 'cell')} with a --missing code")
    if unread:
        line = lines.filter(cells.is_in(list(unread)).fill_null(False))[0]
        examples = quoted((cell for cell, _ in unread.most_common(3)), 3)
        text = f"{counted(unread.total(), 'cell')} with no number ({examples}), from line {line}"
        notes.skipped(f"{name!r}: {text}")
    if bounds := [cell for cell, match in found.items() if match["bound"]]:
        notes.read(f"{name!r}: {quoted(bounds, 3)} as the bound itself")
    return array, unit


def _match(cell: str) -> re.Match[str] | None:
    if len(cell) > 60:
        return None
    # Spreadsheets keep a number as text with a leading apostrophe, or as ="0.3".
    plain = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    return _NUMBER.fullmatch(plain.lstrip("'=").strip('" '))


def _marks(cells: pl.Series) -> str:
    return "".join(mark for mark, pattern in _DECIMAL.items() if cells.str.contains(pattern).any())


def _unit(
    name: str, found: dict[str, re.Match[str]], counts: Counter[str], bare: int
) -> str | None:
    """The one unit in a column's cells. A rare suffix that is no unit marks a bad reading."""
    suffixes = Counter[str]()
    for cell, match in found.items():
        suffixes[match["unit"] or ""] += counts[cell]
    units = {fold(suffix): suffix for suffix in suffixes if is_unit(suffix)}
    if len(units) > 1 and max(map(len, units)) + ("%" in units) > 1:
        raise UserError(
            f"{name!r} mixes the units {quoted(units.values())}; export it in one unit, "
            "or name the column that tells its sensors apart with --sensor-column"
        )
    if len(units) == 1:
        return next(iter(units.values()))
    commonest = [s for s, n in suffixes.most_common(1) if n > (suffixes.total() + bare) / 2]
    return commonest[0] or None if commonest else None


def _parse(
    name: str,
    found: dict[str, re.Match[str]],
    plain: pl.Series,
    cells: pl.Series,
    lines: pl.Series,
    spelling: NumberFormat,
    notes: Notes,
) -> dict[str, float]:
    """The matched cells' values, settling those like 1,234 by what the other cells show."""
    ambiguous = [
        cell
        for cell, match in found.items()
        if re.fullmatch(_EITHER, match["digits"]) and not match["power"]
    ]
    parsed = {cell: _value(match) for cell, match in found.items()}
    if not ambiguous:
        return parsed
    shown = spelling.given or _marks(cells) or spelling.seen
    grouped = [c for c in ambiguous if not set(shown or ".") & set(found[c]["digits"])]
    if spelling.typed:
        grouped = [cell for cell in grouped if "," in cell]
    if grouped and not spelling.given:
        sure = [abs(parsed[cell]) for cell in parsed.keys() - set(grouped)]
        largest = max([*sure, *plain.abs().drop_nulls().top_k(1)], default=math.inf)
        # One 1,234 among readings of 0.3 is unlikely to mean a thousand.
        if not shown or largest < 10:
            line = lines.filter(cells == grouped[0])[0]
            raise UserError(
                f"line {line}: {grouped[0]!r} in {name!r} may be a thousand times larger or "
                "smaller; name the decimal mark with --decimal comma or --decimal point"
            )
        text = f"{grouped[0]!r} as {1000 * parsed[grouped[0]]:g}; if it is not, pass --decimal"
        notes.read(f"{name!r}: {text}")
    return parsed | {cell: float(round(1000 * parsed[cell])) for cell in grouped}


def _value(match: re.Match[str]) -> float:
    """The last mark is the decimal one, unless it is repeated."""
    digits = re.sub(r"[ '’]", "", match["digits"])
    *groups, last = re.split("[.,]", digits)
    point = "." if groups and digits.count(digits[-len(last) - 1]) == 1 else ""
    return float(f"{match['sign']}{''.join(groups)}{point}{last}{match['power'] or ''}")


def code_values(codes: Sequence[str]) -> list[float]:
    """The numbers among the `--missing` codes, each of which may be a list such as -200,-999."""
    parts = [part for code in codes for part in ([code] if _match(code) else code.split(","))]
    return [_value(match) for part in parts if (match := _match(part.strip()))]
