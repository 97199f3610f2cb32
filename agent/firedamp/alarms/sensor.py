"""One sensor: whether its readings can be trusted, and what they do to its limits.

A sensor starts in doubt, and only one thing ends a doubt: a reading that is plausible, current and
not flat. That evidence lasts for the rest of `max_silence`, or until the next doubt.
"""

from collections import Counter, deque
from math import inf
from typing import NamedTuple, Self

from firedamp.alarms import problems
from firedamp.alarms.flat import Flatness, SeenValue
from firedamp.alarms.limit import Limit
from firedamp.alarms.plausible import plausible_values
from firedamp.clock.pace import Period
from firedamp.clock.sensor_clock import JITTER_SECONDS, Clock, Place, Placement, Turn
from firedamp.config import DerivedConfig, QuantityConfig
from firedamp.events import Reading, Started
from firedamp.messages import Message, Notice, Problem
from firedamp.state import Records, State, Stateful, stored
from firedamp.units import TimedValue, format_time

RECENT_READINGS = 120
SLOW_SHARE = 0.95
"""Readings that come this share of `max_silence` apart will often come just too late."""
USUAL_READINGS = 500
"""A sensor whose readings used to come in time is only dropping out, for this many lapses."""
NOTICE_SECONDS = 3600.0
"""The same problem is logged no more often than this."""
_JUDGING_KEYS = {"limits", "low_limits", "range", "max_silence", "max_flat", "on_change", "rebirth"}
_NAMING_KEYS = {"label", "column"}
"""Neither kind of key changes what a reading's value is."""


class SensorPlan(NamedTuple):
    config: QuantityConfig
    max_silence: float
    max_jump: float


class CheckedReading(NamedTuple):
    """What the checks found of a reading, which decides what the models may do with it."""

    time: float
    place: Place
    turn: Turn | None
    valid: bool
    """It is plausible."""
    maintenance: bool
    fresh: bool = False
    """It is evidence of the present."""


class Advice(NamedTuple):
    """The rest of a `Problem`, beside its reason."""

    detail: str | None = None
    key: str | None = None


class StaleRun(NamedTuple):
    """Readings in a row that came, and were not current."""

    since: float
    heard: float
    time: float | None
    """The last one's timestamp."""
    problem: Problem


