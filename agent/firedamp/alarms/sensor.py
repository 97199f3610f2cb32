"""One sensor: whether its readings can be trusted, and what they do to its limits.

A sensor starts in doubt, and only one thing ends a doubt: a reading that is plausible, not flat,
current, and taken after the last fault came. That evidence lasts until the reading is
`max_silence` old, or until the next doubt.
"""

from collections import Counter, deque
from math import inf
from typing import NamedTuple, Self

from firedamp.alarms import problems
from firedamp.alarms.flat import Flatness
from firedamp.alarms.flood import Instant
from firedamp.alarms.limit import Limit
from firedamp.alarms.plausible import plausible_values
from firedamp.alarms.silence import Silence
from firedamp.clock.order import Order, Place, Turn
from firedamp.clock.pace import DELAY_SECONDS
from firedamp.clock.sensor_clock import Clock
from firedamp.config import DerivedConfig, QuantityConfig
from firedamp.events import Reading, Started
from firedamp.messages import Message, Notice, Problem
from firedamp.state import Records, State, Stateful, stored
from firedamp.units import TimedValue, format_time

RECENT_READINGS = 120
ADVICE_SECONDS = 150.0
"""Stale readings get advice after this long, or `max_silence`. Most spells end by themselves."""
NOTICE_SECONDS = 3600.0
"""The same problem is logged no more often than this."""
_JUDGING_KEYS = {"limits", "low_limits", "range", "max_silence", "max_flat", "on_change", "rebirth"}
_NAMING_KEYS = {"label", "column"}
"""Neither kind of key changes what a reading's value is."""


class SensorPlan(NamedTuple):
    config: QuantityConfig
    silences: tuple[float, float]
    """The shortest and the longest that `max_silence` may be."""
    max_jump: float
    trial: bool


class Evidence(NamedTuple):
    """What is known of a reading's time."""

    age_seconds: float
    until: float
    """When it stops being current, on the stopwatch."""
    stale: Problem | None = None
    """Why it is not current, or soon will not be."""


class CheckedReading(NamedTuple):
    """What the checks found of a reading, which decides what the models may do with it."""

    time: float
    place: Place
    turn: Turn | None
    valid: bool
    """It is plausible."""
    maintenance: bool
    fresh: bool
    """It is evidence of the present."""
    age_seconds: float


