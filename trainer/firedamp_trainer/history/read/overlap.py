"""Check two files that hold one sensor over the same hours, such as a history and an export."""

from typing import TypeAlias

import numpy as np

from firedamp.errors import UserError
from firedamp.units import Floats, format_duration
from firedamp_trainer.history.read.layout import Export
from firedamp_trainer.history.read.sensors import Readings

Part: TypeAlias = tuple[Export, Readings]

UNLIKE = 0.5
"""A mismatch above this is more than a mean differs from a single reading of the same gas."""
_ZONE_SHIFTS: Floats = np.arange(-14, 14.5, 0.5, dtype=float) * 3600
_LEAST_PAIRS, _MOST_PAIRS = 30, 2000


def check_zones(one: Part, other: Part, zone: str | None) -> None:
    """Refuse times without a zone that, as read, contradict another file's times with one."""
    (local, ours), (zoned, theirs) = sorted((one, other), key=lambda part: part[0].zoned)
    if local.zoned == zoned.zoned:
        return
    found = mismatches(ours, theirs, _ZONE_SHIFTS)
    if not (as_read := found[_ZONE_SHIFTS == 0][0]) > UNLIKE:
        return
    read = f"with the times of {local.name!r} read in {zone or 'UTC'}, its {ours.name!r}"
    cure = "pass --timezone with the zone that those times are in"
    if np.nanmin(found) < min(as_read / 3, UNLIKE):
        shift = _ZONE_SHIFTS[np.nanargmin(found)]
        apart = f"{format_duration(abs(shift))} {'later' if shift < 0 else 'earlier'}"
        raise UserError(f"{read} has the readings of {zoned.name!r}, but {apart}; {cure}")
    if zone is None:
        raise UserError(f"{read} differs from that of {zoned.name!r} in the same hours; {cure}")


def mismatches(one: Readings, other: Readings, shifts: Floats) -> Floats:
    """How far `other` is from `one`, that many seconds later. NaN where they hardly overlap.

    It is the mean distance, as a share of how much `one` varies plus a fifth of its level.
    """
    found = np.full(len(shifts), np.nan)
    (times, values), (their_times, their_values) = _measured(one), _measured(other)
    if min(len(times), len(their_times)) < _LEAST_PAIRS:
        return found
    longest_gap = 2 * np.median(np.diff(their_times))
    for index, shift in enumerate(shifts):
        first, stop = np.searchsorted(times, their_times[[0, -1]] - shift)
        rows = np.arange(first, stop, (stop - first) // _MOST_PAIRS + 1)
        after = np.searchsorted(their_times, times[rows] + shift).clip(1, len(their_times) - 1)
        rows = rows[their_times[after] - their_times[after - 1] <= longest_gap]
        if len(rows) >= _LEAST_PAIRS and (ours := values[rows]).any():
            distance = np.abs(ours - np.interp(times[rows] + shift, their_times, their_values))
            scale = np.abs(ours - np.median(ours)) + np.abs(ours) / 5
            found[index] = distance.mean() / scale.mean()
    return found


def _measured(readings: Readings) -> tuple[Floats, Floats]:
    measured = ~np.isnan(readings.values)
    times, first = np.unique(readings.times[measured], return_index=True)
    return times, readings.values[measured][first]
