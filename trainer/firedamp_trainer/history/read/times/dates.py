"""Read dates and times of day, however they are spelled, as seconds on the wall clock."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np
import polars as pl

from firedamp.errors import UserError
from firedamp.units import Floats

_MONTHS = (
    "jan sty", "feb lut", "mar mär mrz", "apr kwi", "may maj mai", "jun cze",
    "jul lip", "aug sie", "sep wrz", "oct paź paz okt", "nov lis", "dec gru dez",
)  # fmt: skip
_MONTH = {start: n for n, starts in enumerate(_MONTHS, 1) for start in starts.split()}
# Only abbreviations with one meaning: CST is China's as well as Chicago's.
_OFFSET_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3}

_NAME = rf"(?:{'|'.join(_MONTH)})[a-zńś]*"
_STAMP = (
    rf"^(?P<date>(?:[0-9]{{1,4}}|{_NAME})[-/., ]+(?:[0-9]{{1,2}}|{_NAME})[-/., ]+"
    r"(?:[0-9]{4}|[0-9]{1,2}))\.?"
    r"(?:[t ,_-]*(?P<hour>[0-9]{1,2})[:.-]?(?P<minute>[0-9]{2})"
    r"(?:[:.-]?(?P<second>[0-9]{2}(?:[.,:][0-9]+)?))? ?(?P<half>[ap]m)? ?"
    r"(?P<zone>[a-z]{0,4} ?(?:[-+][0-9]{1,2}:?(?:[0-9]{2})?)?)| ?z)?$"
)
_SHOWN_BY = {"ymd": r"\d{4}", "mdy": r"\D", "dmy": r"\d+\W+[a-z]"}
_WEST_AFTER_MINUTES = r"([t ][0-9]{1,2}:[0-9]{2})(-(?:0[0-9]|1[0-2])(?::?[03]0)?)$"
_ANY_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[ap]m)?"
_RESPELLINGS = (
    (r"^['=]?\x22?|\x22$| ?\[[a-z_/]+\]$", ""),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?:星期|周).", ""),
    (r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])", "${1}-${2}-${3} "),
    (r" ?[年月] ?", "-"),
    (r"日| r\.", " "),
    (r"([0-9])[时点]$", "${1}:00"),
    (r"[分秒]$", ""),
    (r"[时点分]", ":"),
    (r"上午|a\.m\.?", " am "),
    (r"下午|p\.m\.?", " pm "),
    (r"\b([ap]m) *([0-9]+:[0-9:.]+)", "${2} ${1}"),
    (r"\s+", " "),
    (r"^ | $", ""),
    (r"([0-9])(?:st|nd|rd|th)\b| at\b", "${1}"),
    (rf"^({_ANY_CLOCK}),? (.*)", "${2} ${1}"),
    (rf"^({_NAME} +[0-9]+) ({_ANY_CLOCK}) ([a-z]+ )?([0-9]{{4}})$", "${1} ${4} ${2} ${3}"),
    (r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[t ]+([0-9]{2})$", "${1} ${2}:00"),
)
CLOCK_ALONE = (
    r"(?i)^(?:1899-12-3[01] |1904-01-01 )?"  # the day that a spreadsheet gives a bare time
    r"((?:[上下]午 ?|[ap]m ?)?[0-9]{1,2}(?::[0-9]{2}|[.:][0-9]{2}[.:][0-9]{2}).{0,14})$"
)
_LOOKS = re.compile(
    rf"(?i)\b\d{{1,4}}(?:[-/年]|\. ?)\d{{1,2}}(?:[-/月]|\. ?)(?:\d{{4}}|\d\d?)(?!\d)|\d:\d\d"
    rf"|\d[-/. ]+{_NAME}[-/., ]+\d|\b{_NAME}[-/. ]+\d\d?(?:st|nd|rd|th)?[-/., ]+\d\d"
    r"|^1\d{9}(?:\d{3}){0,3}(?:[.,]\d+)?$|^20\d\d[01]\d[0-3]\d(?:[T _]?\d{4,6}Z?)?$"
)


class DateOrderError(UserError):
    """The dates read two ways. Another file of the same history may show which is right."""


class WrittenTimes(NamedTuple):
    """Times as they were written."""

    wall: Floats
    """Seconds since 1970 on the writer's clock. NaN where there is no valid time."""
    offset: Floats
    """Seconds east of UTC. NaN where the time names no zone."""
    order: str | None = None
    """The date order, where the dates needed one."""


def looks_like_time(cell: str) -> bool:
    """A quick test, for telling data from titles. Only `read_dates` is exact."""
    return (
        len(cell) < 50 and _LOOKS.search(cell) is not None and not re.search("[：=]|: ", cell[1:])
    )


