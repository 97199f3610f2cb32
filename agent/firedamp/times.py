"""Times as people type them after `--from` and `--until`, or pass them from Python."""

import re
import unicodedata
from datetime import date, datetime, timedelta
from time import strptime

from firedamp.errors import UserError
from firedamp.units import typed_to_utc, zone_label

_TIME = re.compile(
    r"(?P<a>\d{1,4}) ?(?P<mark>[-/.年]| (?=[A-Z])) ?(?P<b>\d\d?|[A-Z]{3,}) ?(?:[-/.月]|(?<=[A-Z]) )"
    r" ?(?P<c>\d{1,4}) ?[日.]?"
    r"(?:(?:[T ,_]+|(?<=日))(?P<hour>\d\d?)(?P<rest>(?::\d\d){0,2}(?:\.\d+)?) ?(?P<half>[AP]M)?)?"
    r" ?(?P<utc>Z|UTC|GMT)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.ASCII,
)
_MONTH_FIRST = re.compile(r"^(?:[A-Z]{3} )?([A-Z]{3,}) (\d\d?),?( [\d:]+)? (\d{4})")
"""As in `Mar 13, 2026` and `Fri Mar 13 22:00:00 2026`."""
_END_OF_DAY = re.compile(r"T24:00(?::00)?(?![:.\d])")
_EPOCH_SECONDS = re.compile(r"1\d{9}(?:\.\d+)?")
"""Ten digits that begin with a 2 could be a date and an hour."""


def parse_time(text: str | date, timezone: str | None = None, option: str = "") -> float:
    """Epoch seconds. The time is in `timezone` unless it gives an offset, and a date is midnight.

    An error names the `option`.

    >>> [parse_time(text, "Asia/Shanghai") for text in ("1970/1/2 8:00", "1970-01-02Z")]
    [86400.0, 86400.0]
    >>> parse_time("1970-01-01 24:00"), parse_time(date(1970, 1, 2))
    (86400.0, 86400.0)
    """
    tidy = " ".join(unicodedata.normalize("NFKC", str(text)).upper().split())
    if _EPOCH_SECONDS.fullmatch(tidy):
        return float(tidy)
    try:
        iso, day_ends = _END_OF_DAY.subn("T00:00", _as_iso(tidy))
        moment = datetime.fromisoformat(iso) + timedelta(days=day_ends)
        if not 1900 <= moment.year < 9000:
            raise ValueError("no reading is dated so")
        return moment.timestamp() if moment.tzinfo else typed_to_utc(moment, timezone or "UTC")
    except (ValueError, OverflowError):
        why = (
            f"{text!r} is no clear time; write it as '2026-03-13 22:00' in "
            f"{zone_label(timezone)}, or as 2026-03-13T22:00:00Z"
        )
    except UserError as error:
        why = str(error)
    raise UserError(f"{option}: {why}" if option else why)


def _as_iso(text: str) -> str:
    if not (typed := _TIME.fullmatch(_MONTH_FIRST.sub(r"\4-\1-\2\3", text))):
        if text[8:].isdigit():  # `fromisoformat` would take the first of these digits for a T
            raise ValueError("no mark between the date and the time")
        return text
    year, month, day = typed.group("a", "b", "c")
    if named := month.isalpha():
        month = str(strptime(month[:3], "%b").tm_mon)
    if len(year) < 4:
        year, day = day, year
        if int(month) > 12:
            month, day = day, month
        elif not named and typed["mark"] != "." and int(month) != int(day) <= 12:
            raise ValueError("the day and the month could be either way round")
    hour = int(typed["hour"] or 0)
    if typed["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("no such hour")
        hour = hour % 12 + 12 * (typed["half"] == "PM")
    offset = "Z" if typed["utc"] else ""
    if typed["sign"]:
        if not typed["hour"]:  # as in 2026-03-13-22, it may be meant as the hour
            raise ValueError("an offset needs a time of day")
        offset = f"{typed['sign']}{typed['hours']:0>2}:{typed['minutes'] or '00'}"
    rest = typed["rest"] or ""
    if rest.startswith("."):  # 22.30 is a time of day, where ISO would read a fraction
        rest = f":{rest[1:]}"
    return f"{year}-{month:0>2}-{day:0>2}T{hour:02}{rest}{offset}"
