"""What a time column's cells mean in UTC."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from firedamp.errors import UserError
from firedamp.units import Floats, parse_duration
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.read.times.dates import WrittenTimes, read_dates
from firedamp_trainer.history.read.times.zones import (
    flag_clock_going_back,
    flag_twelve_hour_clock,
    to_utc,
)
from firedamp_trainer.history.table import Notes

_EPOCH_SECONDS = (3e8, 5e9)  # 1979 to 2128; no two units overlap within it
_SPREADSHEET_DAYS = (29_000, 73_000)
SPREADSHEET_1970 = 25_569


class Times(NamedTuple):
    """Each row's time, NaN where it has none."""

    seconds: Floats
    zoned: bool
    """The file gives its times' offset from UTC."""
    date_order: str | None


def read_times(
    cells: pl.Series, options: ReadOptions, sensors: NDArray[np.int64] | None, notes: Notes
) -> Times:
    """Read a time column."""
    stamps = from_numbers(cells, options.time_unit) or read_dates(cells, options.date_order)
    if stamps.order and not options.date_order:
        notes.read(f"dates in the order {stamps.order}")
    # A spreadsheet keeps times as fractions of a day, and gives back 21:59:59.999998.
    whole = np.round(stamps.wall)
    near = not (np.abs(stamps.wall - whole) > 0.005).any()
    wall = whole if near else np.round(stamps.wall, 3)

    seconds = wall - stamps.offset
    local = np.isnan(stamps.offset) & np.isfinite(wall)
    if not options.time_unit:
        flag_twelve_hour_clock(wall[local], notes)
    if options.timezone and not options.time_unit:
        seconds[local] = to_utc(
            wall[local],
            options.timezone,
            (np.zeros(len(wall), np.int64) if sensors is None else sensors)[local],
            notes,
        )
    elif local.any():
        if np.nan_to_num(stamps.offset).any():
            raise UserError(
                f"some times name a zone and others, such as {cells.filter(local)[0]!r}, do not; "
                "pass --timezone for those"
            )
        seconds[local] = wall[local]
        if not options.time_unit:
            flag_clock_going_back(wall, notes)
    return Times(seconds, not local.any(), stamps.order)


def sample_of(cells: pl.Series) -> pl.Series:
    """Up to 200 filled cells from all through a column."""
    filled = cells.drop_nulls()
    return filled.gather_every(len(filled) // 200 + 1)


def mostly(matches: pl.Series | list[bool]) -> bool:
    return bool(pl.Series(matches, dtype=pl.Boolean).sum() > len(matches) / 2)


def mostly_match(cells: pl.Series, pattern: str) -> bool:
    return mostly(sample_of(cells).str.contains(pattern))


def as_numbers(cells: pl.Series) -> pl.Series:
    """Null where a cell is no plain number."""
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)


def from_numbers(cells: pl.Series, unit: str | None) -> WrittenTimes | None:
    """Times that are numbers: a count in `unit`, an epoch in any unit, or a spreadsheet's days."""
    sample = as_numbers(sample_of(cells))
    if not mostly(sample.is_not_null()):
        return None
    # A spreadsheet's days begin in their range, where a count of seconds passes through it.
    lowest, typical = np.nanquantile(sample.to_numpy(), [0.05, 0.5], method="higher")
    wall = as_numbers(cells).to_numpy()
    offset = np.nan
    if unit:
        wall = wall * parse_duration(f"1{unit}")
    elif mostly_match(cells, r"^20[0-4]\d[01]\d[0-3]\d(?:\d\d){0,3}$"):
        return None  # 202603132200 is a date without its marks
    elif _EPOCH_SECONDS[0] < _in_seconds(typical) < _EPOCH_SECONDS[1]:
        if mostly_match(cells, r"(?i)^\d[.,]\d{0,6}e\+?\d+$"):
            raise UserError(
                f"a spreadsheet has rounded the times to {cells.drop_nulls()[0]!r}; "
                "use the export as it was before it was opened"
            )
        wall, offset = _in_seconds(wall), 0
    elif _SPREADSHEET_DAYS[0] < lowest and typical < _SPREADSHEET_DAYS[1]:
        wall = (wall - SPREADSHEET_1970) * 86_400
        # Days to five decimals are good to half a second, so finer parts are rounding.
        if not mostly(pl.Series(np.diff(np.unique(wall)) < 0.8)):
            wall = np.round(wall)
    else:
        return None
    in_calendar = (wall > -3e10) & (wall < 2.5e11)
    return WrittenTimes(np.where(in_calendar, wall, np.nan), np.full(len(wall), offset, float))


def _in_seconds(epochs: Floats) -> Floats:
    """Each by its own size, since files that were joined may count in different units."""
    return epochs / 1000.0 ** np.digitize(epochs, [1e11, 1e14, 1e17])