def read_dates(cells: pl.Series, order: str | None) -> WrittenTimes:
    """Read a column of dates, with or without a time of day and a zone.

    >>> stamps = read_dates(pl.Series(["2 Jan 1970 1:00 AM", "1970-01-01T00:01+08:00", "-"]), None)
    >>> stamps.wall.tolist(), stamps.offset.tolist()
    ([90000.0, 60.0, nan], [nan, 28800.0, nan])
    """
    if (distinct := cells.drop_nulls().unique(maintain_order=True)).len() < len(cells) / 2:
        # With one row a reading, each time comes once for every sensor.
        once = read_dates(distinct.extend_constant("", 1), order)
        at = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return WrittenTimes(once.wall[at], once.offset[at], once.order)
    # The parts are text, and larger than their cells, so they are made a slice at a time.
    slices = (cells.slice(start, 100_000) for start in range(0, max(len(cells), 1), 100_000))
    parts = pl.concat(map(_parts, slices))
    unclear = [date for date in parts["date"].drop_nulls().unique() if not _shown_order(date)]
    order = (
        (order or _settle_order(parts.filter(pl.col("date").is_in(unclear)))) if unclear else None
    )
    return WrittenTimes(_wall(parts, order or "ymd"), _each(parts["zone"], seconds_east), order)


def _parts(cells: pl.Series) -> pl.DataFrame:
    """Each cell's date and zone as they are written, and its clock in seconds."""
    text = cells.str.to_lowercase()
    # In 15:30-05:00 the end is an offset, not seconds. A zone has two at most; periods have more.
    if 0 < text.str.extract(_WEST_AFTER_MINUTES, 2).drop_nulls().n_unique() <= 2:
        text = text.str.replace(_WEST_AFTER_MINUTES, "${1} ${2}")
    if not (fits := text.str.contains(_STAMP)).all():
        respelled = text.filter(~fits).str.normalize("NFKC")
        for pattern, replacement in _RESPELLINGS:
            respelled = respelled.str.replace_all(pattern, replacement)
        text = text.scatter((~fits).arg_true(), respelled)

    hour, minute, second = (
        pl.col(name).str.replace("[,:]", ".").cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second")
    )
    half = pl.col("half")
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    )
    clock = 3600 * hour + 60 * minute + second
    valid = (clock <= 86_400) & (minute < 60) & (second < 61)
    parts = text.str.extract_groups(_STAMP).struct.unnest()
    return parts.select("date", "zone", clock=pl.when(valid).then(clock))


def _each(cells: pl.Series, meaning: Callable[[str], float]) -> Floats:
    """Dates and zones are few, so each is worked out once."""
    meanings = {cell: float(meaning(cell)) for cell in cells.drop_nulls().unique()}
    return cells.replace_strict(meanings, default=nan, return_dtype=pl.Float64).to_numpy()


def seconds_east(zone: str) -> float:
    """The offset of a zone such as "+05:30", "utc-5" or "cet". NaN if it is not known."""
    if found := re.search(r"([-+]) ?(\d\d?):?(\d\d)?$", zone):
        return int(f"{found[1]}60") * (60 * int(found[2]) + int(found[3] or 0))
    return 3600 * _OFFSET_HOURS.get(zone.strip(), nan)


def _shown_order(date: str) -> str | None:
    """The order of a date that starts with its year, or that names its month."""
    return next((order for order, start in _SHOWN_BY.items() if re.match(start, date)), None)


def _midnight(order: str, date: str) -> float:
    parts = dict(zip(_shown_order(date) or order, re.findall(r"\w+", date), strict=True))
    try:
        year = int(parts["y"])
        if len(parts["y"]) <= 2:
            year += 2000 if year < 69 else 1900
        month = _MONTH.get(parts["m"][:3]) or int(parts["m"])
        day = datetime(year, month, int(parts["d"]), tzinfo=UTC)
    except ValueError:
        return nan
    return day.timestamp() if 1000 < year < 9999 else nan


def _wall(parts: pl.DataFrame, order: str) -> Floats:
    """The times if dates that do not show their own order are in this one."""
    clock: Floats = parts["clock"].to_numpy()
    return _each(parts["date"], partial(_midnight, order)) + clock


def _settle_order(parts: pl.DataFrame) -> str:
    """The one order that the dates allow, or a refusal."""
    walls = {order: _wall(parts, order) for order in ("dmy", "mdy", "ymd")}
    valid = {order: np.isfinite(wall).sum() for order, wall in walls.items()}
    # No country writes the month first with points.
    if parts["date"].str.contains(r"^\d+\.").all() and valid["dmy"] == len(parts):
        return "dmy"
    # A date or two that only the other order can read may be typing errors.
    typos = len(parts) // 1000
    fitting = [order for order in walls if valid[order] >= max(valid.values()) - typos]
    if all(np.array_equal(walls[fitting[0]], walls[o], equal_nan=True) for o in fitting):
        return fitting[0]
    unbroken = [order for order in fitting if _runs_through_midnight(walls[order])]
    if len(unbroken) == 1:
        return unbroken[0]
    example = parts["date"][0]
    choices = " or ".join(f"--date-order {order}" for order in fitting)
    raise DateOrderError(f"dates such as {example!r} read in more than one way; pass {choices}")


def _runs_through_midnight(wall: Floats) -> bool:
    """Whether readings, taken many times a day, carry on from most dates into the next.

    In the wrong order they would leap a month at each midnight, and resume to the minute.
    """
    times = np.unique(wall[np.isfinite(wall)])
    gaps, new_day = np.diff(times), np.diff(times // 86_400) > 0
    if not new_day.any() or (step := np.median(gaps)) > 6 * 3600:
        return False
    return bool(np.mean(gaps[new_day] <= 3 * step) > 0.5)
