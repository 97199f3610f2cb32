"""A device's clock, which may be set wrongly, drift, jump and stop."""

from math import inf
from typing import NamedTuple

from simulation.timeline import EPOCH


class Change(NamedTuple):
    at: float
    seconds: float
    """How far the clock was moved. Negative is backwards."""


class DeviceClock:
    def __init__(self, plan, timeline):
        self._timeline, self._error, self._rate = timeline, plan.skew_seconds, 1 + plan.drift
        self._frozen_at = None
        self.changes, self._freezes = [], []
        self.set_back = -inf
        """When that was last done."""

    def date(self, time):
        if self._frozen_at is not None:
            time = self._frozen_at
        return round(EPOCH + self._error + time * self._rate, 3)

    @property
    def error(self):
        """By how many seconds it is ahead, when it runs."""
        return self._error + self._timeline.now * (self._rate - 1)

    def was_upset(self, start, end):
        """Whether it stood still or was moved in that time."""
        frozen = any(since < end and start < until for since, until in self._freezes)
        return frozen or any(start < each.at < end for each in self.changes)

    def step(self, seconds, error):
        self._move(error)
        yield seconds

    def set_right(self, seconds, _):
        self._move(-self.error)
        yield seconds

    def stray(self, seconds, error):
        self._move(error)
        yield seconds
        self._move(-error)

    def freeze(self, seconds, _):
        """The timestamp stands still, and afterwards is right again."""
        self._frozen_at = self._timeline.now
        self._freezes.append((self._frozen_at, self._frozen_at + seconds))
        self.changes.append(Change(self._timeline.now, -seconds))
        yield seconds
        self._frozen_at = None
        self.changes.append(Change(self._timeline.now, seconds))

    def _move(self, seconds):
        self._error += seconds
        self.set_back = self._timeline.now if seconds < 0 else self.set_back
        self.changes.append(Change(self._timeline.now, seconds))
