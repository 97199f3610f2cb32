"""One limit's state machine.

The first row that holds gives the state:

    a reading has reached the limit, and no fresh one has been safe since     exceeded
    a forecast finds the limit likely                                         warning
    the sensor is in doubt                                                    unknown
    otherwise                                                                 clear

So no forecast can raise or end `exceeded`, and no doubt ends it or a warning. A reading is safe
once it is past `clear_below`, so that a value which hovers at the limit does not flood.
What is published then passes the bound in `flood.py`.
"""

from collections import Counter
from math import inf
from typing import NamedTuple

from firedamp.alarms import problems
from firedamp.alarms.flood import (
    CERTAIN_CYCLES,
    SUSPECT_CYCLES,
    Alternation,
    Hold,
    Instant,
)
from firedamp.config import QuantityConfig
from firedamp.messages import LIFETIME_SECONDS, Alarm, AlarmState, Payload, Problem
from firedamp.state import Records, State, Stateful, stored

HIGH_BAND, LOW_BAND = 0.1, 0.02
"""Default bands, as shares of the threshold. Oxygen's limits lie within 5% of fresh air."""
LEAP_BANDS = 2
"""A step of this many default bands is a leap, and not a value that hovers."""
BEST_TO_WORST = ("clear", "unknown", "warning", "exceeded")


class Change(NamedTuple):
    """A change of state, as it was published."""

    id: int
    state: AlarmState
    time: float
    value: float | None
    threshold: float
    maintenance: bool
    reason: str | None
    forecast: Payload | None
    detail: str | None = None
    key: str | None = None
    late: bool = False
    crossings: int = 0
    since: float | None = None
    """When the state began. Release 0.1.0 did not store it."""

    @property
    def began(self) -> float:
        return self.time if self.since is None else self.since


