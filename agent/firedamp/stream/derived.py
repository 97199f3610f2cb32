"""When a derived sensor is computed, from which readings, and for how long the result holds."""

from collections.abc import Iterator, Mapping
from math import inf, isnan
from typing import NamedTuple, TypeAlias

from firedamp.config import DerivedConfig
from firedamp.events import Event, Reading
from firedamp.messages import Problem
from firedamp.state import Parts, Stateful, stored
from firedamp.stream.formula import Bounds, Formula
from firedamp.stream.inputs import SAMPLE_SECONDS, Input, InputReading
from firedamp.stream.samples import Group, Sample, take
from firedamp.units import format_time, rough_duration

GRACE_SECONDS = 2.0
"""How long the first new input waits for the others, so that old and new are not mixed."""
INCOMPLETE = Problem("incomplete sample", "It waits for a reading of each input from one sample.")
UNDEFINED = Problem(
    "undefined",
    "It has no value while a denominator is zero, as an index's is in nearly fresh air.",
)


class Value(NamedTuple):
    reading: Reading
    """As old as the oldest that went into it. Its value is the lower of the `bounds`."""
    bounds: Bounds
    until: float
    """Until when all that went into it is evidence."""


Result: TypeAlias = Value | Problem


class Derivation(Stateful):
    """Turns its inputs' readings into those of a sensor of its own.

    A reading waits until its sample is whole, and then stands for as long as its input may be
    silent. The value is computed when every input has a new reading, or a grace after the first
    did. A sample that is not the newest, or was overdue, can raise an alarm and nothing else.
    """

    STATE = stored(gained="_gained", formula="formula", inputs="inputs")

    def __init__(
        self, name: str, config: DerivedConfig, inputs: Mapping[str, Input], trial: bool
    ) -> None:
        self.name, self.config, self.inputs, self._trial = name, config, Parts(inputs), trial
        self._all = inputs.values()
        meanings = {role: inputs[sensor].meaning for role, sensor in config.inputs.items()}
        self.formula = Formula(config, min(each.max_silence for each in self._all), meanings)
        self._gained = 0.0  # by the timestamps of a trial, which stand in for the stopwatch

    @property
    def due(self) -> float:
        return self._next - self._gained

    @property
    def _next(self) -> float:
        return min(min(each.due, each.next_beat) for each in self._all)

    @property
    def frozen(self) -> bool:
        """While an analyser's date is frozen, a gas that has not changed looks like a repeat."""
        return any(each.waiting and each.waiting.frozen for each in self._all)

    @property
    def amid_sample(self) -> bool:
        """Whether a reading waits for the rest of a sample that no other reading can complete."""
        return any(each.waiting and not 0 < each.cycle < SAMPLE_SECONDS for each in self._all)

    def read(self, own: Input, part: InputReading, late: bool, at: Event) -> Iterator[Result]:
        if self._trial and part.dated:
            # As in a backtest, a reading goes before a tick of the same moment.
            while self._next < part.time - 0.001:
                yield from self.tick(at)
            self._gained, part = part.time - at.now, part._replace(arrival=part.time)
        part = own.read(part)
        group = Group(own, self._all)
        if not late or part.punctual or part.frozen:
            if own.waiting:
                self._stop_waiting(at)
            if own.renewed:
                yield from self._compute(at)
            self._wait(own, part, group)
            if isnan(part.value):
                own.standing = None
                self.formula.interrupt()
                yield INCOMPLETE
        for sample in group.completed():
            take(sample)
            yield from self._accept(sample, at)
        if group.needs_whole and group.all_unmatched:
            yield INCOMPLETE
        if all(each.renewed for each in self._all):
            yield from self._compute(at)

    def tick(self, at: Event) -> Iterator[Result]:
        """Do what is `due`."""
        due = self._next
        for each in self._all:
            if (part := each.standing) and each.next_beat == due < inf:
                each.standing = part._replace(time=part.time + each.beat, arrival=due)
            if each.waiting and each.due == due:
                self._stop_waiting(at)
                if each.waiting:
                    each.waiting = each.waiting._replace(fresh_until=-inf, live=False)
                    each.standing, each.due = None, inf
                    yield INCOMPLETE
        yield from self._compute(at)

    def resume(self, same_boot: bool) -> None:
        """A reboot may hide a long pause, across which only dates show what belongs together."""
        if not same_boot:
            for each in self._all:
                each.recent = []

    def _wait(self, own: Input, part: InputReading, group: Group) -> None:
        """The other gases are due one cycle after they last came."""
        own.waiting = part
        expected = part.arrival + SAMPLE_SECONDS * group.needs_whole
        for each, last in group.newest.items():
            if not each.waiting or part.arrival - last.arrival > group.cycle / 2:
                expected = max(expected, last.arrival + group.cycle)
        for each in group.members:
            if each.waiting:
                each.due = expected + GRACE_SECONDS + 0.05 * group.cycle

    def _stop_waiting(self, at: Event) -> None:
        """Admit the readings whose partners are fast enough for an old value to stand in."""
        for each in self._all:
            if (part := each.waiting) and not Group(each, self._all).needs_whole:
                self._accept({each: part}, at)
                if part.fresh_until > -inf:  # otherwise its true partners may be in a queue
                    take({each: part})

    def _accept(self, sample: Sample, at: Event) -> list[Result]:
        """The newest sample stands from now on. Any other gives a value of the past."""
        newest = all(part in (each.waiting, each.standing) for each, part in sample.items())
        for each, part in sample.items():
            if each.waiting and each.waiting.time == part.time:
                each.waiting, each.due = None, inf
                if newest:
                    each.standing, each.due = part, at.now + self._gained + GRACE_SECONDS
        return [] if newest else self._past(sample, at)

    def _past(self, sample: Sample, at: Event) -> list[Result]:
        """Each input that is no part of the sample gives the value that stood at its time."""
        time = max(sample.values()).time
        stood = {
            each: part
            for each in self._all
            for part in sorted(each.unmatched + each.recent)
            if -GRACE_SECONDS < time - part.time <= each.max_silence
        }
        results = self._evaluate(stood | sample, at, late=True)
        return [each._replace(until=-inf) for each in results if isinstance(each, Value)]

    def _compute(self, at: Event) -> list[Result]:
        sample = {each: each.standing for each in self._all if each.standing}
        live = all(part.live for part in sample.values())
        times = {each: part.arrival if live else part.time for each, part in sample.items()}
        for each in self._all:
            if each.renewed:
                each.due = inf
        if any(max(times.values()) - time > each.max_silence for each, time in times.items()):
            return [INCOMPLETE]
        return self._evaluate(sample, at)

    def _evaluate(self, sample: Sample, at: Event, late: bool = False) -> list[Result]:
        parts = sample.values()
        if sum(not isnan(part.value) for part in parts) < len(self.inputs):
            return []
        values = {role: sample[self.inputs[n]].value for role, n in self.config.inputs.items()}
        newest, calibrating = max(parts), any(part.calibrating for part in parts)
        date = at.wall if newest.frozen else newest.time
        now = None if late or calibrating else at.now + self._gained
        low, high = self.formula.bounds(values, None if calibrating else date, now)
        time = newest.time if newest.dated and not newest.frozen else None
        age = at.now + self._gained - min(part.arrival - part.age_seconds for part in parts)
        reading = Reading(at.now, at.wall, self.name, low, time, False, calibrating, age)
        value = Value(reading, (low, high), min(part.fresh_until for part in parts))
        return [value] if low == high else [self._why_unknown(date, calibrating), value]

    def _why_unknown(self, date: float, calibrating: bool) -> Problem:
        if calibrating:
            return Problem("calibrating")
        if wait := self.formula.wait:
            detail = (
                "Too little of its span has been seen. It has no value until "
                f"{format_time(round(date + wait))} at the earliest, in {rough_duration(wait)}."
            )
            return Problem("span unseen", detail)
        return UNDEFINED
