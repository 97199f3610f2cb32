"""A gateway's date as it should have been, where it was set while the store was being written.

The newest date is believed. The agent's own `now` never steps, so it dates all that came before, as
far back as the last reboot. How long the gateway was off, only the dates on either side can tell.
"""

from collections.abc import Iterable

import numpy as np

from firedamp.units import Floats
from firedamp_trainer.review.dates import FIRST_DATE, RIGHT_ENOUGH_SECONDS
from firedamp_trainer.review.record import Period


class Calendar:
    """`moments` are each commit's `now` and `wall`, and `reboots` the `now` of each.

    The reboots are read only if the date has stepped.

    The date is set forward by an hour, after a reboot at 200:

    >>> moments = [(100, 1e9 + 100), (200, 1e9 + 200), (300, 1e9 + 3900)]
    >>> calendar = Calendar(moments, [200])
    >>> [calendar.date(*moment) - 1e9 for moment in moments]
    [100.0, 3800.0, 3900.0]
    """

    def __init__(self, moments: Iterable[tuple[float, float]], reboots: Iterable[float]) -> None:
        now, wall = np.fromiter(moments, np.dtype((float, 2))).T
        dated = wall >= FIRST_DATE
        self._now, self._offsets = now[dated], (wall - now)[dated]
        steps = np.diff(self._offsets, prepend=self._offsets[:1], append=self._offsets[-1:])
        steps[abs(steps) <= RIGHT_ENOUGH_SECONDS] = 0
        self._steady = not steps.any()
        booted = np.searchsorted(self._now, [] if self._steady else list(reboots))
        self.correction = shift = 0.0
        """The largest that a date needed."""
        for at in np.union1d(steps.nonzero(), booted)[::-1]:
            later, shift = shift, shift + float(steps[at])
            if at in booted:  # an earlier boot moves only so as to end before this one
                shift = min(shift, 0.0)
            self._offsets[:at] += shift - later
            self.correction = max(self.correction, shift, key=abs)
        dates = self.dates(now, wall)
        self.covered = Period(float(dates.min()), float(dates.max()))

    def dates(self, now: Floats, wall: Floats) -> Floats:
        if not len(self._now):
            return wall
        dates = now + self._offsets.take(np.searchsorted(self._now, now), mode="clip")
        return np.where(abs(wall - dates) <= RIGHT_ENOUGH_SECONDS, wall, dates)

    def date(self, now: float, wall: float) -> float:
        if self._steady and wall >= FIRST_DATE:
            return wall
        return float(self.dates(np.array(now), np.array(wall)))
