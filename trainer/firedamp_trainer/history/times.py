"""Which column holds the time, and what its cells mean in UTC."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from firedamp.errors import UserError
from firedamp.units import Floats, parse_duration
from firedamp_trainer.history import words
from firedamp_trainer.history.dates import (
    CLOCK_ALONE,
    DateOrderError,
    Stamps,
    looks_like_time,
    read_stamps,
)
from firedamp_trainer.history.header import Body
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.table import Note
from firedamp_trainer.history.zones import flag_clock_going_back, to_utc, zone_name

_EPOCH_SECONDS = (3e8, 5e9)  # 1979 to 2128; no two units overlap within it
_SPREADSHEET_DAYS = (29_000, 73_000)
_SPREADSHEET_1970 = 25_569
_CALENDAR = ("year rok 年", "month miesiąc 月", "day dzień 日", "hour godzina 时", "minute minuta 分", "second sekunda 秒")  # fmt: skip


@dataclass(frozen=True)
class TimeColumn:
    """One column, or the several that make up a time between them."""

    names: tuple[str, ...]
    cells: pl.Series


@dataclass(frozen=True)
class Times:
    """Each row's time, NaN where it has none."""

    seconds: Floats
    zoned: bool
    """The file itself said where its times stand to UTC."""
    date_order: str | None


def parse_time(text: str, timezone: str | None = None) -> float:
    """Epoch seconds of a time that the user typed, in `timezone` unless it names its own.

    >>> parse_time("1970-01-02 08:00", "Asia/Shanghai"), parse_time("1970-01-02T00:00:00Z")
    (86400.0, 86400.0)
    """
    options = ReadOptions(timezone=zone_name(timezone) if timezone else None)
    try:
        seconds = read_times(pl.Series([text.strip()]), options, None, []).seconds[0]
    except DateOrderError:
        seconds = np.nan
    if np.isnan(seconds):
        raise UserError(f"{text!r} is no clear time; write it as 2026-03-13T22:00:00Z")
    return float(seconds)


def find_time_columns(body: Body, options: ReadOptions) -> list[TimeColumn]:
    """The columns that hold times, in the sheet's order."""
    if options.time is not None:
        names = words.find_names(options.time, body.cells)
        if len(names) > 1:
            return [_joined(body, names)]
    else:
        names = [name for name in body.cells if _holds_times(name, body, options)]
    clocks = [name for name in body.cells if _is_clock(body.cells[name])]
    dates = [name for name in names if name not in clocks]
    if options.time and not dates:  # --time named the time of day, and the date stands beside it
        dates = [n for n in body.cells if n not in clocks and _holds_times(n, body, options)]
    if len(dates) == 1 and len(clocks) == 1 and _is_date_alone(body.cells[dates[0]]):
        return [_joined(body, [dates[0], clocks[0]])]
    if not options.time and len(parts := _calendar_columns(body)) >= 3 and not dates:
        return [_joined(body, parts)]
    if clocks and not dates:
        raise UserError(f"{clocks[0]!r} has times of day but no dates; export the date as well")
    return [TimeColumn((name,), body.cells[name]) for name in dates]


def read_times(
    cells: pl.Series, options: ReadOptions, sensors: NDArray[np.int64] | None, notes: list[Note]
) -> Times:
    """Read a time column."""
    stamps = _from_numbers(cells, options.time_unit) or read_stamps(cells, options.date_order)
    if stamps.order and not options.date_order:
        notes.append(Note("read", f"dates in the order {stamps.order}"))
    # A spreadsheet keeps times as fractions of a day, and gives back 21:59:59.999998.
    whole = np.round(stamps.wall)
    near = not (np.abs(stamps.wall - whole) > 0.005).any()
    wall = whole if near else np.round(stamps.wall, 3)

    seconds = wall - stamps.offset
    local = np.isnan(stamps.offset) & np.isfinite(wall)
    if local.any() and not options.time_unit:
        if options.timezone is None and np.nan_to_num(stamps.offset).any():
            raise UserError(
                f"some times name a zone and others, such as {cells.filter(local)[0]!r}, do not; "
                "pass --timezone for those"
            )
        if options.timezone is None:
            flag_clock_going_back(wall, notes)
        owners = None if sensors is None else sensors[local]
        seconds[local] = to_utc(wall[local], options.timezone or "UTC", owners, notes)
    elif local.any():
        seconds = wall
    return Times(seconds, not local.any(), stamps.order)


