"""Decide from its timestamp whether a reading is fresh, without trusting the gateway's date.

A sensor's clock is known by its offset from the monotonic arrival time. Delay only ever makes a
reading look older, so the largest offset seen is the best estimate, and a reading's age is how far
it falls short of that. A reading that does not fit the clock proves nothing by itself. The clock
moves only when such readings go on, with nothing between them on the old one:

    the readings are                         and                         the clock then
    ahead, by under a year                   three come in order         jumps forward
    further ahead, or dated back             they keep pace for 30 s     takes the new offset
    behind, by what their dates fell         they keep pace for 30 s     takes the new offset
    behind from first contact                they keep pace for 30 s     takes the new offset
    behind, after a gap in their dates       they keep pace for 5 min    takes the new offset
    behind, going on from where they were    whatever their pace         stays: it is a backlog

Faults, and readings whose date is frozen or far ahead, show where the dates have got to, so a fall
among them is seen too.

A restart may hide a power cut that the gateway's clock did not see, which would make a device's
buffer look new. So the offset is then unconfirmed, and no reading is fresh until they keep pace.
Without a reboot the pause is known exactly, so two arrivals near the old offset are enough too.
The offset is also unconfirmed when a backlog follows a reading that was dated far ahead, and when
a new one falls short of what a reading or a fault has shown, since that may have been the live one.
"""

from enum import Enum, auto
from math import inf
from typing import NamedTuple

import numpy as np

from firedamp.clock.pace import BURST_SECONDS, TOLERANCE, Pace, Period
from firedamp.state import Records, State, Stateful, stored

STEADY_SECONDS = 30.0
STEADY_READINGS = 3
STEADY_BEHIND_SECONDS = 300.0
"""Longer, since a backlog that has lost its oldest readings differs only in its pace."""
JITTER_SECONDS = 3.0
AGREEMENT_SHARE = 0.25
"""Of `max_silence`. After a known pause, a reading this near the old offset agrees with it."""
REPLAY_SECONDS = 10.0
"""A confirmed clock that has gained this much since it last kept pace is a fast replay."""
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
    """The newest, but from a backlog, or on a clock that is not yet confirmed."""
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


class DateGap(NamedTuple):
    """The timestamps on either side of a long gap, or of the silence before a backlog."""

    start: float = -inf
    end: float = -inf
    filled: float = -inf
    """The newest timestamp when a reading last came from within it."""


class Stamp(NamedTuple):
    offset: float = -inf
    time: float = -inf


