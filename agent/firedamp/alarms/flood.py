"""The bound on how often one limit's state may change, and the commonest cause of a flood.

An improvement is published only while fewer than eight changes lie in the last ten minutes. After
the eighth, the state can worsen three times and be announced as held once, which makes twelve.
"""

from collections import deque
from math import inf
from typing import NamedTuple

from firedamp.state import Stateful, stored

WINDOW_SECONDS = 600.0
FREE_CHANGES = 8
_REMEMBERED_CHANGES = 100

CYCLE_READINGS = 4
"""Readings alternate when they leap back under a limit at least once in so many."""
SUSPECT_CYCLES, CERTAIN_CYCLES = 3, 5
"""The first names the cause of a hold. The second starts one, after the free changes."""


class Instant(NamedTuple):
    """When a state changes."""

    present: float
    """The stopwatch, less any reboots. In a trial it runs as fast as the timestamps do."""
    date: float
    """On the sensor's clock."""
    stale: bool = False
    """The reading that causes it has a date, and is not current."""


class Hold(Stateful):
    """Counts a limit's changes, and times the hold that too many of them start."""

    STATE = stored(
        active="active",
        crossings="crossings",
        quiet_since="_quiet_since",
        changes="_changes",
        dates="_dates",
        at_held_state="at_held_state",
    )

    def __init__(self) -> None:
        self.active = False
        self.crossings = 0
        self._quiet_since = 0.0
        self.at_held_state = True
        self._changes = deque[float](maxlen=FREE_CHANGES)
        self._dates = deque[float](maxlen=_REMEMBERED_CHANGES)

    def has_room(self, at: Instant, in_backlog: bool = False) -> bool:
        """A backlog is bounded by its own dates, so that each crossing can be told."""
        time, changes = (at.date, self._dates) if in_backlog else (at.present, self._changes)
        return sum(abs(time - each) <= WINDOW_SECONDS for each in changes) < FREE_CHANGES

    def count(self, at: Instant) -> None:
        self._dates.append(at.date)
        self._changes.append(at.present)

    def start(self, at: Instant, at_held_state: bool, crossed: bool) -> None:
        self.active, self.crossings = True, int(crossed)
        self._quiet_since, self.at_held_state = at.present, at_held_state
        self.count(at)

    def follow(self, at: Instant, at_held_state: bool, crossed: bool) -> None:
        """A hold lasts while the true state keeps leaving the published one, or returning to it."""
        if crossed or at_held_state != self.at_held_state:
            self._quiet_since, self.at_held_state = at.present, at_held_state
            self.crossings += at_held_state
        self.active = at.present < self.due

    @property
    def due(self) -> float:
        return self._quiet_since + WINDOW_SECONDS if self.active else inf


class Alternation(Stateful):
    """Notices readings that leap to and fro across a limit, as two devices on one topic do."""

    STATE = stored(cycles="cycles", _readings="_readings")

    def __init__(self) -> None:
        self.cycles = 0
        self._readings = 0  # since the last leap

    def add(self, leaps_back: bool) -> None:
        self._readings += 1
        if self._readings > CYCLE_READINGS:
            self.cycles = 0
        if leaps_back:
            self.cycles, self._readings = self.cycles + 1, 0