def _sample(cells: pl.Series) -> pl.Series:
    filled = cells.drop_nulls()
    return filled.gather_every(len(filled) // 200 + 1)


def _mostly(matches: pl.Series | list[bool]) -> bool:
    return sum(matches) > len(matches) / 2


def _is_clock(cells: pl.Series) -> bool:
    sample = _sample(cells)
    # 13.03.26 is a date; 18.00.00, with no month 00, is not.
    dated = sample.str.contains(r"^\d\d?\.(?:0[1-9]|1[0-2])\.(?:\d\d)+\b")
    with_date = sample.str.contains(r"\d[-/.]\d+[-/.]\d+$") & sample.str.contains(":")
    return _mostly(sample.str.contains(CLOCK_ALONE) & ~with_date) and dated.sum() <= 0.9 * len(
        sample
    )


def _is_date_alone(cells: pl.Series) -> bool:
    return _mostly(~_sample(cells).str.replace(r"[ T]00:00(:00)?$", "").str.contains(":"))


def _holds_times(name: str, body: Body, options: ReadOptions) -> bool:
    sample = _sample(body.cells[name])
    if not _mostly(_numbers(sample).is_not_null()):
        # A time column in a spelling that we do not know is an error, not a column of text.
        called = words.word(name) in words.TIME and _mostly(sample.str.contains(r"(?:\d.*){5}"))
        return called or _mostly([looks_like_time(cell) for cell in sample])
    # Any number could be a time, so only a column that is called one counts.
    named = words.word(name) in words.TIME or re.search("(?i)time|date|czas|时间|日期", name)
    if not named and not (name in body.unnamed and looks_like_time(sample[0])):
        return False
    if options.time_unit:
        return words.word(name) != "t" or name == next(iter(body.cells))
    return _from_numbers(sample, None) is not None or looks_like_time(sample[0])


def _calendar_columns(body: Body) -> list[str]:
    """Columns called year, month, day and so on, for as far as the sheet has them."""
    found: list[str] = []
    for spellings in _CALENDAR:
        names = [name for name in body.cells if words.word(name) in spellings.split()]
        if not names:
            break
        found.append(names[0])
    return found


def _joined(body: Body, names: list[str]) -> TimeColumn:
    columns = [body.cells[name] for name in names]
    if len(columns) == 2:
        date, clock = reversed(columns) if _is_clock(columns[0]) else columns
        # A report may give each date only once, on its first row.
        date = date.str.replace(r"[ T]00:00(:00)?$", "").forward_fill()
        return TimeColumn(tuple(names), date + " " + clock.str.extract(CLOCK_ALONE))
    parts = [column.str.zfill(2) for column in columns] + ["00"] * (6 - len(columns))
    text = parts[0]
    for mark, part in zip("-- ::", parts[1:], strict=False):
        text = text + mark + part
    return TimeColumn(tuple(names), pl.Series(text))


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)


def _from_numbers(cells: pl.Series, unit: str | None) -> Stamps | None:
    """Times that are numbers: a count in `unit`, an epoch in any unit, or a spreadsheet's days."""
    sample = _numbers(_sample(cells))
    if not _mostly(sample.is_not_null()):
        return None
    typical = float(np.nanmedian(sample.to_numpy()))
    numbers = _numbers(cells).to_numpy()
    stamps = Stamps(numbers, np.full(len(numbers), np.nan))
    scales = [s for s in (1, 1e3, 1e6, 1e9) if _EPOCH_SECONDS[0] < typical / s < _EPOCH_SECONDS[1]]
    if unit:
        stamps = replace(stamps, wall=numbers * parse_duration(f"1{unit}"))
    elif _mostly(_sample(cells).str.contains(r"^20[0-4]\d[01]\d[0-3]\d(?:\d\d){0,3}$")):
        return None  # 202603132200 is a date without its marks
    elif scales:
        stamps = Stamps(numbers / scales[0], np.zeros(len(numbers)))
    elif _SPREADSHEET_DAYS[0] < typical < _SPREADSHEET_DAYS[1] and _spans_days(numbers):
        stamps = replace(stamps, wall=_to_written_precision((numbers - _SPREADSHEET_1970) * 86_400))
    else:
        return None
    in_calendar = (stamps.wall > -3e10) & (stamps.wall < 2.5e11)
    return replace(stamps, wall=np.where(in_calendar, stamps.wall, np.nan))


def _spans_days(numbers: Floats) -> bool:
    """Tell a spreadsheet's days from a count of seconds that happens to pass through them."""
    return bool(np.mean(numbers[np.isfinite(numbers)] > _SPREADSHEET_DAYS[0]) > 0.95)


def _to_written_precision(wall: Floats) -> Floats:
    """Days to five decimals are good to half a second, so finer parts are rounding."""
    steps = np.diff(np.unique(wall[np.isfinite(wall)]))
    return wall if len(steps) and np.median(steps) < 0.8 else np.round(wall)