class Sensor(Stateful):
    STATE = stored(
        clock="clock",
        order="order",
        doubt=Records("_doubt", Problem),
        last=Records("last", TimedValue),
        newest=Records("newest", TimedValue),
        fresh_until="fresh_until",
        silence="_silence",
        stale=Records("_stale", Problem),
        stale_since="_stale_since",
        heard="heard",
        gained="_gained",
        flatness="_flatness",
        _fault_at="_fault_at",
        _maintained_until="_maintained_until",
    )

    def __init__(self, name: str, plan: SensorPlan) -> None:
        self.name, self.plan, self.config = name, plan, plan.config
        config = plan.config
        self.section = f"{'derived' if isinstance(config, DerivedConfig) else 'sensors'}.{name}"
        self.clock, self.order = Clock(), Order(plan.max_jump)
        self.plausible = plausible_values(config)
        self.limits = [
            Limit(name, limit_name, config, self.section)
            for limit_name in config.limits | config.low_limits
        ]
        self.last: TimedValue | None = None
        """The newest valid reading."""
        self.newest: TimedValue | None = None
        """The same, but of any reading that was not late, even one out of range."""
        self.fresh_until = self._stale_since = inf
        self.heard = self._maintained_until = self._fault_at = -inf
        self._doubt: Problem | None = problems.NO_READING
        self._stale: Problem | None = None  # as in `Evidence`, of the last reading
        self._silence, self._flatness = Silence(*plan.silences), Flatness()
        self._gained = 0.0  # by the timestamps of a trial, on the stopwatch
        self._has_run = False
        self._noticed: dict[str, float] = {}
        self.skew_seconds: float | None = None
        self.readings = 0
        self.rejected: Counter[str] = Counter()
        self.recent: deque[tuple[float, float]] = deque(maxlen=RECENT_READINGS)

    @property
    def max_silence(self) -> float:
        return self._silence.seconds

    @property
    def trouble(self) -> str | None:
        """The reason for the doubt that it is in."""
        return self._doubt.reason if self._doubt else None

    @property
    def current(self) -> bool:
        """Whether its last reading is evidence of the present."""
        return not self._doubt and self._stale_since == inf

    @property
    def problem(self) -> Problem | None:
        """Why the sensor is in doubt, or why one of its alarms is held or keeps lapsing."""
        held = (each.hold_problem for each in self.limits)
        return self._doubt or next(filter(None, held), self._silence.slowness(self.section))

    def read(
        self, reading: Reading, out: list[Message], evidence: Evidence | None = None
    ) -> CheckedReading | None:
        """Check the limits. Returns None for a reading that no model may see.

        A derived reading has the `evidence` of its inputs. Any other is judged by its clock.
        """
        value, now = reading.value, reading.now
        time = reading.wall if reading.time is None else reading.time
        undatable = reading.stored and reading.time is None
        place, turn = (Place.LATE, None) if undatable else self._place(reading, time, out)
        age, until, stale = evidence or self._evidence(reading, place, out)
        fresh, taken = until > now, now + self._gained - age
        late, valid = place is Place.LATE and not fresh, value in self.plausible
        maintenance = reading.calibrating or self.in_maintenance(now)
        if place is Place.REPEAT:
            self.rejected["repeat"] += 1
            if self._stale:  # values that change under a frozen date come round again
                self.heard = now
            return None

        self.heard, self._stale = now, stale
        self._stale_since = inf if fresh else min(self._stale_since, now)
        self._keep(TimedValue(time, value), late, valid, reading.calibrating, place, fresh)
        if not valid or reading.calibrating:  # whatever its date, as the clock may have been set
            self._fault_at = now + self._gained
            self._lose_faith(problems.CALIBRATING if valid else self._out_of_range(value), now, out)
        elif self._flatness.add(value, taken, late) > self.config.max_flat:
            self._lose_faith(problems.flat(self.section, value, self.config.max_flat), now, out)
        elif fresh and taken > self._fault_at:
            self._trust(now, until, out)
        elif stale and self._doubt:
            self._explain_staleness(stale, now, late, out)

        fresh &= not self._doubt
        for limit in self.limits:
            if valid or limit.reached_by(value):
                limit.read(value, now + self._gained, taken if fresh else -inf, late, maintenance)
        self.announce(time, now, reading.wall, out, age)
        checked = CheckedReading(time, place, turn, valid, maintenance, fresh, age)
        return None if undatable else checked

    def doubt(self, problem: Problem, now: float, wall: float, out: list[Message]) -> None:
        self._stale, self._stale_since = None, inf
        self._lose_faith(problem, now, out)
        self.announce(wall, now, wall, out)

    def note_fault(self, time: float | None, now: float, wall: float) -> None:
        """A fault may be live whatever its date says, so it counts from when it came."""
        self._fault_at = now + self._gained
        if time is not None:
            self.clock.age(time, now, wall)

    def resume(self, start: Started, out: list[Message]) -> None:
        """A reboot may hide a power cut, which would make a device's buffer look new."""
        if self._has_run and not start.same_boot:
            self.clock.doubt()
        self._has_run = True
        problem = problems.RESTARTED if self.last else problems.NO_READING
        self.doubt(problem, start.now, start.wall, out)

    def reset_clock(self) -> None:
        """Someone has found that the sensor's clock was set back, and its readings are live."""
        self.clock = Clock()
        self.clock.doubt()

    def maintain(self, until: float) -> None:
        self._maintained_until = until

    def in_maintenance(self, now: float) -> bool:
        return now < self._maintained_until

    @property
    def due(self) -> float:
        due = self.heard + self.max_silence if self._doubt and self._stale else self.fresh_until
        for limit in self.limits:
            due = min(due, limit.due)
        return due

    def tick(self, now: float, wall: float, out: list[Message]) -> None:
        unheard = now >= self.heard + self.max_silence
        if now >= self.fresh_until or (unheard and self._doubt and self._stale):
            # A stale reading explains the lapse only if it was the last word, and came of late.
            if now > self.heard + self.max_silence - DELAY_SECONDS:
                self._stale, self._stale_since = None, inf
            self._lose_faith(self._stale or self._silence.problem(self.section), now, out)
        for limit in self.limits:
            limit.tick(now)
        self.announce(wall, now, wall, out)

    def announce(
        self, time: float, now: float, wall: float, out: list[Message], age_seconds: float = 0.0
    ) -> None:
        at = Instant(now + self._gained, now)
        for limit in self.limits:
            if change := limit.announce(time, wall, at, age_seconds):
                out.append(change)
                if change.held:
                    self._notice(limit.hold_problem, now, out)

    def explain(self, problem: Problem) -> None:
        """Give the reason for a doubt, or another reason for the one that it is in."""
        self._doubt, self.fresh_until = problem, inf
        for limit in self.limits:
            limit.doubt(problem)

    def continue_from(self, previous: Self) -> None:
        """Go on from the same sensor under an earlier config. Its last reading is checked anew."""
        self.restore(previous.dump())
        self.recent, self._noticed = previous.recent, previous._noticed
        self.fresh_until += min(self.max_silence - previous.max_silence, 0.0)
        harmless = _JUDGING_KEYS | _NAMING_KEYS
        new, old = (each.config.model_dump(exclude=harmless) for each in (self, previous))
        if not self._doubt and self.last and (new != old or self.last.value not in self.plausible):
            self.explain(problems.RELOADED)

    def dump(self) -> State:
        return super().dump() | {"limits": {limit.name: limit.dump() for limit in self.limits}}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._has_run = True
        for limit in self.limits:
            if limit.name in state["limits"]:
                limit.restore(state["limits"][limit.name])

    def _place(
        self, reading: Reading, time: float, out: list[Message]
    ) -> tuple[Place, Turn | None]:
        order, now = self.order, reading.now
        gain = time - order.newest - (now - order.heard)  # NaN for the first
        place, turn = order.place(time, reading.value, now)
        if turn in (Turn.FORWARD, Turn.BACK):
            out.append(
                Notice(f"{self.name}: clock reset {turn.name.lower()}, to {format_time(time)}")
            )
            self.recent.clear()
        if self.plan.trial and gain > 0:
            self._gained += gain
        return Place.LATE if place is Place.REPEAT and reading.time is None else place, turn

    def _evidence(self, reading: Reading, place: Place, out: list[Message]) -> Evidence:
        now, time, age = reading.now, reading.time, reading.age_seconds
        if time is None and not reading.stored:
            return Evidence(0.0, now + self.max_silence)
        if time is None:
            unreadable = self.rejected["unreadable time"]
            return Evidence(
                0.0, -inf, problems.undated(self.section) if unreadable else problems.QUEUED
            )
        behind, confirmed = 0.0, True
        if not self.plan.trial:
            behind = self.clock.age(time + age, now, reading.wall, reading.stored)
            if place is Place.NEWEST and behind >= self.max_silence and self.clock.confirmed:
                self.clock.doubt()  # the clock may have been set in the outage behind a backlog
            confirmed = self.clock.confirmed
        if place is not Place.NEWEST and self.newest and time == self.newest.time:
            stale: Problem | None = problems.frozen(time)
        elif behind > DELAY_SECONDS or behind >= self.max_silence or place is not Place.NEWEST:
            stale = problems.behind(self.name, behind)
        elif age > DELAY_SECONDS or age >= self.max_silence:
            stale = problems.old(age)
        else:
            stale = None if confirmed else problems.UNCONFIRMED
        if not (confirmed or self._doubt):  # what was said on that clock may have been wrong too
            self._lose_faith(stale or problems.UNCONFIRMED, now, out)
        if confirmed and place is Place.NEWEST:
            self.skew_seconds = time + age - reading.wall
            return Evidence(age + behind, now + self.max_silence - age - behind, stale)
        return Evidence(age + behind, -inf, stale)

    def _keep(
        self,
        point: TimedValue,
        late: bool,
        valid: bool,
        calibrating: bool,
        place: Place,
        fresh: bool,
    ) -> None:
        if not late:
            self.newest = point
        if not valid:
            self.rejected["out of range"] += 1
            return
        self.readings += 1
        if not calibrating and (fresh or place is Place.NEWEST):
            self.last = point
            self.recent.append(point)

    def _trust(self, now: float, until: float, out: list[Message]) -> None:
        before = self.max_silence
        self._silence.hear(now)
        self._doubt, self.fresh_until = None, until + self.max_silence - before
        self._notice(self._silence.slowness(self.section), now, out)

    def _out_of_range(self, value: float) -> Problem:
        return problems.out_of_range(self.section, value, self.plausible, bool(self.config.range))

    def _explain_staleness(
        self, stale: Problem, now: float, late: bool, out: list[Message]
    ) -> None:
        if now - self._stale_since >= max(self.max_silence, ADVICE_SECONDS):
            self._lose_faith(problems.lasting(self.section, stale), now, out)
        elif not late or now + self._gained > self._fault_at + self.max_silence:
            self._lose_faith(stale, now, out)  # but a late reading says nothing of a newer fault

    def _lose_faith(self, problem: Problem, now: float, out: list[Message]) -> None:
        self.explain(problem)
        if problem.key:
            self._notice(problem, now, out)

    def _notice(self, problem: Problem | None, now: float, out: list[Message]) -> None:
        if problem and now >= self._noticed.get(problem.reason, -inf) + NOTICE_SECONDS:
            self._noticed[problem.reason] = now
            out.append(Notice(f"{self.name}: {problem}"))
