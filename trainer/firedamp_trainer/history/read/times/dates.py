"""Read dates and times of day, however they are spelled, as seconds on the wall clock."""

import re
from dataclasses import dataclass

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
_DATE = (
    rf"(?:(?P<a>[0-9]{{1,4}}|{_NAME})(?P<mark>[-/., ]+)(?P<b>[0-9]{{1,2}}|{_NAME})[-/., ]+"
    r"(?P<c>[0-9]{4}|[0-9]{1,2})\.?|(?P<packed>(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]))"
)
_CLOCK = (
    r"(?P<hour>[0-9]{1,2})[:.-]?(?P<minute>[0-9]{2})"
    r"(?:[:.-]?(?P<second>[0-9]{2})(?:[.,:](?P<fraction>[0-9]+))?)?"
)
_ZONE = (
    r"(?P<zone>[a-z]{1,4})? ?(?:(?P<sign>[-+])(?P<east>[0-9]{1,2}):?(?P<east_minutes>[0-9]{2})?)?"
)
_STAMP = rf"^{_DATE}(?:[t ,_-]*{_CLOCK} ?(?P<half>[ap]m)? ?{_ZONE}| ?z)?$"
_WEST_AFTER_MINUTES = r"([t ][0-9]{1,2}:[0-9]{2})(-(?:0[0-9]|1[0-2])(?::?[03]0)?)$"
_ANY_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[ap]m)?"
_RESPELLINGS = (
    (r"^['=]?\x22?|\x22$| ?\[[a-z_/]+\]$", ""),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?:星期|周).", ""),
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
    (r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[t ]([0-9]{2})$", "${1} ${2}:00"),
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


@dataclass(frozen=True)
class WrittenTimes:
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
    offset = parts["offset"].to_numpy()
    if not parts["open"].any():
        return WrittenTimes(_wall(parts, "dmy"), offset)
    order = order or _settle_order(parts, cells)
    return WrittenTimes(_wall(parts, order), offset, order)


def _parts(cells: pl.Series) -> pl.DataFrame:
    text = cells.str.to_lowercase()
    # In 15:30-05:00 the end is an offset, not seconds. A zone has two at most; periods have more.
    if 0 < text.str.extract(_WEST_AFTER_MINUTES, 2).drop_nulls().n_unique() <= 2:
        text = text.str.replace(_WEST_AFTER_MINUTES, "${1} ${2}")
    if not (fits := text.str.contains(_STAMP)).all():
        respelled = text.filter(~fits).str.normalize("NFKC")
        for pattern, replacement in _RESPELLINGS:
            respelled = respelled.str.replace_all(pattern, replacement)
        text = text.scatter((~fits).arg_true(), respelled)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int32, strict=False)

    def month(name: str) -> pl.Expr:
        return pl.col(name).str.head(3).replace_strict(_MONTH, default=None, return_dtype=pl.Int32)

    hour, minute, second = (number(name).fill_null(0) for name in ("hour", "minute", "second"))
    half = pl.col("half")
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    )
    clock = 3600 * hour + 60 * minute + second
    fraction = ("0." + pl.col("fraction")).cast(pl.Float64).fill_null(0)
    east = 3600 * number("east") + 60 * number("east_minutes").fill_null(0)
    named = 3600 * pl.col("zone").replace_strict(_OFFSET_HOURS, default=None, return_dtype=pl.Int32)
    packed = number("packed")
    fixed = (
        pl.when(packed.is_not_null() | (pl.col("a").str.contains("^[0-9]{4}$")))
        .then(pl.lit("ymd"))
        .when(month("a").is_not_null())
        .then(pl.lit("mdy"))
        .when(month("b").is_not_null())
        .then(pl.lit("dmy"))
    )
    return (
        text.str.extract_groups(_STAMP)
        .struct.unnest()
        .select(
            a=pl.coalesce(packed // 10_000, number("a"), month("a")),
            b=pl.coalesce(packed // 100 % 100, number("b"), month("b")),
            c=pl.coalesce(packed % 100, number("c")),
            clock=pl.when((clock <= 86_400) & (minute < 60) & (second <= 60)).then(
                clock + fraction
            ),
            offset=pl.coalesce(
                pl.when(pl.col("sign") == "-").then(-east).otherwise(east), named
            ).cast(pl.Float64),
            fixed=fixed.cast(pl.Enum(["ymd", "mdy", "dmy"])),
            open=fixed.is_null() & pl.col("a").is_not_null(),
            dotted=pl.col("mark").str.starts_with("."),
        )
    )


def _wall(parts: pl.DataFrame, order: str) -> Floats:
    """The times if dates that do not show their own order are in this one."""
    spelled = pl.col("fixed").cast(pl.String).fill_null(order)

    def field(letter: str) -> Floats:
        place = spelled.str.find(letter, literal=True)
        chosen = pl.when(place == 0).then("a").when(place == 1).then("b").otherwise("c")
        return parts.select(chosen.fill_null(0).cast(pl.Float64)).to_series().to_numpy()

    year, month, day = field("y"), field("m"), field("d")
    short = (year < 100) & (parts["fixed"] != "ymd").fill_null(True).to_numpy()
    year = np.where(short, year + np.where(year < 69, 2000, 1900), year)
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    first, following = ((months + n).astype("datetime64[D]").astype(np.int64) for n in (0, 1))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    valid &= (year > 1000) & (year < 9999)
    return np.where(valid, 86_400 * (first + day - 1) + parts["clock"].to_numpy(), np.nan)


def _settle_order(parts: pl.DataFrame, cells: pl.Series) -> str:
    """The one order that the dates allow, or a refusal."""
    example = cells.filter(parts["open"])[0]
    parts = parts.filter("open")
    # No country writes the month first with points.
    if parts["dotted"].all() and not np.isnan(_wall(parts, "dmy")).any():
        return "dmy"
    walls = {order: _wall(parts, order) for order in ("dmy", "mdy", "ymd")}
    valid = {order: int(np.isfinite(wall).sum()) for order, wall in walls.items()}
    # A date or two that only the other order can read may be typing errors.
    typos = len(parts) // 1000
    fitting = [order for order in walls if valid[order] >= max(valid.values()) - typos]
    if all(np.array_equal(walls[fitting[0]], walls[o], equal_nan=True) for o in fitting):
        return fitting[0]
    unbroken = [order for order in fitting if _runs_through_midnight(walls[order])]
    if len(unbroken) == 1:
        return unbroken[0]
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