class Clock(Stateful):
    """A reading more than `max_jump` seconds ahead of the clock does not move time.

    >>> clock = Clock(max_silence=60, max_jump=60)
    >>> readings = (1000, 0), (1010, 10), (4e9, 20), (1005, 21), (1030, 30), (1040, 500)
    >>> [clock.place(time, 0.3, now, wall=1000 + now).place.name for time, now in readings]
    ['FRESH', 'FRESH', 'AHEAD', 'LATE', 'FRESH', 'OLD']
    """

    STATE = stored(
        newest="newest",
        offset="offset",
        confirmed="confirmed",
        period="period",
        _established="_established",
        _assumed="_assumed",
        _expected="_expected",
        _was_fresh="_was_fresh",
        _backlog="_backlog",
        _gap=Records("_gap", DateGap),
        _gained="_gained",
        _pace="_pace",
        _strays="_strays",
        _ahead="_ahead",
        _last_stray="_last_stray",
        _stray_offset="_stray_offset",
        _run_offset="_run_offset",
        _reached="_reached",
        _furthest=Records("_furthest", Stamp),
        _heard="_heard",
        _fallen="_fallen",
        _seen="_seen",
        _count="_count",
        _pause_known="_pause_known",
        _first_agreed="_first_agreed",
    )

    def __init__(self, max_silence: float, max_jump: float) -> None:
        self._max_silence, self._max_jump = max_silence, max_jump
        self.newest = self._heard = -inf
        self._reached = -inf  # by the faults and misdated readings since the newest
        self._furthest = Stamp()  # of the readings and faults that the clock has not followed
        self.offset = self._expected = 0.0  # the latter as it stood when it was last confirmed
        self.confirmed = True
        self._pause_known = False  # no reboot has come since it was last confirmed
        self._first_agreed = inf  # when a reading first agreed with the offset after that pause
        self._established = self._was_fresh = False
        self._assumed = False  # the offset is the gateway's date, which no reading has matched
        self._backlog: bool | None = None  # None unless the readings are behind
        self._gap = DateGap()  # the last one
        self._gained = 0.0
        self._fallen = 0.0  # how much lag a fall that was seen in the dates can account for
        self.period = Period(burst_seconds=0.0)
        """Between timestamps."""
        self._pace = Pace()  # of the readings in order
        self._strays = Pace()  # of those dated back or far ahead
        self._ahead = 0  # how many in a row, and in order
        self._last_stray: float | None = None
        self._stray_offset = -inf  # the largest of those that have followed on from each other
        self._run_offset = -inf  # the same, of the readings in order
        self._seen = np.zeros(REMEMBERED_READINGS, complex)  # time + value * 1j, as a ring
        self._count = 0

    def place(
        self,
        time: float,
        value: float,
        now: float,
        wall: float,
        stored: bool = False,
        age_seconds: float = 0.0,
    ) -> Placement:
        """`age_seconds` is how old the reading's own message says that it is."""
        stale = age_seconds >= self._max_silence
        reading = complex(time, value)
        suspect = time <= self.newest or self._last_stray is not None
        # A backlog that follows a silence may begin with readings that have come before.
        unbroken = now - self._heard < self._max_silence + STEADY_READINGS * self.period.seconds
        if suspect and (self._seen[: self._count] == reading).any():
            if time == self.newest < self._reached:
                self._count_misdated(now, stored)
            # A clock that has fallen back repeats itself too, while the gas is steady.
            fell_back = unbroken and time < self.newest and not stale
            if fell_back and (placement := self._stray(Place.LATE, time, now)).turn:
                return placement
            return Placement(Place.REPEAT)
        self._seen[self._count % REMEMBERED_READINGS] = reading
        self._count += 1

        if stale:
            return self._place_stale(time, age_seconds, now, wall)
        if not self._established and not 0 <= time - self.newest <= MAX_JUMP_SECONDS:
            return self._begin(time, now, wall, stored)
        ahead = now + self.offset - time < -self._max_jump
        if ahead or time == self.newest:
            self._count_misdated(now, stored)
        elif time < self.newest or self._reached > self.newest:
            self._note_fall(time, now)
        if time <= self.newest or (unbroken and self._follows_strays(time, now)):
            return self._stray(Place.LATE, time, now)
        if stored and not self._established:  # queued, and the gateway's date cannot confirm it
            self.newest, self.offset = time, max(self.offset, time - now)
            return Placement(Place.OLD)
        if ahead:
            self._note_ahead(time, now)
            return self._stray(Place.AHEAD, time, now)
        return self._advance(time, now, wall)

    def note_fault(self, time: float, now: float) -> None:
        """A fault never moves the clock, but its date tells as much of it as a reading's."""
        if self.newest == -inf or time - now > self.offset + self._max_jump:
            self._note_ahead(time, now)
        if self.newest == -inf:
            self._heard = now
        elif -self._max_jump <= now + self.offset - time <= JITTER_SECONDS:
            self._fallen = 0.0
            self._strays.reset()
        elif time < max(self.newest, self._reached):
            self._note_fall(time, now)
        if not self._skips_to(time):
            self._reached = max(self._reached, time)

    def resume(self, same_boot: bool, ran_before: bool) -> None:
        """The process has started anew. Over a reboot, the pause may be longer than it seems."""
        self._pause_known = (
            same_boot and self._established and (self.confirmed or self._pause_known)
        )
        self._first_agreed = inf
        replay = same_boot and (self._gained >= REPLAY_SECONDS or not self._established)
        heard = max(self.newest, self._heard) > -inf
        if self.confirmed and (heard or ran_before) and not replay:
            self.confirmed, self._expected = False, self.offset
        if not same_boot:
            self._run_offset = -inf
        self._pace.reset()
        self._strays.reset()

    def restore(self, state: State) -> None:
        super().restore({"_was_fresh": state["_established"]} | state)

    def _skips_to(self, time: float) -> bool:
        longest = max(self._max_silence, 2 * self.period.seconds)
        return time - max(self.newest, self._reached) > longest

    def _note_ahead(self, time: float, now: float) -> None:
        if not self._is_outrun(time - now):
            self._furthest = Stamp(max(self._furthest.offset, time - now), time)

    def _is_outrun(self, offset: float) -> bool:
        return self._furthest.offset > offset + JITTER_SECONDS

    def _trails_furthest(self, time: float, now: float) -> bool:
        """Whether it may be from the buffer of an outage in which the clock was set forward."""
        delay, outage = self._furthest.offset - (time - now), now + self.offset - self.newest
        return time < self._furthest.time and JITTER_SECONDS < delay <= outage

    def _count_misdated(self, now: float, stored: bool) -> None:
        """A reading whose date is frozen or far ahead has taken the next one's place."""
        reached = max(self.newest, self._reached) + self.period.typical
        self._reached = reached if stored else min(reached, self.newest + now - self._heard)

    def _note_fall(self, time: float, now: float) -> None:
        """A backlog goes on from where the dates had got to. A clock that fell back does not."""
        if self._fills_gap(time):
            self._gap = self._gap._replace(filled=self.newest)
            return
        reached, period = max(self.newest, self._reached), self.period.typical
        fall = reached + period - time + JITTER_SECONDS + TOLERANCE * (reached - self.newest)
        if self.confirmed and (time < self.newest or fall > self._fallen):
            self._pace.reset()  # a pace on the old offset is no evidence for a new one
        if time < self.newest:
            if self._last_stray is not None and time >= self._last_stray:
                return  # it had fallen before, so any further lag is a delay
            fall += max(period, JITTER_SECONDS)  # a backlog may be a little out of order
            if self._backlog is None:  # it may have fallen during a silence
                fall += max(now + self.offset - reached - period, 0.0)
        self._fallen = max(self._fallen, fall)

    def _note_gap(self, time: float, age: float, skipped: bool) -> None:
        """In a silence, even a short one, a device may have filled a buffer."""
        step = time - self.newest
        long = skipped or (age >= self._max_silence and self._backlog is None)
        long = long and (age + step > self._max_silence or not self.confirmed)
        short = not skipped and step > STEADY_SECONDS and abs(age) <= JITTER_SECONDS
        if long or (short and 0 < 2 * self.period.seconds < time - self._reached):
            filling = self.newest < self._gap.filled + self._max_silence
            self._gap = DateGap(self._gap.start if filling else self.newest, time)

    def _fills_gap(self, time: float) -> bool:
        """Some devices send their newest reading first, and then what they have buffered."""
        gap = self._gap
        recent = self.newest < max(gap.end, gap.filled) + self._max_silence
        return recent and gap.start < time < gap.end

    def _follows_strays(self, time: float, now: float) -> bool:
        """Whether a clock that fell back has passed the old one's last date, on its new offset."""
        if self._last_stray is None or now + self.offset - time <= 2 * JITTER_SECONDS:
            return False
        return abs(time - now - self._strays.offset) <= JITTER_SECONDS

    def _place_stale(self, time: float, age: float, now: float, wall: float) -> Placement:
        """A reading that was already old when it was sent is no evidence of a slow clock."""
        if time <= self.newest:
            return Placement(Place.LATE)
        if self.newest == -inf:
            self._begin(time + age, now, wall, stored=True)
            self.period.start(inf)
        elif now + self.offset - time < -self._max_jump:
            return Placement(Place.AHEAD)
        self.newest = time
        return Placement(Place.OLD, age)

    def _begin(self, time: float, now: float, wall: float, stored: bool) -> Placement:
        """A first reading, or one that shows the first to have been wild."""
        if 0 < self.newest - time <= self._max_jump:
            return Placement(Place.LATE)
        turn = None if self.newest == -inf else Turn.BACK if time < self.newest else Turn.FORWARD
        age, rebooted = wall - time, turn is None and not self.confirmed  # since an earlier run
        backlog = 0 <= age < MAX_BACKLOG_SECONDS
        self.newest, self.offset = time, (wall if backlog else time) - now
        # After a reboot or a newer date it may be buffered, however well it fits the gateway's.
        doubted = rebooted or turn is Turn.BACK or self._is_outrun(self.offset)
        fresh = self._was_fresh = abs(age) < self._max_silence and not doubted
        self._established, self._assumed = fresh or backlog, backlog and age > JITTER_SECONDS
        # A gateway whose date is behind cannot tell how old a reading is, except by the pace.
        self.confirmed = fresh or (age > 0 and not doubted)
        self._expected, self._reached = self.offset, -inf
        self._heard, self._run_offset = now, time - now
        self._pace.reset()
        self._pace.keeps(time, now)
        # A reading that was kept for a while says nothing of the rate.
        self.period.start(time if fresh or not (stored or backlog) else inf)
        return Placement(Place.FRESH if fresh else Place.OLD, max(age, 0.0), turn)

    def _advance(self, time: float, now: float, wall: float) -> Placement:
        """A reading that is the newest, and not far ahead."""
        turn = Turn.DISMISSED if self._ahead else None
        age, step = now + self.offset - time, time - self.newest
        # An old reading does not disprove one that ran ahead, which may have been the live one.
        if self._ahead and age >= self._max_silence:
            self.confirmed, self._pause_known, self._expected = False, False, self._stray_offset
        if self._ahead and not self.confirmed:
            self._pace.reset()
        if self._fallen and now == self._strays.heard:
            self._fallen += step  # a batch is read in order of date, so it fell from here
        if self._last_stray is not None:
            if age >= self._max_silence and time > self._last_stray:  # it may be on their clock
                self._pace.restore(self._strays.dump())
                self._run_offset = self._stray_offset
            self._ahead, self._last_stray = 0, None
            self._strays.reset()
        skipped = self._skips_to(time)
        if self._was_fresh:  # only a trusted clock can show a silence
            self._note_gap(time, age, skipped)
        if skipped:
            self._run_offset = -inf
            self._pace.reset()
        self._run_offset = max(time - now, self._run_offset - DRIFT * step)
        drift = DRIFT * max(min(step, time - self._reached), 0.0)  # faults showed the time between
        paced, same_batch = self._pace.keeps(time, now), now == self._heard
        self.newest, self._reached, self._heard = time, time, now
        self.period.add(time)

        if age <= JITTER_SECONDS:
            self._assumed, self._fallen, self._furthest = False, 0.0, Stamp()
        elif age <= self._fallen and paced and self._is_steady(self._pace, now, STEADY_SECONDS):
            return self._adopt(time, now, turn)  # it fell back, and has since passed its old dates
        if age >= self._max_silence:
            # Going on from a fresh reading makes a backlog, which lasts until it has caught up.
            if self._backlog is None:
                self._backlog = not skipped
            if paced and self._is_slow_clock(time, now, wall):
                return self._adopt(time, now, turn)
            return Placement(Place.OLD, age, turn)

        if self._assumed and paced and self._is_steady(self._pace, now, STEADY_SECONDS):
            return self._adopt(time, now, turn)
        offset = max(time - now, self.offset - drift)
        if not self.confirmed:
            # The gateway's date was set right during a reboot, which overstated the pause.
            overstated = not self._pause_known and abs(wall - time) <= JITTER_SECONDS < age
            self._assumed |= paced and overstated
            on_time = abs(time - now - self._expected) <= JITTER_SECONDS
            skipped_to_now = skipped and on_time and self._pause_known
            self.confirmed = (
                skipped_to_now
                or (paced and self._confirms(now, on_time))
                or self._agrees_again(time, now)
            )
        elif offset > self.offset and not same_batch:
            self._gained += offset - self.offset
        if paced:
            self._gained = 0.0
        self.offset, self._established, self._backlog = offset, True, None
        self._was_fresh |= self.confirmed
        return Placement(Place.FRESH if self.confirmed else Place.OLD, max(age, 0.0), turn)

    def _agrees_again(self, time: float, now: float) -> bool:
        """After a known pause the old offset still holds, so a varying delay need not keep pace."""
        error = abs(time - now - self._expected)
        if not self._pause_known or error > AGREEMENT_SHARE * self._max_silence:
            return False
        self._first_agreed = min(self._first_agreed, now)
        return now - self._first_agreed >= BURST_SECONDS

    def _confirms(self, now: float, on_time: bool) -> bool:
        """Readings that also agree with the offset from before need less time to prove it."""
        pace = self._pace
        # A buffer that comes in batches matches once by chance, as each batch overtakes the last.
        enough = pace.matches >= (2 if pace.raced else 1)
        return enough and (on_time or now - pace.since >= min(STEADY_SECONDS, self._max_silence))

    def _is_slow_clock(self, time: float, now: float, wall: float) -> bool:
        """Whether old readings that keep pace are live ones from a clock that is behind."""
        if self._run_offset - (time - now) >= self._max_silence and not self._was_fresh:
            return False  # whatever that clock is, they have fallen behind it
        rebooted = not (self.confirmed or self._pause_known)
        if not self._was_fresh or (rebooted and abs(wall - time) < self._max_silence):
            # The second: the gateway's date was set during a reboot, which overstated the pause.
            return self._is_steady(self._pace, now, STEADY_SECONDS)
        return not self._backlog and self._is_steady(self._pace, now, STEADY_BEHIND_SECONDS)

    def _is_steady(self, pace: Pace, now: float, seconds: float) -> bool:
        long_enough = now - pace.since >= min(seconds, self._max_silence)
        return long_enough and pace.matches + 1 >= STEADY_READINGS

    def _stray(self, place: Place, time: float, now: float) -> Placement:
        in_order = self._last_stray is not None and time > self._last_stray
        if place is Place.AHEAD:
            self._ahead = self._ahead * in_order + 1
        goes_on = in_order and time - (self._last_stray or 0.0) <= self._max_silence
        self._stray_offset = max(time - now, self._stray_offset if goes_on else -inf)
        delayed = self._stray_offset - (time - now) >= self._max_silence  # a backlog on that clock
        self._last_stray = time
        turn = Turn.FORWARD if place is Place.AHEAD else Turn.BACK
        steady = self._strays.keeps(time, now) and self._is_steady(
            self._strays, now, STEADY_SECONDS
        )
        if self._trails_furthest(time, now):
            return Placement(place)
        jump = time - now - self.offset
        overtakes = self._backlog and -jump > self._fallen and time >= self.newest == self._gap.end
        if steady and not (delayed or overtakes or self._fills_gap(time)):
            return self._adopt(time, now, turn)

        if place is Place.LATE or self._ahead < STEADY_READINGS or jump >= MAX_JUMP_SECONDS:
            return Placement(place)
        if self._is_outrun(time - now):
            self.confirmed = self._pause_known = False
        self._pace.restore(self._strays.dump())
        self._gained += jump * (self.confirmed and not self._pace.matches)
        self._move(time, now)
        return Placement(Place.FRESH if self.confirmed else Place.OLD, 0.0, turn)

    def _adopt(self, time: float, now: float, turn: Turn | None) -> Placement:
        self.confirmed, self._assumed, self._gained, self._fallen = True, False, 0.0, 0.0
        self._furthest = Stamp()
        self._move(time, now)
        return Placement(Place.FRESH, 0.0, turn)

    def _move(self, time: float, now: float) -> None:
        self.newest, self.offset, self._established, self._heard = time, time - now, True, now
        self._reached, self._run_offset = time, self.offset
        self.period.start(time)
        self._was_fresh |= self.confirmed
        self._backlog, self._gap, self._ahead, self._last_stray = None, DateGap(), 0, None
        self._strays.reset()