class Sensor(Stateful):
    STATE = stored(
        clock="clock",
        trouble="trouble",
        last=Records("last", TimedValue),
        newest=Records("newest", TimedValue),
        fresh_until="fresh_until",
        _arrivals="_arrivals",
        timely="_timely",
        _advice=Records("_advice", Advice),
        _age="_age",
        _stale=Records("_stale", StaleRun),
        _lead_seconds="_lead_seconds",
        flatness="_flatness",
        _fault_at="_fault_at",
        fault_date="_fault_date",
        late_crossing_at="_late_crossing_at",
        _maintained_until="_maintained_until",
    )

    def __init__(self, name: str, plan: SensorPlan) -> None:
        config, max_silence, max_jump = plan
        self.name, self.plan, self.config, self.max_silence = name, plan, config, max_silence
        self._derived = isinstance(config, DerivedConfig)
        self.section = f"{'derived' if self._derived else 'sensors'}.{name}"
        self.clock = Clock(max_silence, max_jump)
        self.plausible = plausible_values(config)
        self.limits = [
            Limit(name, limit_name, limit, low, self.section)
            for low, limits in ((False, config.limits), (True, config.low_limits))
            for limit_name, limit in limits.items()
        ]
        for each in self.limits:
            each.label, each.unit = config.label, config.unit
        self.trouble: str | None = problems.NO_READING.reason
        """The reason for the doubt that it is in."""
        self._advice = Advice()
        self.last: TimedValue | None = None
        """The newest valid reading."""
        self.newest: TimedValue | None = None
        """The same, but of any reading that was not late, even one out of range."""
        self._arrivals = Period()
        self._timely = 0  # how many more readings have lately come in time than have not
        self.fresh_until = inf
        self._flatness = Flatness()
        self._age = 0.0  # of the last fresh reading, when it came
        self._stale: StaleRun | None = None
        self._lead_seconds: float | None = None  # of the readings' own time over monotonic time
        self._maintained_until = self._fault_at = self._late_crossing_at = -inf
        self._fault_date = -inf  # the latest among faults that came less than `max_silence` apart
        self._noticed: dict[str, float] = {}
        self.heard: float | None = None
        self.skew_seconds: float | None = None
        self.readings = 0
        self.rejected: Counter[str] = Counter()
        self.recent: deque[tuple[float, float]] = deque(maxlen=RECENT_READINGS)

    @property
    def problem(self) -> Problem | None:
        """Why the sensor is in doubt, or why one of its alarms is held or keeps lapsing."""
        if self.trouble:
            return Problem(self.trouble, *self._advice)
        return next(filter(None, (each.hold_problem for each in self.limits)), self._slowness())

    def read(
        self, reading: Reading, out: list[Message], current_until: float | None = None
    ) -> CheckedReading | None:
        """Check the limits. Returns None for a reading that no model may see.

        A derived reading's inputs say until when it is current. Any other is judged by its clock.
        """
        value, now, wall = reading.value, reading.now, reading.wall
        time = wall if reading.time is None else reading.time
        undatable = reading.stored and reading.time is None
        confirmed = self.clock.confirmed
        place, age, turn = Placement(Place.LATE) if undatable else self._place(reading, time, out)
        if place is Place.REPEAT:
            self.rejected["repeat"] += 1
            self._flatness.add_misdated(value, time, now)  # under a frozen date it may be new
            if self._stale and time == self._stale.time:
                self._distrust(time, self._stale.problem, now, out)
                self.announce(wall, now, wall, out)
            return None
        valid = value in self.plausible
        maintenance = reading.calibrating or self.in_maintenance(now)
        if valid:
            self.readings += 1
        else:
            self.rejected["out of range"] += 1

        if current_until is not None:
            live = fresh = current_until > now
            age = max(now + self.max_silence - current_until, 0.0)
        elif reading.time is None and not undatable:  # current whatever the gateway's date does
            live, fresh, age = True, True, 0.0
        else:
            live, fresh = False, place is Place.FRESH
        late = place is Place.LATE and not live
        in_order = live or place in (Place.FRESH, Place.OLD)
        if in_order and (reading.time is not None or self._lead_seconds is None):
            # A leap over an unseen power cut must not age the changes that were made after it.
            was_set = turn is Turn.BACK or (turn is Turn.FORWARD and not confirmed)
            if was_set and self._lead_seconds is not None:
                for limit in self.limits:
                    limit.hold.shift(time - now - self._lead_seconds, now + self._lead_seconds)
            self._lead_seconds = time - now
        point = TimedValue(time, value)
        if not late:
            self.newest = point
        # A leap after a restart may be an unseen power cut, through which the head was stuck.
        if reading.time is None or turn is Turn.BACK or (turn is Turn.FORWARD and confirmed):
            self._flatness.carry(time, now)
        measured = valid and not reading.calibrating
        flat_seconds = self._take(point, now, in_order) if measured else 0.0

        misdated, taken = not (in_order or undatable), now if live else now - age
        if not measured:  # whatever its date, since the clock may have fallen back
            if misdated:
                self._fault_at = now
            self._doubt(problems.CALIBRATING if valid else self._out_of_range(value), now, out)
        elif flat_seconds > self.config.max_flat:
            self._doubt(problems.flat(self.section, value, self.config.max_flat), now, out)
        elif not fresh:
            if current_until is None:
                problem = self._why_stale(reading.time, place, age)
                self._distrust(reading.time, problem, now, out, in_order)
        elif live or self._follows_faults(reading, time, taken):
            self._trust(now, age, out)

        fresh &= self.trouble is None
        for limit in self.limits:
            if reached := limit.reached_by(value):
                limit.reached_at = now
                if misdated:  # so it may be the newest of all
                    self._late_crossing_at = now
            # A batch is read in order of date, which puts its newest first if the clock fell.
            same_batch = not reached and now == limit.reached_at
            if same_batch and turn is Turn.FORWARD:
                self._late_crossing_at = now
            if valid or reached:
                shuffled = same_batch and taken < now - JITTER_SECONDS
                newer = reached or (taken > self._late_crossing_at and not shuffled)
                is_evidence = fresh and (newer or not limit.exceeded)
                limit.read(value, fresh=is_evidence, late=late, maintenance=maintenance)
        self.announce(time, now, wall, out, reading.time)
        return None if undatable else CheckedReading(time, place, turn, valid, maintenance, fresh)

    def doubt(
        self, problem: Problem, now: float, wall: float, out: list[Message], keep_warning: bool
    ) -> None:
        self._doubt(problem, now, out, keep_warning)
        self.announce(wall, now, wall, out)

    def note_fault(self, time: float | None, now: float) -> None:
        """A fault may be live whatever its date says, so it counts from when it came."""
        if now >= self._fault_at + self.max_silence:
            self._fault_date = -inf
        self._fault_at = now
        if time is not None:
            self._fault_date = max(self._fault_date, time)
            self.clock.note_fault(time, now)

    def resume(self, start: Started, out: list[Message]) -> None:
        ran_before = any(limit.message(start.wall) for limit in self.limits)
        self.clock.resume(start.same_boot, ran_before)
        problem = problems.RESTARTED if self.last else problems.NO_READING
        self.doubt(problem, start.now, start.wall, out, keep_warning=False)

    def maintain(self, until: float) -> None:
        self._maintained_until = until

    def in_maintenance(self, now: float) -> bool:
        return now < self._maintained_until

    @property
    def due(self) -> float:
        due = self.fresh_until
        if self._stale:
            due = min(due, self._stale.heard + self.max_silence)
        for limit in self.limits:
            due = min(due, limit.due)
        return due

    def tick(self, now: float, wall: float, out: list[Message]) -> None:
        stale = self._stale
        if stale and now >= stale.heard + self.max_silence:
            if self.trouble == stale.problem.reason:
                self.explain(problems.silent(self.max_silence))
            self._stale = stale = None
        if now >= self.fresh_until:
            # One stray reading does not explain a silence. Several, of late, do.
            several = stale and stale.since < stale.heard > now - self.max_silence / 2
            problem = stale.problem if stale and several else self._slowness()
            self._doubt(problem or problems.silent(self.max_silence), now, out)
            self._stale = stale
            if not self.limits or any(each.exceeded for each in self.limits):
                self._notice(self.problem, now, out)  # no alarm changes, so nothing else logs it
        for limit in self.limits:
            limit.tick(now)
        self.announce(wall, now, wall, out)

    def announce(
        self, time: float, now: float, wall: float, out: list[Message], taken: float | None = None
    ) -> None:
        present = wall if self._lead_seconds is None else now + self._lead_seconds
        for limit in self.limits:
            if change := limit.announce(time, wall, present, now, taken):
                out.append(change)
                if change.held:
                    self._notice(limit.hold_problem, now, out)

    def continue_from(self, previous: Self) -> None:
        """Go on from the same sensor under an earlier config. Its last reading is checked anew."""
        self.restore(previous.dump())
        self.recent, self._noticed = previous.recent, previous._noticed
        if self.max_silence < previous.max_silence:
            self.fresh_until += self.max_silence - previous.max_silence
            self._timely = 0
        harmless = _JUDGING_KEYS | _NAMING_KEYS
        new, old = (each.config.model_dump(exclude=harmless) for each in (self, previous))
        if not self.trouble and self.last and (new != old or self.last.value not in self.plausible):
            self._doubt(problems.RELOADED, 0.0, [])

    def dump(self) -> State:
        return super().dump() | {"limits": {limit.name: limit.dump() for limit in self.limits}}

    def restore(self, state: State) -> None:
        super().restore(state)
        if "_flat_since" in state and self.last:  # as 0.1.0 stored it
            self._flatness.restore({"since": state["_flat_since"]})
            self._flatness.last = SeenValue(self.last.value, self.last.time)
        for limit in self.limits:
            if limit.name in state["limits"]:
                limit.restore(state["limits"][limit.name])

    def _place(self, reading: Reading, time: float, out: list[Message]) -> Placement:
        age = reading.age_seconds
        placement = self.clock.place(
            time, reading.value, reading.now, reading.wall, reading.stored, age
        )
        if age > placement.age_seconds:
            placement = placement._replace(age_seconds=age)
        if placement.place is Place.REPEAT and reading.time is None:
            return Placement(Place.LATE)
        self.heard = reading.now
        if placement.place is Place.FRESH and reading.time is not None:
            self.skew_seconds = time + age - reading.wall
        if placement.turn and placement.turn is not Turn.DISMISSED:
            way = placement.turn.name.lower()
            out.append(Notice(f"{self.name}: clock reset {way}, to {format_time(time)}"))
            self.recent.clear()
        return placement

    def _take(self, point: TimedValue, now: float, in_order: bool) -> float:
        """Returns for how long the value has been the same."""
        time, value = point
        if not in_order:
            self._flatness.add_misdated(value, time, now)
            return 0.0
        self.last = point
        self.recent.append((time, value))
        return self._flatness.add(value, time, now)

    def _follows_faults(self, reading: Reading, time: float, taken: float) -> bool:
        """No reading from before a fault may end its doubt, by its age or by its date."""
        if time < self._fault_date and reading.now < self._fault_at + self.max_silence:
            return False
        return taken + JITTER_SECONDS * (not reading.stored) >= self._fault_at

    def _trust(self, now: float, age: float, out: list[Message]) -> None:
        self.trouble, self._stale, self.fresh_until = None, None, now + self.max_silence - age
        self._age = age
        self._arrivals.add(now)
        if not 0 < self._arrivals.seconds < SLOW_SHARE * self.max_silence:
            self._timely = max(self._timely - 1, 0)
        elif self._timely < USUAL_READINGS:
            self._timely += 1
        if slowness := self._slowness():
            self._notice(slowness, now, out)

    def _slowness(self) -> Problem | None:
        period = self._arrivals.seconds
        lapses = period + self._age >= SLOW_SHARE * self.max_silence
        if not lapses or self._derived:
            return None
        if period < SLOW_SHARE * self.max_silence:  # it is their lag that leaves too little time
            keeps_pace = abs(period - self.clock.period.seconds) < 0.02 * period
            return problems.old(self.section, self._age) if keeps_pace else None
        return None if self._timely else problems.slow(self.section, period, self.max_silence)

    def _out_of_range(self, value: float) -> Problem:
        return problems.out_of_range(self.section, value, self.plausible, bool(self.config.range))

    def _why_stale(self, time: float | None, place: Place, age: float) -> Problem:
        if time is None:
            return problems.undated(self.section)
        if place is Place.OLD:
            if self.clock.confirmed or age >= self.max_silence:
                return problems.old(self.section, age)
            return problems.unconfirmed(self.section)
        if time == self.clock.newest or (self._stale and time == self._stale.time):
            return problems.frozen(self.section, time)
        return problems.misdated(self.section, time)

    def _distrust(
        self,
        time: float | None,
        problem: Problem,
        now: float,
        out: list[Message],
        in_order: bool = False,
    ) -> None:
        """A reading was not current. That ends no evidence, but may explain the lack of any."""
        before = self._stale
        self._stale = StaleRun(before.since if before else now, now, time, problem)
        if not self.trouble:
            return
        # Most such spells end by themselves, so the key is named only once one has lasted.
        lasting = now - self._stale.since >= self.max_silence or self._advice.key == problem.key
        unexplained = self.trouble in (problems.NO_READING.reason, "silent")
        if lasting:
            self.explain(problem)
            self._notice(problem, now, out)
        elif in_order or unexplained or (before and self.trouble == before.problem.reason):
            self.explain(problem._replace(key=None))

    def _doubt(
        self, problem: Problem, now: float, out: list[Message], keep_warning: bool = False
    ) -> None:
        self.trouble, self._advice, self.fresh_until = (
            problem.reason,
            Advice(problem.detail, problem.key),
            inf,
        )
        self._stale = None
        for limit in self.limits:
            limit.doubt(problem, keep_warning=keep_warning)
        if problem.key:
            self._notice(problem, now, out)

    def explain(self, problem: Problem) -> None:
        """Give another reason for the doubt that it is already in."""
        self.trouble, self._advice = problem.reason, Advice(problem.detail, problem.key)
        for limit in self.limits:
            limit.explain(problem)

    def _notice(self, problem: Problem | None, now: float, out: list[Message]) -> None:
        if problem and now >= self._noticed.get(problem.reason, -inf) + NOTICE_SECONDS:
            self._noticed[problem.reason] = now
            out.append(Notice(f"{self.name}: {problem}"))
