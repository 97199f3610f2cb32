"""Compare two columns of one name that cover the same hours, such as a history and an export."""

from typing import TypeAlias

import numpy as np
import polars as pl

from firedamp.errors import UserError
from firedamp.units import format_duration
from firedamp_trainer.history import words
from firedamp_trainer.history.read.layout import Export
from firedamp_trainer.history.read.sensors import Readings

Part: TypeAlias = tuple[Export, Readings]

UNLIKE = 0.5
"""A mismatch above this is more than a mean differs from a single reading of the same gas."""
_ZONE_SHIFTS = range(-14 * 3600, 14 * 3600 + 1, 1800)
_LEAST_PAIRS = 30


def check_zones(one: Part, other: Part, zone: str | None) -> None:
    """Refuse times without a zone that, as read, contradict another file's times with one."""
    (local, ours), (zoned, theirs) = sorted((one, other), key=lambda part: part[0].zoned)
    if local.zoned == zoned.zoned or not (as_read := mismatch(ours, theirs)) > UNLIKE:
        return
    read = f"with the times of {local.name!r} read in {zone or 'UTC'}, its {ours.name!r}"
    cure = "pass --timezone with the zone that those times are in"
    found = [mismatch(ours, theirs, shift) for shift in _ZONE_SHIFTS]
    if np.nanmin(found) < min(as_read / 3, UNLIKE):
        shift = _ZONE_SHIFTS[np.nanargmin(found)]
        apart = f"{format_duration(abs(shift))} {'later' if shift < 0 else 'earlier'}"
        raise UserError(f"{read} has the readings of {zoned.name!r}, but {apart}; {cure}")
    if zone is None:
        raise UserError(f"{read} differs from that of {zoned.name!r} in the same hours; {cure}")


def mismatch(one: Readings, other: Readings, shift: float = 0) -> float:
    """How far `other` is from `one`, that many seconds later. NaN where they hardly overlap.

    It is the mean distance, as a share of how much `one` varies plus a fifth of its level.
    """
    ours, theirs = paired(one, other, shift, np.median(np.diff(other.times)))
    if len(ours) < _LEAST_PAIRS or not ours.any():
        return np.nan
    return float(abs(ours - theirs).mean() / (abs(ours - np.median(ours)) + abs(ours) / 5).mean())


def are_two_sensors(one: Readings, other: Readings) -> bool:
    """Whether they cover much the same period with other readings."""
    (a0, a1), (b0, b1) = (np.quantile(each.times, [0.01, 0.99]) for each in (one, other))
    if min(a1, b1) - max(a0, b0) <= 0.5 * max(a1 - a0, b1 - b0):
        return False
    ours, theirs = paired(one, other)
    if len(ours) < 3:  # interleaved: two clocks, unless the name is a sensor's own
        return words.word(one.name) in words.VALUE
    return bool(np.mean(abs(ours - theirs) > 0.01 * abs(ours)) > 0.5)


def paired(one: Readings, other: Readings, shift: float = 0, within: float = 0) -> np.ndarray:
    """The readings of `one`, above those of `other` that are nearest in time."""
    ours, theirs = (
        pl.DataFrame({"time": times, "value": values}).drop_nans().sort("time")
        for times, values in ((one.times + shift, one.values), (other.times, other.values))
    )
    pairs = ours.join_asof(theirs, on="time", strategy="nearest", tolerance=within)
    return pairs.drop("time").drop_nulls().to_numpy().T
