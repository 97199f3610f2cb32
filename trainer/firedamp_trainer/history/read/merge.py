"""The readings of every sheet and file, in one table that is sorted by time."""

from collections import defaultdict
from collections.abc import Container
from itertools import combinations, pairwise
from statistics import median_low

import numpy as np
import polars as pl

from firedamp.errors import UserError
from firedamp.text import counted
from firedamp.units import Floats, format_local
from firedamp_trainer.history import words
from firedamp_trainer.history.read.layout import Export
from firedamp_trainer.history.read.limits import check_size
from firedamp_trainer.history.read.overlap import (
    UNLIKE,
    Part,
    are_two_sensors,
    check_zones,
    mismatch,
)
from firedamp_trainer.history.read.sensors import Readings
from firedamp_trainer.history.table import History, Notes, usual_interval

_POLL_SECONDS = 1.0
_STRAY_SECONDS = 180 * 86_400
_ROUND_STEPS = np.array([
    0.1, 0.2, 0.25, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800,
    3600, 7200, 10_800, 14_400, 21_600, 28_800, 43_200, 86_400,
])  # fmt: skip


def merge(
    exports: list[Export], notes: Notes, zone: str | None, configured: Container[str]
) -> History:
    """Join exports, which were read in `zone`, by time and by the columns' names.

    A name that is `configured` is one sensor in every file.
    """
    dated = exports[0].dated
    if any(export.dated != dated for export in exports):
        raise UserError("some of the tables have a time column and some have none")
    if not dated:  # one below the other
        for above, export in pairwise(exports):
            for sensor in export.sensors:
                sensor.times = sensor.times + above.sensors[0].times[-1] + 1
    sensors = _by_name(exports, notes, zone, configured)
    units = {name: unit for name, parts in sensors.items() if (unit := _one_unit(name, parts))}
    times = _aligned([sensor for export in exports for sensor in export.sensors], notes)
    strays = _strays(times, notes, zone)
    readings, repeats, seconds = {}, 0, list[tuple[float, int]]()
    for name, parts in sensors.items():
        when = np.concatenate([part.times for part in parts])
        values = np.concatenate([part.values for part in parts])
        kept = ~np.isin(when, strays) & ~np.isnan(values)
        when, values, rank = readings[name] = _in_order(when[kept], values[kept])
        repeats += int(kept.sum()) - len(when)
        seconds += zip(when[rank > 0], rank[rank > 0], strict=True)
    if repeats:
        notes.skipped(f"{counted(repeats, 'exact repeat')} of a reading's time and value")
    if seconds:
        notes.flag(
            f"{counted(len(seconds), 'second reading')} with the time of another but a new value, "
            f"first at {format_local(min(seconds)[0], zone)}; all are kept. "
            "If they are different sensors, pass --sensor-column"
        )

    # A time has a further row for each further reading that some sensor gave at it.
    times = np.sort(np.append(np.setdiff1d(times, strays), [time for time, _ in set(seconds)]))
    check_size(rows=len(times), columns=len(sensors))
    columns, steps = {}, []
    for name in sensors:
        when, values, rank = readings.pop(name)
        columns[name] = np.full(len(times), np.nan)
        columns[name][times.searchsorted(when) + rank] = values
        steps.append(usual_interval(when))
    step = _rounded(median_low(filter(None, steps))) if dated and any(steps) else None
    return History(times if dated else None, columns, step, units=units)


def _aligned(sensors: list[Readings], notes: Notes) -> Floats:
    """Give one time to the readings of one poll, which a logger stamps one after another.

    Returns every time that is left.
    """
    clocks = [np.unique(own) for own in {id(s.times): s.times for s in sensors}.values()]
    steps = [usual_interval(own) / 20 for own in clocks if len(own) > 1]
    times = np.unique(np.concatenate(clocks))
    within = min([_POLL_SECONDS, *steps])
    opens = np.append(True, np.diff(times) > within)
    if len(steps) < 2 or opens.all():
        return times
    poll, first = np.cumsum(opens) - 1, times[opens]
    # A run of times that is too long, or that holds a sensor twice, is no poll.
    is_poll = times[np.append(opens[1:], True)] - first <= within
    for own in clocks:
        polls = poll[np.searchsorted(times, own)]
        is_poll[polls[1:][np.diff(polls) == 0]] = False
    aligned = np.where(is_poll[poll], first[poll], times)
    if shift := float((times - aligned).max()):
        notes.read(
            f"different sensors' readings as one row where they are at most {shift:.3g} s apart"
        )
        for sensor in sensors:
            sensor.times = aligned[np.searchsorted(times, sensor.times)]
    return np.unique(aligned)