class Limit(Stateful):
    """Its methods update the state. `announce` then gives the message, if anything changed."""

    STATE = stored(
        exceeded="exceeded",
        _likely="_warning_until",
        _over="_over",
        _marked="_in_maintenance",
        _said=Records("_last_change", Change),
        _value="_value",
        _outlook="_forecast",
        _doubt=Records("_doubt", Problem),
        furthest="_furthest",
        _late="_late",
        reached_at="reached_at",
        hold="hold",
        _alternation="_alternation",
        why="why",
        new="_redefined",
    )

    def __init__(self, sensor: str, name: str, quantity: QuantityConfig, section: str) -> None:
        self.sensor, self.name, self._quantity, self._section = sensor, name, quantity, section
        self.low = low = name in quantity.low_limits
        self.config = config = (quantity.limits | quantity.low_limits)[name]
        self.key = f"{section}.{'low_limits' if low else 'limits'}.{name}"
        self.why: str | None = None
        """The facts behind the newest forecast that `needs_facts`."""
        self.reached_at = -inf  # when a reading past the threshold last came
        self._sign = -1 if low else 1
        release = config.clear_above if low else config.clear_below
        band = abs(config.at) * (LOW_BAND if low else HIGH_BAND)
        self._release = round(config.at - self._sign * band, 12) if release is None else release
        self._leap = LEAP_BANDS * band
        self.changes = Counter[AlarmState]()
        self.exceeded = self._in_maintenance = False
        self._warning_until: dict[str, float] = {}  # forecast -> until when its warning holds
        self._over = [False, False]  # among readings in order, and among late ones
        self._crossed_again = self._redefined = self._late = self._doubt_is_new = False
        self._value: float | None = None
        self._furthest: Payload = {}  # `Alarm.peak` and `out_of_range`, which outlast a hold
        self._doubt: Problem | None = problems.NO_READING
        self._forecast: Payload | None = None
        self._last_change: Change | None = None
        self.hold, self._alternation = Hold(), Alternation()

    def reached_by(self, value: float) -> bool:
        return self._sign * (value - self.config.at) >= 0

    def read(
        self,
        value: float,
        came: float,
        taken: float,
        late: bool,
        maintenance: bool,
        valid: bool = True,
    ) -> None:
        """`taken` is minus infinity unless the reading is fresh.

        Whatever its date, a reading over the limit may be the newest of all. So only one that was
        taken after it came can undo it.
        """
        exceeded, before = self.exceeded, self._value
        if self.reached_by(value):
            # An exceedance is real once any reading of it was: calibration gas cannot excuse it.
            self._in_maintenance = maintenance and (self._in_maintenance or not exceeded)
            # Old readings never clear an alarm, so publish each new crossing in a backlog.
            self._crossed_again, self._over[late] = not self._over[late], True
            self._forget_past_peak()
            kind = "peak" if valid else "out_of_range"
            self._furthest[kind] = (min if self.low else max)(
                value, self._furthest.get(kind, value)
            )
            self.exceeded, self._value = True, value
            self._late, self.reached_at = late, came
        else:
            safe = self._is_safe(value)
            self._over[late] &= not safe
            excused = exceeded and maintenance and not self._in_maintenance
            if taken > self.reached_at and not excused:
                self._value, self._in_maintenance = value, maintenance
                if safe or not exceeded:
                    self.exceeded = self._over[True] = False
        if taken > -inf:
            self._doubt = None
        if exceeded or self._alternation.cycles:
            leapt = before is not None and abs(value - before) >= self._leap
            self._alternation.add(exceeded and not self.exceeded and leapt)

    def doubt(self, problem: Problem) -> None:
        self._doubt, self._doubt_is_new = problem, True
        if not self.exceeded:
            self._in_maintenance = problem == problems.CALIBRATING

    def take_forecast(self, summary: Payload, holds_until: float, may_end: bool) -> None:
        """Take what a forecast says of this limit. If no other follows, a warning still expires.

        One that was made from stale readings may begin a warning, but not end one.
        """
        forecast, warnings = summary["name"], self._warning_until
        if warns := self.config.warn and summary["probability"] >= summary["warn_probability"]:
            warnings[forecast] = holds_until
        elif may_end:
            warnings.pop(forecast, None)
        if warns or not warnings:
            self._forecast = summary

    def needs_facts(self, forecast: str) -> bool:
        """Whether that forecast warns, or a warning is held and no other explains it."""
        if self._warning_until:
            return forecast in self._warning_until
        return self.hold.active and self._said == "warning"

    def due(self, gained: float) -> float:
        """On the stopwatch, on which `Instant.present` has `gained` so much."""
        if not self._last_change or self._redefined or self._doubt_is_new:
            return -inf
        due = self.hold.due - gained + 1e-6  # so that rounding cannot bring it too soon
        return min([due, *self._warning_until.values()])

    def tick(self, now: float) -> None:
        self._warning_until = {name: at for name, at in self._warning_until.items() if at > now}

    def rests_at(self, value: float, doubt: Problem | None) -> bool:
        """Whether a fresh reading of this value, under this doubt, would change no state."""
        marked = self._last_change and self._last_change.maintenance
        over = self.reached_by(value) or (self._over[False] and not self._is_safe(value))
        alike = over == self.exceeded == self._over[False]
        return alike and self._doubt == doubt and not (self._alternation.cycles or marked)

    @property
    def hold_problem(self) -> Problem | None:
        """Why improvements are held back, if they are."""
        if not self.hold.active:
            return None
        if self._alternation.cycles >= SUSPECT_CYCLES:
            return problems.of(self._section, "alternating")
        release = "clear_above" if self.low else "clear_below"
        setting = {"exceeded": release, "warning": "warn_probability"}.get(self._said)
        return problems.flapping(setting and f"{self.key}.{setting}")

    def announce(self, time: float, wall: float, at: Instant) -> Alarm | None:
        """The message for a change that happened at `time`, or None if there is none to publish."""
        state, last, hold = self._state(), self._last_change, self.hold
        again, self._crossed_again, self._doubt_is_new = self._crossed_again, False, False
        if not last:
            return self._publish(time, wall)
        marked_anew = self._in_maintenance != last.maintenance
        changed = state != last.state or again or marked_anew or self._redefined
        # An `unknown` may turn out to need someone to change the config.
        new_key = state == "unknown" and not last.key and self._doubt and self._doubt.key
        if not (changed or hold.active or new_key):
            return None

        worse = BEST_TO_WORST.index(state) - BEST_TO_WORST.index(last.state)
        in_backlog = again and at.stale and (hold.at_held_state or not hold.active)
        if hold.active:
            hold.follow(at, worse >= 0, again)
            if not hold.active:
                self._alternation.cycles = 0
                hold.count(at)
                return self._publish(time, wall, hold.crossings, state != last.state)
        proved_real = state == last.state == "exceeded" and marked_anew and last.maintenance
        if self._may_publish(at, worse, proved_real, in_backlog):
            hold.count(at)
            return self._publish(time, wall, counted=changed)
        if hold.active or not (worse or again):
            return None
        hold.start(at, not worse, again)
        self._last_change = last._replace(id=self._next_id(wall), time=time, since=last.began)
        return self.message(wall)

    def message(self, wall: float) -> Alarm | None:
        """The last change, valid from `wall`, with the present reason, facts and crossings."""
        if not (last := self._last_change):
            return None
        held = self.hold.active
        told = last.state == "unknown" and last.reason and (last.reason, last.detail, last.key)
        reason, detail, key = self._doubt or told or self.hold_problem or (None, None, None)
        return Alarm(
            self.sensor,
            self.name,
            last.id,
            last.state,
            last.time,
            last.value,
            last.threshold,
            "low" if self.low else "high",
            wall + LIFETIME_SECONDS,
            last.maintenance,
            reason,
            detail,
            key,
            last.late,
            held,
            self.hold.crossings if held else last.crossings,
            last.forecast,
            self._quantity.label,
            self._quantity.unit,
            self.config.action,
            last.began,
            self.why if last.state == "warning" else None,
            (self._forecast or {}).get("warn_probability"),
            false_a_week=self.config.false_a_week,
            **self._furthest,
        )

    def dump(self) -> State:
        return super().dump() | {"limit": [self.config.at, self.low]}

    def restore(self, state: State) -> None:
        super().restore(state)
        if not self.config.warn:
            self._warning_until = {}
        if self._last_change:
            threshold, low = state.get("limit", (self._last_change.threshold, self.low))
            if (threshold, low) != (self.config.at, self.low):
                self._redefine(same_side=low == self.low)

    def _redefine(self, same_side: bool) -> None:
        """An exceedance carries over only if its readings exceed the new limit too."""
        value = self._value
        self._redefined, self._warning_until, self._forecast = True, {}, None
        if self.exceeded and same_side and value is not None and not self._is_safe(value):
            for reading in filter(self.reached_by, (value, *self._furthest.values())):
                self._value = reading
                return
        self.exceeded, self._over = False, [False, False]
        self.doubt(problems.LIMIT_CHANGED)

    @property
    def _said(self) -> str:
        return self._last_change.state if self._last_change else ""

    def _forget_past_peak(self) -> None:
        if not (self.exceeded or self._said == "exceeded"):
            self._furthest = {}

    def _is_safe(self, value: float) -> bool:
        return self._sign * (value - self._release) < 0

    def _state(self) -> AlarmState:
        if self.exceeded:
            return "exceeded"
        if self._warning_until:
            return "warning"
        return "unknown" if self._doubt else "clear"

    def _may_publish(self, at: Instant, worse: int, proved_real: bool, in_backlog: bool) -> bool:
        room = not self.hold.active and self.hold.has_room(at)
        if worse > 0 or proved_real or self._redefined:
            self._in_maintenance &= room or not self.exceeded  # or there is no room to unmark it
            return True
        if in_backlog:
            return self.hold.has_room(at, in_backlog)
        return room and (not worse or self._alternation.cycles < CERTAIN_CYCLES)

    def _next_id(self, wall: float) -> int:
        # The date keeps ids rising even when the store was lost; the count, when the date is.
        return max(self._last_change.id + 1 if self._last_change else 1, int(wall * 1000))

    def _publish(
        self, time: float, wall: float, crossings: int = 0, counted: bool = True
    ) -> Alarm | None:
        state, last, self._redefined = self._state(), self._last_change, False
        self._forget_past_peak()
        self.changes[state] += counted and not self._in_maintenance
        reason, detail, key = self._doubt or (None, None, None)
        self._last_change = Change(
            self._next_id(wall),
            state,
            time,
            None if self._doubt and not self.exceeded else self._value,
            self.config.at,
            self._in_maintenance,
            reason,
            self._forecast,
            detail,
            key,
            self._late and state == "exceeded",
            crossings,
            last.began if last and last.state == state else time,
        )
        return self.message(wall)
