"""Which columns hold the time, and how several make one."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from firedamp.errors import UserError
from firedamp.units import Floats
from firedamp_trainer.history import words
from firedamp_trainer.history.options import ReadOptions
from firedamp_trainer.history.read.header import Body
from firedamp_trainer.history.read.times.cells import (
    SPREADSHEET_1970,
    Times,
    as_numbers,
    from_numbers,
    mostly,
    mostly_match,
    read_times,
    sample_of,
)
from firedamp_trainer.history.read.times.dates import CLOCK_ALONE, looks_like_time
from firedamp_trainer.history.read.times.zones import zone_in
from firedamp_trainer.history.table import Notes

_TIME_IN_NAME = re.compile(
    "(?<![a-z])(?:time|date|czas|epoch|unix)|Time|Date|TIME|DATE|Czas|时间|日期"
)
_COUNT_IN_NAME = re.compile(
    f"{_TIME_IN_NAME.pattern}|(?i:elapsed|julian|since|(?<![a-z])(?:days|doy|hours|seconds))"
)
_CLOCK_NAMES = ("time", "hour", "czas", "godzina", "时间", "时刻")
_FRACTION_NAMES = ("millitm", "msec", "millisecond", "milliseconds", "毫秒")
# From nanoseconds to days. Windows counts in 100 ns, and WinCC in millionths of a day.
_TICK_SECONDS = (1e-9, 1e-7, 1e-6, 1e-3, 0.0864, 1, 60, 3600, 86_400)
_FARTHEST_ZONE = 14 * 3600
_NUMBERED_ZONE = r"(?i)(?:utc|gmt)\W*(?:offset|plus|minus)?\W*\d"
_HALF_OF_DAY = r"(?i)^(?:[ap]\.?m\.?|[上下]午)$"
_PAST_TWELVE = r"(?:^|[ T])(?:1[3-9]|2\d)[:.]\d\d(?:[:.]\d\d)?(?:[.,]\d+)?$"
_CALENDAR = (
    "year rok 年", "month miesiąc 月", "day dzień 日",
    "hour godzina 时", "minute minuta 分", "second sekunda 秒",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class TimeColumn:
    """One column, or the several that make up a time between them."""

    names: tuple[str, ...]
    cells: pl.Series
    heading: str
    zone: str | None
    """The zone that the heading gives."""

    def read(self, options: ReadOptions, sensors: NDArray[np.int64] | None, notes: Notes) -> Times:
        """The times, of which those that name no zone are in the header's, or else the user's."""
        if self.zone:
            notes.read(f"the times in {self.zone}, as their header says")
            options = replace(options, timezone=self.zone)
        times = read_times(self.cells, options, sensors, notes)
        if not (times.zoned or options.timezone) and re.search(_NUMBERED_ZONE, self.heading):
            raise UserError(f"the zone in {self.heading.strip()!r} is unclear; pass --timezone")
        return times._replace(zoned=True) if self.zone else times


def find_time_columns(body: Body, options: ReadOptions) -> list[TimeColumn]:
    """The columns that hold times, in the sheet's order."""
    halves = _matching(body, _HALF_OF_DAY)
    found = []
    for names in _time_columns(body, options):
        cells = _joined([body.cells[name] for name in names if name not in halves])
        # Beside a 24-hour clock, AM and PM are shifts.
        if halves and not cells.str.contains(_PAST_TWELVE).any():
            names.append(_nearest(names[-1], halves, body))
            cells += " " + body.cells[names[-1]].fill_null("")
        heading = " ".join(f"{name} {body.units.get(name, '')}" for name in names)
        found.append(TimeColumn(tuple(dict.fromkeys(names)), cells, heading, zone_in(heading)))
    return found


def choose_time_column(columns: list[TimeColumn], options: ReadOptions) -> TimeColumn:
    """The readings' own time, in its fullest spelling."""
    plain = [c for c in columns if words.word(c.names[0].replace(c.zone or "", "")) in words.TIME]
    chosen, *rivals = plain or columns
    for other in [column for column in columns if column is not chosen]:
        if _says_all_of(chosen, other, options):
            continue
        if _says_all_of(other, chosen, options):
            chosen = other
        elif other in rivals:
            choices = words.quoted(column.names[0] for column in columns)
            raise UserError(f"{choices} all hold times; name the reading's own with --time")
    return chosen


