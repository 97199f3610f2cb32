"""One time axis for a sensor, from its own clock and the date of the store.

A reading keeps its own time, so that a buffer lands where it was measured and a replayed history
keeps its dates. Only a clock that runs at real pace and disagrees with the store is corrected.
"""

import numpy as np
from numpy.typing import NDArray

from firedamp.units import Floats

SAME_CLOCK_SECONDS = 300.0
"""Readings whose delays differ by less than this come from one setting of the clock."""
RIGHT_ENOUGH_SECONDS = 60.0
OLDEST_BUFFER_SECONDS = 7 * 86400.0
FIRST_DATE = 946684800.0
"""The year 2000. A machine whose date is earlier has never been told the date."""


class Dates:
    """A clock that is eight hours ahead is corrected, and a history sent in a hurry is not:

    >>> arrivals = 1.8e9 + np.arange(3.0)
    >>> Dates(arrivals, arrivals + 8 * 3600).times - arrivals
    array([0., 0., 0.])
    >>> Dates(arrivals, np.array([0.0, 120.0, 240.0])).times
    array([  0., 120., 240.])
    """

    def __init__(self, arrivals: Floats, own_times: Floats) -> None:
        """The arrivals are in order, and so are `times`, the readings' places on the axis."""
        self._arrivals, self._own_times = arrivals, own_times
        corrections = _corrections(arrivals, own_times)
        paced = np.flatnonzero(np.isfinite(corrections))
        self.live = 2 * len(paced) >= len(arrivals)
        """Most readings came at real pace, so the axis is the store's date."""
        self.correction = 0.0
        """The largest that a clock needed."""
        self.times = own_times
        if self.live and len(paced):
            # A buffer comes before the live readings of its clock, or among them.
            following = np.searchsorted(paced, np.arange(len(arrivals)))
            times = own_times + corrections[paced].take(following, mode="clip")
            age = arrivals - times
            stray = (age < -SAME_CLOCK_SECONDS) | (age > OLDEST_BUFFER_SECONDS)
            self.times = np.where(stray, arrivals, times)
            self.correction = float(corrections[np.nanargmax(abs(corrections))])
        self._newest = np.maximum.accumulate(self.times)

    def of_moment(self, moment: float) -> float:
        """Where a moment of the store's date lies on the axis."""
        if self.live:
            return moment
        beyond = moment - np.clip(moment, self._arrivals[0], self._arrivals[-1])
        return float(np.interp(moment, self._arrivals, self._newest) + beyond)

    def of_own_time(self, own_time: float, published: float) -> float:
        """Corrected like the readings that came at about the same time."""
        if not len(self._arrivals):
            return own_time
        at = int(np.searchsorted(self._arrivals, published, "right"))
        near = np.arange(max(at - 3, 0), min(at + 1, len(self._arrivals)))
        like = near[np.abs(self._own_times[near] - own_time).argmin()]
        return own_time + float(self.times[like] - self._own_times[like])


def _corrections(arrivals: Floats, own_times: Floats) -> Floats:
    """What to add to each reading's own time, or NaN for one that did not come at real pace."""
    delays, corrections = arrivals - own_times, np.full(len(arrivals), np.nan)
    order = np.argsort(delays)
    for alike in np.split(order, np.flatnonzero(np.diff(delays[order]) > SAME_CLOCK_SECONDS) + 1):
        if not len(alike) or np.ptp(own_times[alike]) > 2 * np.ptp(arrivals[alike]) + 1:
            continue
        least = delays[alike[len(alike) // 20]]
        if abs(least) <= RIGHT_ENOUGH_SECONDS:
            corrections[alike] = 0.0
        elif arrivals[alike[0]] >= FIRST_DATE and _come_in_turn(alike, arrivals):
            corrections[alike] = least
    return corrections


def _come_in_turn(alike: NDArray[np.intp], arrivals: Floats) -> bool:
    """A wrong clock delays one reading after another. Buffers of like age delay only a few."""
    places = np.sort(alike)
    pauses = np.diff(arrivals[places])[np.diff(places) == 1]
    return len(pauses) >= 2 and pauses.sum() >= 1
