"""What a reading's timestamp is worth, judged without trusting the gateway's date.

A sensor's clock is known by its offset from the monotonic arrival time. Delay only ever makes a
reading look older, so the largest offset seen is the truest, and a reading's age is how far it
falls short of that. A reading that does not fit the clock proves nothing by itself. The clock
moves only when such readings go on, with nothing between them on the old one:

    the readings are                            and                        the clock then
    ahead, by under a year                      three come in order        jumps forward
    further ahead, or behind, or dated back     their offset holds steady  takes the new offset

A backlog never holds steady, because its timestamps run faster than its arrivals.
"""

from enum import Enum, auto
from math import inf
from typing import NamedTuple

import numpy as np

from firedamp.state import Stateful

STEADY_SECONDS = 30.0
STEADY_READINGS = 3
JITTER_SECONDS = 3.0
MAX_BACKLOG_SECONDS = 7 * 86400.0
"""A first reading that is further behind the gateway is a wrong clock rather than a backlog."""
MAX_JUMP_SECONDS = 365 * 86400.0
DRIFT = 0.01
"""How much slower than the gateway's a sensor's clock may run without its readings ageing."""
REMEMBERED_READINGS = 256
"""Repeats are known among this many, which is more than a broker has in flight."""


class Place(Enum):
    FRESH = auto()
    """The newest on the established clock, and younger than `max_silence`."""
    OLD = auto()
    """The newest, but from a backlog, or on a clock that is not yet established."""
    LATE = auto()
    """Dated no later than one that came before it."""
    AHEAD = auto()
    """Dated far ahead of the clock."""
    REPEAT = auto()


class Turn(Enum):
    DISMISSED = auto()
    """The readings that were dated ahead have proved wrong."""
    FORWARD = auto()
    BACK = auto()


class Placement(NamedTuple):
    place: Place
    age_seconds: float = 0.0
    turn: Turn | None = None


class _Run(NamedTuple):
    """Readings in a row that do not fit the clock."""

    ahead: int = 0
    steady: int = 0
    steady_since: float = 0.0
    offset: float = inf
    last_time: float = -inf


class Clock(Stateful):
    """A reading more than `max_jump` seconds ahead of the clock does not move time.

    >>> clock = Clock(max_silence=60, max_jump=60)
    >>> readings = (1000, 0), (1010, 10), (4e9, 20), (1005, 21), (1030, 30), (1040, 500)
    >>> [clock.place(time, 0.3, now, wall=1000 + now).place.name for time, now in readings]
    ['FRESH', 'FRESH', 'AHEAD', 'LATE', 'FRESH', 'OLD']
    """

    STATE = ("newest", "offset", "_established", "_run", "_seen", "_count")

    def __init__(self, max_silence: float, max_jump: float) -> None:
        self._max_silence, self._max_jump = max_silence, max_jump
        self.newest = -inf
        self.offset = 0.0
        self._established = False
        self._run: tuple[int, int, float, float, float] | None = None
        self._seen = np.zeros(REMEMBERED_READINGS, complex)  # time + value * 1j, as a ring
        self._count = 0

    def place(self, time: float, value: float, now: float, wall: float) -> Placement:
        reading = complex(time, value)
        if (time <= self.newest or self._run) and (self._seen[: self._count] == reading).any():
            return Placement(Place.REPEAT)
        self._seen[self._count % REMEMBERED_READINGS] = reading
        self._count += 1

        if not self._established and not 0 <= time - self.newest <= MAX_JUMP_SECONDS:
            return self._begin(time, now, wall)
        age = now + self.offset - time
        if time <= self.newest:
            return self._stray(Place.LATE, time, now)
        if age < -self._max_jump:
            return self._stray(Place.AHEAD, time, now)
        if age >= self._max_silence:
            return self._stray(Place.OLD, time, now)
        turn = Turn.DISMISSED if self._run and self._run[0] else None
        self.offset = max(time - now, self.offset - DRIFT * (time - self.newest))
        self.newest, self._established, self._run = time, True, None
        return Placement(Place.FRESH, max(age, 0.0), turn)

    def _begin(self, time: float, now: float, wall: float) -> Placement:
        """A first reading, or one that shows the first to have been wild."""
        if 0 < self.newest - time <= self._max_jump:
            return Placement(Place.LATE)
        turn = None if self.newest == -inf else Turn.BACK if time < self.newest else Turn.FORWARD
        age = wall - time
        backlog = 0 <= age < MAX_BACKLOG_SECONDS
        self.newest, self.offset = time, (wall if backlog else time) - now
        fresh = abs(age) < self._max_silence
        self._established = fresh or backlog
        return Placement(Place.FRESH if fresh else Place.OLD, max(age, 0.0), turn)

    def _stray(self, place: Place, time: float, now: float) -> Placement:
        run, offset = _Run(*self._run or ()), time - now
        in_order = time > run.last_time
        slack = max(JITTER_SECONDS, 0.1 * (now - run.steady_since))
        if not in_order or abs(offset - run.offset) > slack:
            run = run._replace(steady=0, steady_since=now, offset=offset)
        dismissed = place is Place.OLD and run.ahead > 0
        if place is not Place.LATE:
            run = run._replace(ahead=(run.ahead * in_order + 1) * (place is Place.AHEAD))
        self._run = run = run._replace(steady=run.steady + 1, last_time=time)

        long_enough = now - run.steady_since >= min(STEADY_SECONDS, self._max_silence)
        jumped = run.ahead >= STEADY_READINGS and 0 < offset - self.offset < MAX_JUMP_SECONDS
        if (jumped and place is Place.AHEAD) or (long_enough and run.steady >= STEADY_READINGS):
            turn = {Place.AHEAD: Turn.FORWARD, Place.LATE: Turn.BACK}.get(place)
            self.newest, self.offset, self._established, self._run = time, offset, True, None
            return Placement(Place.FRESH, 0.0, turn)
        if place is Place.OLD:
            self.newest = time
        return Placement(place, turn=Turn.DISMISSED if dismissed else None)