def _by_name(
    exports: list[Export], notes: Notes, zone: str | None, configured: Container[str]
) -> dict[str, list[Readings]]:
    """Each sensor's parts. Files may differ in how they case and space its name."""
    groups: dict[str, list[Part]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for export in exports:
        earlier = dict(spellings)  # within one file, "T" and "t" are two columns
        for sensor in export.sensors:
            known = sensor.name in groups
            name = sensor.name if known else earlier.get(words.fold(sensor.name), sensor.name)
            spellings.setdefault(words.fold(name), name)
            groups[name].append((export, sensor))
    sensors: dict[str, list[Readings]] = {}
    for name, parts in groups.items():
        pairs = [(one, other) for one, other in combinations(parts, 2) if _meet(one[1], other[1])]
        for one, other in pairs:
            check_zones(one, other, zone)
            if name in configured and mismatch(one[1], other[1]) > UNLIKE:
                notes.flag(
                    f"{name!r} differs between {one[0].name!r} and {other[0].name!r} in the same "
                    "hours, and both are kept; check its `column` and `scale` in the config"
                )
        if name in configured or not any(are_two_sensors(a, b) for (_, a), (_, b) in pairs):
            sensors.setdefault(name, []).extend(sensor for _, sensor in parts)
            continue
        notes.read(
            f"{name!r} differs between tables at the same times, so each is named for its own"
        )
        for export, sensor in parts:
            own = export.name if words.word(name) in words.VALUE else f"{export.name} {name}"
            sensors.setdefault(words.tidy(own), []).append(sensor)
    return sensors


def _meet(one: Readings, other: Readings) -> bool:
    """Whether the periods of two columns overlap."""
    if min(len(one.times), len(other.times)) < 3:
        return False
    return bool(one.times[-1] >= other.times[0] and other.times[-1] >= one.times[0])


def _one_unit(name: str, parts: list[Readings]) -> str | None:
    units = {words.fold(part.unit): part.unit for part in parts if part.unit}
    if len(units) > 1:
        listed = words.quoted(units.values())
        raise UserError(f"the files give {name!r} in the units {listed}; export them in one")
    return next(iter(units.values()), None)


def _strays(times: Floats, notes: Notes, zone: str | None) -> Floats:
    """The few times that lie far from all the rest, as an unset clock's do."""
    apart = max(_STRAY_SECONDS, 1000 * usual_interval(times))
    clusters = np.split(times, np.flatnonzero(np.diff(times) > apart) + 1)
    strays = [cluster for cluster in clusters if len(cluster) <= max(2, len(times) // 100)]
    if not 0 < (count := sum(map(len, strays))) <= len(times) / 4:
        return times[:0]
    examples = ", ".join(format_local(cluster[0], zone) for cluster in strays[:3])
    notes.skipped(f"the rows of {counted(count, 'time')} far from all others: {examples}")
    return np.concatenate(strays)


def _in_order(times: Floats, values: Floats) -> tuple[Floats, Floats, np.ndarray]:
    """Sort readings by time, drop exact repeats, and number those that still share a time."""
    if (np.diff(times) > 0).all():
        return times, values, np.zeros(len(times), np.int8)
    frame = pl.DataFrame({"time": times, "value": values}).unique(maintain_order=True)
    times, values = map(np.asarray, frame.sort("time", maintain_order=True))
    return times, values, np.arange(len(times)) - times.searchsorted(times)


def _rounded(step: float) -> float:
    """The nearest round step if it is within 5%, since clocks jitter.

    >>> _rounded(29.97), _rounded(45.0)
    (30.0, 45.0)
    """
    nearest = float(_ROUND_STEPS[np.argmin(np.abs(np.log(_ROUND_STEPS / step)))])
    return nearest if abs(step - nearest) <= 0.05 * nearest else round(step, 3)
