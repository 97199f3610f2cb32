"""One sensor: whether its readings can be trusted, and what they do to its limits.

A sensor starts in doubt, and only one thing ends a doubt: a reading that is plausible, not flat,
current, and taken after the last fault came. That evidence lasts until the reading is
`max_silence` old, or until the next doubt.
"""

from collections import Counter, deque
from math import inf, nan
from typing import NamedTuple, Self

from firedamp.alarms import problems
from firedamp.alarms.flat import Flatness
from firedamp.alarms.flood import Instant
from firedamp.alarms.limit import Limit
from firedamp.alarms.plausible import plausible_values
from firedamp.alarms.silence import Silence
from firedamp.clock.order import Order, Place, Turn
from firedamp.clock.pace import DELAY_SECONDS, PACE_SECONDS
from firedamp.clock.sensor_clock import Clock
from firedamp.config import QuantityConfig
from firedamp.config.sensors import HARMLESS_KEYS
from firedamp.events import Event, Reading, Started
from firedamp.messages import Message, Notice, Problem
from firedamp.state import Parts, Records, Stateful, stored
from firedamp.units import TimedValue, format_duration, format_time, rough_duration

RECENT_READINGS = 120
LASTING_SECONDS = 150.0
"""A spell of stale readings has lasted after this long, or `max_silence` if longer."""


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
        limits="_limits",
        clock="clock",
        order="order",
        doubt=Records("_doubt", Problem),
        last=Records("last", TimedValue),
        newest=Records("newest", TimedValue),
        fresh_until="fresh_until",
        silence="_silence",
        stale=Records("stale", Problem),
        stale_since="_stale_since",
        heard="heard",
        gained="_gained",
        present="_present",
        flatness="flatness",
        _fault_at="_fault_at",
        _maintained_until="maintained_until",
    )

    def __init__(self, name: str, plan: SensorPlan) -> None:
        self.name, self.plan = name, plan
        self.config = config = plan.config
        self.section = f"{config.TABLE}.{name}"
        self.clock, self.order = Clock(), Order(plan.max_jump, 0.0 if plan.trial else PACE_SECONDS)
        self.plausible = plausible_values(config)
        names = config.limits | config.low_limits
        self._limits = Parts({each: Limit(name, each, config, self.section) for each in names})
        self.limits = [*self._limits.values()]
        self.last: TimedValue | None = None
        """The newest valid reading."""
        self.newest: TimedValue | None = None
        """The same, but of any reading that was not late, even one out of range."""
        self.fresh_until = self._stale_since = self._present = inf
        self.heard = self.maintained_until = self._fault_at = -inf
        self._doubt: Problem | None = problems.NO_READING
        self.stale: Problem | None = None  # as in `Evidence`, of the last reading
        self.inputs: list[Sensor] = []
        """Those that it is computed from."""
        self.disagreement: Problem | None = None
        """A doubt that `neighbours/` raises and ends. Any other doubt comes before it."""
        self.implied = nan  # by its neighbours, while they disagree
        self._silence, self.flatness = Silence(*plan.silences), Flatness()
        self._gained = 0.0  # by `Instant.present`, on the stopwatch
        self.skew_seconds: float | None = None
        self.readings = 0
        self.rejected = Counter[str]()
        self.recent = deque[TimedValue](maxlen=RECENT_READINGS)

    @property
    def max_silence(self) -> float:
        return self._silence.seconds

    @property
    def trouble(self) -> str | None:
        """The reason for the doubt that it is in."""
        doubt = self._doubt or self.disagreement
        return doubt.reason if doubt else None

    @property
    def doubted(self) -> bool:
        """Whether it is, or rests on, a head that disagrees with its neighbours."""
        return bool(self.disagreement) or any(each.doubted for each in self.inputs)

    @property
    def current(self) -> bool:
        """Whether its last reading is evidence of the present."""
        return not self._doubt and self._stale_since == inf

    @property
    def problem(self) -> Problem | None:
        """Why the sensor is in doubt, or why one of its alarms is held or keeps lapsing."""
        held = (each.hold_problem for each in self.limits)
        slow = self._silence.slowness(self.section)
        return self._doubt or self.disagreement or next(filter(None, held), slow)

    def read(
        self, reading: Reading, out: list[Message], evidence: Evidence | None = None
    ) -> CheckedReading | None:
        """Check the limits. Returns None for a reading that no model may see.

        A derived reading has the `evidence` of its inputs. Any other is judged by its clock.
        """
        value, now, dated = reading.value, reading.now, reading.time is not None
        time = reading.wall if reading.time is None else reading.time
        alarm_only, usual_gap = reading.alarm_only, self._silence.usual_gap
        place, turn = (Place.LATE, None) if alarm_only else self._place(reading, time, dated, out)
        age, until, stale = evidence or self._evidence(reading, place, usual_gap)
        if place is Place.REPEAT:
            self.rejected["repeat"] += 1
            # Under a frozen date, values that change come round again.
            if self.stale and time == self.order.newest:
                self.flatness.add(value, self.order.elapsed(now))
                self._note_stale(self.stale, now)
                self.announce(reading.wall, reading, out)
            return None

        valid, late = value in self.plausible, place is Place.LATE and until <= now
        if not late:
            self.newest = TimedValue(time, value)
            if valid and not reading.calibrating and (place is Place.NEWEST or until > now):
                self.last = self.newest
                self.recent.append(self.last)
        present = now + self._gained
        self.heard, self.stale = now, None
        if problem := self._fault_in(reading, valid, late and dated and time < self.order.newest):
            self.explain(problem)
        elif until > now and present - age > self._fault_at:
            self._doubt, self.fresh_until, self.stale, self._stale_since = None, until, stale, inf
        elif stale:
            self._note_stale(stale, now)

        fresh = until > now and not self._doubt
        maintenance = reading.calibrating or self.in_maintenance(now)
        for limit in self.limits:
            if valid or limit.reached_by(value):
                taken = present - age if fresh and not limit.reached_by(self.implied) else -inf
                limit.read(value, present, taken, late, maintenance, valid)
        self.announce(time, reading, out, Instant(present, time, until <= now and dated))
        checked = CheckedReading(time, place, turn, valid, maintenance, fresh, age)
        return None if alarm_only else checked

    def doubt(self, problem: Problem, event: Event, out: list[Message]) -> None:
        self.stale, self._stale_since = None, inf
        self.explain(problem)
        self.announce(event.wall, event, out)

    def note_fault(self, time: float | None, event: Event) -> None:
        """A fault may be live whatever its date says, so it counts from when it came."""
        self._fault_at = event.now + self._gained
        if time is not None:
            self.clock.age(time, event.now, event.wall)

    def resume(self, start: Started, out: list[Message]) -> None:
        """A reboot's length is not known. If it seems too short, a device's buffer looks new."""
        has_run = self._present < inf or self.last  # earlier releases stored only the latter
        if has_run and not start.same_boot:
            self.clock.doubt()
            # And if it seems too long, a flood looks over.
            self._gained = min(self._gained, self._present - start.now)
        self.doubt(problems.RESTARTED if self.last else problems.NO_READING, start, out)

    def in_maintenance(self, now: float) -> bool:
        return now < self.maintained_until

    @property
    def due(self) -> float:
        due = self._lapse
        for limit in self.limits:
            due = min(due, limit.due(self._gained))
        return due

    def tick(self, event: Event, out: list[Message]) -> None:
        now = event.now
        if now >= self._lapse:
            # One stale reading long ago does not explain a silence.
            if self.stale and (self.current or now - self.heard < self.max_silence / 2):
                self._explain_stale(self.stale, now)
            else:
                silent = problems.of(self.section, "silent", format_duration(self.max_silence))
                self.doubt(self._silence.slowness(self.section) or silent, event, out)
        for limit in self.limits:
            limit.tick(now)
        self.announce(event.wall, event, out)

    def announce(
        self, time: float, event: Event, out: list[Message], at: Instant | None = None
    ) -> None:
        at = at or Instant(event.now + self._gained, self.order.date(event.now))
        self._present = at.present
        for limit in self.limits:
            if self.disagreement:
                limit.doubt(self._doubt or self.disagreement)
            if change := limit.announce(time, event.wall, at):
                out.append(change)

    def explain(self, problem: Problem) -> None:
        """Give the reason for a doubt, or another reason for the one that it is in."""
        self._doubt, self.fresh_until = problem, inf
        for limit in self.limits:
            limit.doubt(problem)

    def continue_from(self, previous: Self) -> None:
        """Go on from the same sensor under an earlier config. Its last reading is checked anew."""
        self.restore(previous.dump())
        self.recent = previous.recent
        self.fresh_until += min(self.max_silence - previous.max_silence, 0.0)
        new, old = (each.config.model_dump(exclude=HARMLESS_KEYS) for each in (self, previous))
        if not self._doubt and self.last and (new != old or self.last.value not in self.plausible):
            self.explain(problems.RELOADED)

    @property
    def _lapse(self) -> float:
        """When its evidence ends, or else when the stale readings that explain its doubt have."""
        return self.heard + self.max_silence if self._doubt and self.stale else self.fresh_until

    def _place(
        self, reading: Reading, time: float, dated: bool, out: list[Message]
    ) -> tuple[Place, Turn | None]:
        gain = time - self.order.date(reading.now)
        place, turn = self.order.place(time, reading.value, reading.now, reading.stored, dated)
        if turn and turn is not Turn.DISMISSED:
            out.append(Notice(f"{self.name}: clock reset {turn.value}, to {format_time(time)}"))
            self.recent.clear()
        if place is Place.NEWEST and not reading.stored:
            self._silence.hear(reading.now)
        if self.plan.trial and gain > 0:
            self._gained += gain
        return Place.LATE if place is Place.REPEAT and not dated else place, turn

    def _evidence(self, reading: Reading, place: Place, usual_gap: float) -> Evidence:
        """A reading is current on a confirmed clock, unless it is late or `max_silence` old.

        The `usual_gap` is from before it came, so that an outage cannot pass for a habit.
        """
        now, time, section, silence = reading.now, reading.time, self.section, self.max_silence
        clock, order = self.clock, self.order
        if reading.alarm_only:
            why = problems.of(section, "undated") if reading.history else problems.QUEUED
            return Evidence(0.0, -inf, None if reading.suspect else why)  # or its rejection says
        if time is None:
            return Evidence(0.0, now + silence)

        sent, behind = time + reading.age_seconds, 0.0
        if not self.plan.trial:
            behind = clock.age(sent, now, reading.wall, reading.stored)
            # It may have been set during an outage, of which a mere batch is no sign.
            backlog = place is Place.NEWEST and behind >= silence + usual_gap
            frozen = (
                place is Place.LATE and time == order.newest and now - order.heard > silence / 4
            )
            if frozen or (backlog and clock.confirmed):
                clock.doubt(silence)
        age, confirmed = behind + reading.age_seconds, clock.confirmed or self.plan.trial
        superseded = place is Place.LATE or reading.history
        late = superseded or age > min(silence / 4, DELAY_SECONDS)
        stale = self._why_stale(reading, age) if late else None
        if confirmed and not superseded:
            self.skew_seconds = sent - reading.wall
            return Evidence(age, now + silence - age, stale)
        if not (confirmed or self._doubt):
            self.fresh_until = now  # the last evidence rested on that clock too
        return Evidence(age, -inf, stale or problems.of(section, "clock unconfirmed"))

    def _why_stale(self, reading: Reading, age: float) -> Problem:
        if self.newest and reading.time == self.newest.time:
            return problems.of(self.section, "frozen timestamp", format_time(self.newest.time))
        if reading.history or reading.age_seconds > age / 2:
            return problems.of(self.section, "old readings", rough_duration(age))
        return problems.behind(self.name, age)

    def _fault_in(self, reading: Reading, valid: bool, older: bool) -> Problem | None:
        value, config = reading.value, self.config
        self.readings += valid
        if valid and not reading.calibrating:
            if self.flatness.add(value, self.order.elapsed(reading.now), older) > config.max_flat:
                return problems.of(self.section, "flat", value, format_duration(config.max_flat))
            return None
        self.note_fault(None, reading)
        if valid:
            return problems.CALIBRATING
        self.rejected["out of range"] += 1
        return problems.out_of_range(self.section, value, self.plausible, bool(config.range))

    def _note_stale(self, stale: Problem, now: float) -> None:
        """It ends no evidence, but explains the lack of any, unless a recent fault does."""
        self.heard, self.stale, self._stale_since = now, stale, min(self._stale_since, now)
        after_fault = now + self._gained < self._fault_at + DELAY_SECONDS
        if now >= self.fresh_until or (self._doubt and not after_fault):
            self._explain_stale(stale, now)

    def _explain_stale(self, stale: Problem, now: float) -> None:
        """Most spells of stale readings end by themselves, so only one that lasts gets its key."""
        if stale.key and now - self._stale_since >= max(self.max_silence, LASTING_SECONDS):
            self.explain(stale._replace(detail=f"{stale.detail} {problems.BY_ARRIVAL}"))
        else:
            self.explain(stale._replace(key=None))