def _says_all_of(full: TimeColumn, part: TimeColumn, options: ReadOptions) -> bool:
    """Whether `part` is the same time again, perhaps without its zone or its time of day."""
    samples = [
        replace(c, cells=c.cells.gather_every(len(c.cells) // 200 + 1)) for c in (full, part)
    ]
    for order in "dmy", "mdy":
        with suppress(UserError):
            tried = replace(options, date_order=options.date_order or order)
            a, b = (sample.read(tried, None, Notes()) for sample in samples)
            apart = a.seconds - b.seconds
            if _is_date_alone(part.cells) > _is_date_alone(full.cells):
                same = np.abs(apart - 43_200) <= 43_200 + _FARTHEST_ZONE
            else:
                # Zones are whole quarters of an hour from UTC.
                zone = 900 * np.round(apart.clip(-_FARTHEST_ZONE, _FARTHEST_ZONE) / 900)
                same = (np.abs(apart - zone * (a.zoned > b.zoned)) < 1) & (a.zoned >= b.zoned)
            if same.sum() > 0.9 * np.isfinite(b.seconds).sum():
                return True
    return False


def spells_time(name: str, values: Floats, times: Floats) -> bool:
    """Whether a column of numbers is the time again: its milliseconds, or a count in some unit."""
    if words.word(name) in _FRACTION_NAMES:
        return True
    if len(values) < 3 or not np.isfinite(values).all() or not (span := times[-1] - times[0]):
        return False
    # A small count that keeps pace with the clock may be a reading, unless its name says not.
    if not _COUNT_IN_NAME.search(name) and values.min() < 2e4:
        return False
    error = max(2, np.median(np.abs(np.diff(times))) / 10)
    return abs(span) > 4 * error and any(
        np.ptp(values * tick - times) < error for tick in _TICK_SECONDS
    )


def _time_columns(body: Body, options: ReadOptions) -> list[list[str]]:
    """The names of the columns that make up each time. A date takes the clock nearest to it."""
    named = words.find_names(options.time, body.cells)
    if len(named) > 1:
        return [named]
    clocks = [name for name, cells in body.cells.items() if _is_clock(cells)]
    dates = [name for name in named if name not in clocks]
    if not dates:  # --time may have named the time of day, with the date beside it
        dates = [n for n in body.cells if n not in clocks and _holds_times(n, body, options)]
        clocks = named or clocks
    if len(dates) == 2 and mostly_match(body.cells[dates[1]], CLOCK_ALONE):
        clocks = [dates.pop()]  # 18.05.00 could be a date, but not beside one
    if clocks and not dates:
        raise UserError(f"{clocks[0]!r} has times of day but no dates; export the date as well")
    if not dates:
        parts = list(
            takewhile(bool, (words.called(each.split(), body.cells) for each in _CALENDAR))
        )
        return [[names[0] for names in parts]] if len(parts) >= 3 else []
    clocks = clocks or [
        n for n in words.called(_CLOCK_NAMES, _matching(body, r"\d")) if n not in dates
    ]
    return [
        [name, _nearest(name, clocks, body)]
        if clocks and _is_date_alone(body.cells[name])
        else [name]
        for name in dates
    ]


def _matching(body: Body, pattern: str) -> list[str]:
    return [n for n, cells in body.cells.items() if mostly_match(cells, pattern)]


def _nearest(name: str, others: list[str], body: Body) -> str:
    """Of two that are as near, the one on the right."""
    place = list(body.cells).index
    return min(reversed(others), key=lambda other: abs(place(other) - place(name)))


def _is_clock(cells: pl.Series) -> bool:
    # 13.03.26 is a date; 18.00.00, with no month 00, is not.
    dated = sample_of(cells).str.contains(
        r"^\d\d?\.(?:0[1-9]|1[0-2])\.(?:\d\d)+\b|:.*\d[-/.]\d+[-/.]\d+$"
    )
    return mostly_match(cells, CLOCK_ALONE) and dated.sum() <= 0.9 * len(dated)


def _is_date_alone(cells: pl.Series) -> bool:
    return mostly_match(cells, r"[ T]00:00(:00)?$") or not mostly_match(
        cells, r":|^\d{5}[.,]|^\d{9}"
    )


def _holds_times(name: str, body: Body, options: ReadOptions) -> bool:
    sample = sample_of(body.cells[name])
    called = words.word(name) in words.TIME
    looks = mostly([looks_like_time(cell) for cell in sample])
    if not mostly(as_numbers(sample).is_not_null()):
        # A time column in a spelling that we do not know is an error, not a column of text.
        return looks or (called and mostly_match(sample, r"(?:\d.*){5}"))
    # Any number could be a time, so only a column that is called one counts.
    if not (called or _TIME_IN_NAME.search(name)):
        return looks and words.is_unnamed(name)
    if options.time_unit:
        return words.word(name) != "t" or name == next(iter(body.cells))
    return looks or from_numbers(sample, None) is not None


def _joined(columns: list[pl.Series]) -> pl.Series:
    """One column, a date and a clock, or a year, a month and so on, as the text of a time."""
    if len(columns) > 2:
        parts = [pl.lit(column).str.zfill(2) for column in columns] + [pl.lit("00")] * 3
        return pl.select(pl.format("{}-{}-{} {}:{}:{}", *parts[:6])).to_series()
    if len(columns) == 1:
        return columns[0]
    date, clock = sorted(columns, key=_is_clock)
    days = date.str.extract(r"^(\d{5})$").cast(pl.Int32) - SPREADSHEET_1970
    date = days.cast(pl.Date).cast(pl.String).fill_null(date.str.replace(r"[ T]00:00(:00)?$", ""))
    # A report may give each date only once, on its first row.
    return date.forward_fill() + " " + _clock_text(clock)


def _clock_text(cells: pl.Series) -> pl.Series:
    """Times of day, also from a day's fraction, whole hours, or digits such as 220500."""
    sample = as_numbers(sample_of(cells))
    if not mostly(sample.is_not_null()):
        return cells.str.extract(CLOCK_ALONE)
    if mostly((sample > 0) & (sample < 1)):
        nanoseconds = (as_numbers(cells) * 86_400).round() * 1e9
        return nanoseconds.cast(pl.Int64, strict=False).cast(pl.Time, strict=False).cast(pl.String)
    if (typical := sample.quantile(0.9) or 0) <= 24:
        return cells + ":00"  # 22 or 22.05, where 22.5 would be unclear
    return cells.str.zfill(4 if typical <= 2400 and (cells.str.len_chars() < 6).all() else 6)
