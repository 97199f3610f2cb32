"""Times as people type them after `--from` and `--until`."""

import re
import unicodedata
from datetime import datetime, timedelta

from firedamp.errors import UserError
from firedamp.units import typed_to_utc, zone_label

_TIME = re.compile(
    r"(?P<a>\d{1,4}) ?(?P<mark>[-/.年]) ?(?P<b>\d\d?) ?[-/.月] ?(?P<c>\d{1,4}) ?[日.]?"
    r"(?:(?:[T ,_]+|(?<=日))(?P<hour>\d\d?)(?P<rest>(?::\d\d){0,2}(?:\.\d+)?) ?(?P<half>[AP]M)?)?"
    r" ?(?P<utc>Z|UTC|GMT)? ?(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.ASCII,
)
_END_OF_DAY = re.compile(r"T24:00(?::00)?(?![:.\d])")


def typed_time(option: str, text: str, timezone: str | None) -> float:
    """Epoch seconds. The time is in `timezone` unless it gives an offset, and a date is midnight.

    >>> [typed_time("--from", text, "Asia/Shanghai") for text in ("1970/1/2 8:00", "1970-01-02Z")]
    [86400.0, 86400.0]
    >>> typed_time("--until", "1970-01-01 24:00", None)
    86400.0
    """
    try:
        iso, day_ends = _END_OF_DAY.subn("T00:00", _as_iso(unicodedata.normalize("NFKC", text)))
        moment = datetime.fromisoformat(iso) + timedelta(days=day_ends)
        if not 1900 <= moment.year < 9000:
            raise ValueError("no reading is dated so")
        if moment.tzinfo:
            return moment.timestamp()
        return typed_to_utc(datetime.fromisoformat(f"{moment}Z").timestamp(), timezone or "UTC")
    except (ValueError, OverflowError):
        raise UserError(
            f"{option}: {text!r} is no clear time; write it as '2026-03-13 22:00' in "
            f"{zone_label(timezone)}, or as 2026-03-13T22:00:00Z"
        ) from None
    except UserError as error:
        raise UserError(f"{option}: {error}") from None


def _as_iso(text: str) -> str:
    text = " ".join(text.upper().split())
    if not (typed := _TIME.fullmatch(text)):
        return text
    year, month, day = typed.group("a", "b", "c")
    if len(year) < 4:
        year, day = day, year
        if int(month) > 12:
            month, day = day, month
        elif typed["mark"] != "." and int(month) != int(day) <= 12:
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
