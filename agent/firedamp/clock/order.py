"""Whether a reading follows on from the last one. Forecasts need no more of a clock than that."""

from enum import Enum
from math import inf
from typing import NamedTuple

import numpy as np

from firedamp.clock.pace import DELAY_SECONDS, PACE_ARRIVALS, Period
from firedamp.state import Records, Stateful, stored

REMEMBERED_READINGS = 256
"""Repeats are known among this many, which is more than a broker has in flight."""


class Place(Enum):
    NEWEST = "newest"
    LATE = "late"
    """Dated no later than one that came before it."""
    AHEAD = "ahead"
    """Dated far ahead of those that came before it."""
    REPEAT = "repeat"


class Turn(Enum):
    DISMISSED = "dismissed"
    """The readings that were dated ahead have proved wrong."""
    FORWARD = "forward"
    BACK = "back"


class Strays(NamedTuple):
    """Readings in a row that are all late or all ahead, and follow on from each other."""

    ahead: bool = False
    since: float = inf
    """When the first came."""
    first: float = inf
    newest: float = inf
    readings: int = 0


class Order(Stateful):
    """One date that is wild or old moves nothing. Time turns to three of them in a row.

    To turn back they must also outlast its `patience`, which a device's buffer seldom does.

    >>> order = Order(max_jump=60, patience=60)
    >>> readings = (1000, 0), (4e9, 10), (1020, 20), (1005, 21), (5000, 30), (5010, 31), (5020, 32)
    >>> [order.place(time, 0.3, now, False, True)[0].name for time, now in readings]
    ['NEWEST', 'AHEAD', 'NEWEST', 'LATE', 'AHEAD', 'AHEAD', 'NEWEST']
    """

    STATE = stored(
        newest="newest",
        offset="_offset",
        elapsed="_elapsed",
        period="period",
        _heard="heard",
        _seen="_seen",
        _count="_count",
        strays=Records("_strays", Strays),
        leapt="_leapt",
    )

    def __init__(self, max_jump: float, patience: float) -> None:
        self._max_jump, self._patience = max_jump, patience
        # The newest reading's timestamp, when it came, and the highest offset of any in order.
        self.newest = self.heard = self._offset = -inf
        self._elapsed = 0.0  # up to the newest
        self.period = Period()
        """Between timestamps."""
        self._strays = Strays()
        self._leapt = False  # a reading since the newest was dated far ahead
        self._seen = np.full(REMEMBERED_READINGS, inf, complex)  # time + value * 1j, as a ring
        self._count = 0

    def place(
        self, time: float, value: float, now: float, stored: bool, dated: bool
    ) -> tuple[Place, Turn | None]:
        """A reading that is not `dated` has the gateway's date, which may be set back."""
        offset = time - now
        ahead = -inf < self._offset < offset - self._max_jump
        reading, follows = complex(time, value), time > self.newest and not ahead
        # A clock that fell back repeats itself while the gas is steady, but so does a queue.
        turns = not follows and (ahead or not stored) and self._turns_to(time, now, ahead)
        if not (follows or turns) and reading in self._seen:
            return Place.REPEAT, None
        self._seen[self._count % REMEMBERED_READINGS] = reading
        self._count += 1
        turn, strays = Turn.DISMISSED if self._leapt else None, self._strays
        if turns:
            turn, self._offset = Turn.FORWARD if ahead else Turn.BACK, -inf
            self.newest = strays.first - (strays.since - self.heard)  # on their clock
        elif not follows:
            self._leapt |= ahead
            return Place.AHEAD if ahead else Place.LATE, None
        if self.newest > -inf:
            self.period.add(step := time - self.newest)
            self._elapsed += max(step, now - self.heard) if strays.readings or not dated else step
        self.newest, self.heard, self._strays, self._leapt = time, now, Strays(), False
        if not stored or self._offset > -inf:  # a retained first reading may be of any age
            self._offset = max(self._offset, offset)
        return Place.NEWEST, turn

    def date(self, now: float) -> float:
        """The present, going on from the newest reading. NaN before the first."""
        return self.newest + (now - self.heard)

    def elapsed(self, now: float) -> float:
        """Seconds by the timestamps, with the stopwatch standing in where they stop or turn."""
        return self._elapsed + now - self.heard

    def _turns_to(self, time: float, now: float, ahead: bool) -> bool:
        strays = self._strays
        if ahead != strays.ahead or time < strays.newest - DELAY_SECONDS:
            strays = Strays(ahead, now, time, -inf)
        if time <= strays.newest:
            return False
        self._strays = strays = strays._replace(newest=time, readings=strays.readings + 1)
        return strays.readings >= PACE_ARRIVALS and (ahead or now - strays.since >= self._patience)
