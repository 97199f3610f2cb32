"""How old a reading is, without trusting the gateway's date or the sensor's.

A clock is known by its offset: timestamp less arrival time, on the gateway's stopwatch. Delay only
ever lowers that, so the highest offset is the clock, and a reading is as old as it falls short.
docs/alarms.md gives the whole rule in ten lines.
"""

from math import inf

from firedamp.clock.pace import DELAY_SECONDS, DRIFT, Pace
from firedamp.state import Stateful, stored


class Clock(Stateful):
    """This one is an hour fast. It is confirmed in a minute, and then a backlog is not believed.

    >>> clock = Clock()
    >>> for time, now in (3600.0, 0), (3630.0, 30), (3660.0, 60), (3690.0, 500):
    ...     print(clock.age(time, now, wall=now), clock.confirmed)
    0.0 False
    0.0 False
    0.0 True
    410.0 True
    """

    STATE = stored(
        offset="offset",
        lowest="_lowest",
        highest="_highest",
        first="_first",
        time="_time",
        pace="_pace",
    )

    def __init__(self) -> None:
        # Drift widens the two bounds on the offset, so they are kept as they were at time zero.
        self.offset = self._lowest = self._highest = self._time = -inf
        self._first = True
        self._pace = Pace()

    @property
    def confirmed(self) -> bool:
        return self._highest > -inf

    def age(self, time: float, now: float, wall: float, stored: bool = False) -> float:
        """Take the timestamp of a reading or a fault. Only a confirmed clock's answer counts."""
        offset, right, drift = time - now, wall - now, DRIFT * now
        # One that a device sends again says nothing of the pace. A broker's may head a backlog.
        if stored or time != self._time:
            self._pace.add(now, offset)
        first = self._first and (self._time == -inf or not stored)
        if steady := self._pace.steady():
            highest, bound = steady
            self._follow_back(highest, right, drift)
            self._highest = max(bound, highest - drift)
        elif first and abs(offset - right) <= DELAY_SECONDS and offset >= self.offset:
            # It may be the oldest of a batch, so the clock may be as far on as the date.
            self._highest = max(offset, right) + DELAY_SECONDS - drift
        self.offset = max(self.offset, offset)
        self._lowest = max(self._lowest, offset + drift)
        if offset > self._highest + drift:
            self._highest = -inf
        # A retained reading comes before the first live one.
        self._first &= stored
        self._time = time
        return self.offset - offset

    def doubt(self, behind: float = inf) -> None:
        """Its timestamps must keep pace again. Only arrivals that were so far `behind` count."""
        self._highest, self._first = -inf, False
        self._pace.arrivals = [a for a in self._pace.arrivals if self.offset - a.offset > behind]

    def forget(self) -> None:
        """Someone has found that it was set back, and that its readings are live."""
        self.offset = self._lowest = -inf
        self.doubt()

    def _follow_back(self, steady: float, right: float, drift: float) -> None:
        """A lower offset may be a backlog, unless drift or the gateway's date explains it."""
        if abs(steady - right) <= DELAY_SECONDS:
            self._lowest = min(self._lowest, max(steady, right) + drift)
        if steady >= (drifted := self._lowest - drift) - DELAY_SECONDS:
            self.offset = max(steady, drifted)
        else:  # and however long it lasts, drift explains no more than half of it
            self._lowest = max(drifted, (self.offset + steady) / 2) + drift
