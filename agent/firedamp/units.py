"""Durations and times as people write them. Inside the program both are seconds, as floats."""

import math
import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from firedamp.errors import UserError

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

_SPELLINGS = {
    86400.0: "d day days",
    3600.0: "h hr hour hours",
    60.0: "m min mins minute minutes",
    1.0: "s sec secs second seconds",
    0.001: "ms",
}
_SECONDS = {unit: size for size, units in _SPELLINGS.items() for unit in units.split()}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_EPOCH = datetime.fromisoformat("1970-01-01")


class TimedValue(NamedTuple):
    time: float
    value: float


def parse_duration(text: str | float | timedelta) -> float:
    """Seconds in a positive duration. A bare number is seconds.

    >>> parse_duration("1h 30m"), parse_duration("2 Min"), parse_duration(45)
    (5400.0, 120.0, 45.0)
    """
    spelled = str(text.total_seconds() if isinstance(text, timedelta) else text).strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", spelled):
        spelled += "s"
    seconds = sum(float(n) * _SECONDS.get(unit, math.nan) for n, unit in _PART.findall(spelled))
    if _PART.sub("", spelled) or not 0 < seconds < math.inf:
        raise ValueError(f"{text!r} is not a duration such as 30s, 10m, 2h or 1d")
    return seconds


def format_duration(seconds: float) -> str:
    """The shortest spelling that `parse_duration` reads back.

    >>> format_duration(120), format_duration(90), format_duration(0.5)
    ('2m', '90s', '0.5s')
    """
    for unit in "dhm":
        if seconds and seconds % _SECONDS[unit] == 0:
            return f"{seconds / _SECONDS[unit]:.0f}{unit}"
    return f"{seconds:.10g}s"


@lru_cache(maxsize=256)  # all the forecasts of a slot have the same few times
def format_time(seconds: float) -> str:
    """RFC 3339 in UTC, to the millisecond where there is a fraction.

    >>> format_time(1517565720), format_time(0.25)
    ('2018-02-02T10:02:00Z', '1970-01-01T00:00:00.250Z')
    """
    moment = _EPOCH + timedelta(milliseconds=round(seconds * 1000))
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds") + "Z"


def format_local(seconds: float, timezone: str | None) -> str:
    """A time for people. Its offset tells the two hours apart when the clocks go back.

    >>> format_local(1517565720, "Asia/Shanghai"), format_local(1517565720, None)
    ('2018-02-02 18:02:00+08:00', '2018-02-02T10:02:00Z')
    """
    if not timezone or timezone == "UTC":
        return format_time(seconds)
    moment = datetime.fromisoformat(format_time(seconds)).astimezone(ZoneInfo(timezone))
    return moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds")


def typed_to_utc(clock: datetime, zone: str) -> float:
    """Epoch seconds of one local time, which has no neighbours to place it in a repeated hour."""
    first, second = (clock.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1))
    if (apart := second.timestamp() - first.timestamp()) > 0:
        raise UserError(
            f"{clock:%Y-%m-%d %H:%M} comes twice in {zone}, as the clocks go back; "
            f"write '{first}' or '{second}'"
        )
    if apart:
        raise UserError(f"{zone} leaves out {clock:%Y-%m-%d %H:%M}, as the clocks go forward")
    return first.timestamp()


def zone_label(timezone: str | None) -> str:
    """A zone's name for people. IANA counts its fixed offsets westwards, which misleads.

    >>> zone_label("Europe/Warsaw"), zone_label("Etc/GMT-8"), zone_label(None)
    ('Europe/Warsaw', 'UTC+8', 'UTC')
    """
    if fixed := re.fullmatch(r"Etc/GMT([-+]\d+)", timezone or ""):
        return f"UTC{-int(fixed[1]):+d}"
    return timezone or "UTC"


def rough_unit(seconds: float) -> tuple[str, float]:
    """The name and length of the largest unit of which a duration holds about two or more."""
    units = ("years", 365.25 * 86400), ("days", 86400.0), ("h", 3600.0), ("min", 60.0)
    return next((unit for unit in units if seconds >= 1.9 * unit[1]), ("s", 1.0))


def rough_seconds(seconds: float, digits: int = 2) -> float:
    """Rounded to `digits` significant digits of its `rough_unit`, or to two if it is below ten."""
    size = rough_unit(seconds)[1]
    return size * float(f"{seconds / size:.{digits if seconds >= 10 * size else 2}g}")


def rough_duration(seconds: float, digits: int = 2) -> str:
    """A duration for people to read.

    >>> rough_duration(0.2004), rough_duration(598.6), rough_duration(1590, digits=3)
    ('0.2 s', '10 min', '26.5 min')
    """
    unit, size = rough_unit(seconds)
    return f"{rough_seconds(seconds, digits) / size:g} {unit}"
