"""From the wall clock to UTC, through the hours that daylight saving repeats and leaves out."""

import re
import unicodedata
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import polars as pl
from numpy.typing import NDArray

from firedamp.errors import UserError, did_you_mean
from firedamp.text import counted
from firedamp.units import Floats, format_time
from firedamp_trainer.history.read.times.dates import seconds_east
from firedamp_trainer.history.table import Notes
from firedamp_trainer.history.words import fold, known_as

_OFFSET = re.compile(
    r"(?:(?<![A-Za-z])(?i:utc|gmt)|UTC|Utc|GMT)(?![A-Za-z])"
    r"(?: ?[-+] ?(?:[01]\d[0-5]\d|[01]?\d(?::[0-5]\d)?))?"
)
# What shows that "UTC" or "UTC+5" was not the whole zone: "UTC+120", "UTC offset 8", "GMT/BST".
_MORE_OF_A_ZONE = re.compile(r"[ .,_:]*\d|[\W_]*(?i:offset|plus|minus)|/[A-Z]{3}")
# "GMT 120 mins", "GMT 2 hours" or "GMT+5.5". But "GMT+5.30" may mean 5:30.
_AMOUNT = re.compile(
    r"(?i)(?:utc|gmt) ?([-+]?) ?(\d+(?= ?min)|1?\d(?:\.5(?!\d)|\.75|(?= ?h(?!\s?\d)))) ?(min)?"
)


def zone_in(heading: str) -> str | None:
    """The zone that a time column's name or unit gives.

    >>> zone_in("Date Time, GMT+08:00"), zone_in("Time (Europe/Warsaw)"), zone_in("Date/Time")
    ('GMT+08:00', 'Europe/Warsaw', None)
    """
    heading = re.sub(r"[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", heading))
    if amount := _AMOUNT.search(heading):
        minutes = int(float(amount[2]) * (1 if amount[3] else 60))
        return "UTC{}{}:{:02}".format(amount[1] or "+", *divmod(minutes, 60))
    for name in re.findall(r"[A-Z][A-Za-z]+(?:/[\w+-]+)+", heading):
        if name in available_timezones():
            return str(name)
    if offset := _OFFSET.search(re.sub(r"(?<=[(\[])(?=[-+]\d\d:\d\d)", "UTC", heading)):
        return None if _MORE_OF_A_ZONE.match(offset.string, offset.end()) else offset[0]
    return "Asia/Shanghai" if "北京时间" in heading else None


def same_wall_clock(seconds: float, read_in: str | None, zone: str | None) -> float:
    """The instant that a time without an offset, once read in one zone, is in another.

    >>> same_wall_clock(0.0, None, "Asia/Shanghai") / 3600
    -8.0
    """
    clock = datetime.fromtimestamp(seconds, ZoneInfo(read_in or "UTC"))
    return clock.replace(tzinfo=ZoneInfo(zone or "UTC")).timestamp()


def zone_name(text: str) -> str:
    """The IANA name of a zone, as the model file keeps it.

    >>> zone_name("europe/warsaw"), zone_name("UTC+8")
    ('Europe/Warsaw', 'Etc/GMT-8')
    """
    wanted = fold(text)
    if fixed := re.fullmatch(r"(?:utc|gmt)?([-+]\d\d?)(?::?00)?", wanted):
        wanted = f"etc/gmt{-int(fixed[1]):+d}"  # IANA counts these westwards
    if wanted in ("utc", "z"):
        return "UTC"
    known = sorted(available_timezones() - {"localtime", "Factory"})
    if name := known_as(wanted, known):
        return name
    city = [name for name in known if fold(name).endswith(f"/{wanted}")]
    hint = f" (did you mean {city[0]!r}?)" if city else did_you_mean(text, known)
    raise UserError(f"--timezone {text!r} is no zone such as Europe/Warsaw or UTC+8{hint}")


def to_utc(wall: Floats, zone: str, sensors: NDArray[np.int64], notes: Notes) -> Floats:
    """Epoch seconds of local times in file order. NaN where a time cannot be placed.

    `sensors` gives each row's sensor, since each sensor's rows pass through a repeated hour.
    """
    if _OFFSET.fullmatch(zone):
        return wall - seconds_east(zone.lower())
    local = pl.Series(np.round(wall * 1000)).cast(pl.Int64).cast(pl.Datetime("ms"))
    times, later = (
        local.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        .dt.epoch("ms")
        .to_numpy()
        / 1000
        for which in ("earliest", "latest")
    )
    if len(lost := wall[np.isnan(times) & np.isfinite(wall)]):
        notes.skipped(
            f"{counted(len(lost), 'row')} from {_local(lost[0])}, which {zone} leaves out as the "
            "clocks go forward; if the logger keeps winter time, pass a zone such as UTC+1"
        )

    repeated = np.flatnonzero(later > times)
    repeated = repeated[:: -1 if runs_backwards(wall) else 1]
    passes = pl.DataFrame(
        {"row": repeated, "of": sensors[repeated], "night": wall[repeated] // 86_400}
    )
    unplaced = []
    for rows in passes.group_by("of", "night").agg("row")["row"].to_list():
        if (turn := _second_pass(wall[rows])) is None:
            unplaced.extend(rows)
        else:
            times[rows[turn:]] = later[rows[turn:]]
    if unplaced:
        times[unplaced] = np.nan
        notes.skipped(
            f"{counted(len(unplaced), 'row')} from {_local(wall[unplaced].min())}: the clocks "
            "went back, and the rows' order does not show which of the two hours each is in"
        )
    return np.asarray(times)


def flag_clock_going_back(wall: Floats, notes: Notes) -> None:
    """Point out an hour that comes twice in times that have no zone."""
    wall = wall[np.isfinite(wall)][:: -1 if runs_backwards(wall) else 1]
    steps = np.diff(wall)
    at_night = wall[1:] % 86_400 < 4 * 3600
    back = np.flatnonzero((steps >= -3600) & (steps <= -1800) & at_night)
    if len(back) and np.mean(steps < 0) < 0.1:
        notes.flag(
            f"the hour from {_local(wall[back[0] + 1])} comes twice, as when the clocks go back; "
            "pass --timezone to tell the two apart"
        )


def flag_twelve_hour_clock(wall: Floats, notes: Notes) -> None:
    """Point out hours from 1 to 12 that go from 12 back to 1, or from 11 to the next day's 12."""
    hours = wall // 3600
    steps = np.abs(np.diff(hours))
    wraps = np.isin(steps, (11, 25)).any() and np.median(steps) <= 1
    if wraps and np.isin(hours % 24, range(1, 13)).all():
        notes.flag(
            "the hours run from 1 to 12 and start again, so times may be 12 hours off; "
            "export a 24-hour clock, or mark each time AM or PM"
        )


def runs_backwards(times: Floats) -> bool:
    """Whether the newest rows come first."""
    steps = np.diff(times[np.isfinite(times)])
    return bool((steps < 0).sum() > (steps > 0).sum())


def _second_pass(wall: Floats) -> int | None:
    """Where the rows of a repeated hour start on it again, if their order shows that."""
    steps = np.diff(wall)
    back = np.flatnonzero(steps < 0)
    if len(back) == 1:
        return int(back[0]) + 1
    if len(wall) == 2 and steps[0] == 0:  # hourly readings
        return 1
    # Shuffled, or sorted by local time so that the two hours are interleaved.
    if len(back) or (len(steps) and np.mean(steps == 0) > 0.4):
        return None
    return len(wall)


def _local(wall: float) -> str:
    return format_time(wall)[:16].replace("T", " ")
