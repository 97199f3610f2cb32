"""Quantities computed from other sensors, by the same code in the trainer and the agent."""

from collections.abc import Callable, Mapping
from math import inf, isfinite, isnan, nan
from typing import NamedTuple, TypeAlias

from firedamp.config.face import DerivedConfig, Kind
from firedamp.events import Reading
from firedamp.messages import Problem
from firedamp.state import Records, State, Stateful, stored
from firedamp.stream.inputs import SAMPLE_SECONDS, Input, InputReading, Timing
from firedamp.stream.samples import Sample, Sampler
from firedamp.units import TimedValue

MIN_OXYGEN_DEFICIT = 0.3
"""In %. Below it, an index is mostly the analysers' error."""
GRACE_SECONDS = 2.0
"""How long the first new input waits for the others, so that old and new are not mixed."""

_INDICES: dict[Kind, Callable[[Mapping[str, float]], float]] = {
    "graham": lambda gas: 100 * gas["co"],
    "young": lambda gas: gas["co2"],
    "jones_trickett": lambda gas: gas["co2"] + 0.75 * gas["co"] - 0.25 * gas.get("h2", 0.0),
}


def derive(config: DerivedConfig, values: Mapping[str, float]) -> float:
    """The quantity, from each role's value. NaN where it is undefined.

    >>> graham = DerivedConfig(kind="graham", inputs=dict(co="a", o2="b", n2="c"), ppm=["co"])
    >>> round(derive(graham, {"co": 100, "o2": 19.2, "n2": 80}), 9)
    0.5
    >>> derive(graham, {"co": 100, "o2": 20.9, "n2": 79})  # fresh air
    nan
    """
    if config.kind == "ratio":
        value = values["numerator"] / values["denominator"] if values["denominator"] else nan
    else:
        gas = {role: v / 1e4 if role in (config.ppm or ()) else v for role, v in values.items()}
        deficit = 0.265 * gas["n2"] - gas["o2"]
        value = _INDICES[config.kind](gas) / deficit if deficit >= MIN_OXYGEN_DEFICIT else nan
    return value if isfinite(value) else nan


class Derived(NamedTuple):
    reading: Reading
    fresh_until: float
    """When the first of the readings that went into it stops being evidence."""


Result: TypeAlias = Derived | Problem


class Derivation(Stateful):
    """Turns its inputs' readings into those of a sensor of its own.

    A reading waits until its sample is whole, and then stands for as long as its input may be
    silent. The value is computed when every input has a new reading, or a grace after the first
    did. A sample that is not the newest, or was overdue, can raise an alarm and nothing else.
    """

    STATE = stored(
        _inputs=Records("_standing", InputReading),
        _waiting=Records("_waiting", InputReading),
        _renewed="_renewed",
        due="_grace_ends",
        _sample_due="_sample_due",
        sampler="_sampler",
    )

    def __init__(self, name: str, config: DerivedConfig, inputs: Mapping[str, Input]) -> None:
        self.name, self.config, self._inputs, self._sampler = name, config, inputs, Sampler(inputs)
        self._standing: Sample = {}
        self._waiting: Sample = {}  # for the rest of their sample
        self._renewed: list[str] = []
        self._grace_ends = self._sample_due = inf

    @property
    def due(self) -> float:
        return min(self._grace_ends, self._sample_due)

    def read(
        self, reading: Reading, calibrating: bool, fresh_until: float, late: bool
    ) -> list[Result]:
        sensor, now, wall = reading.sensor, reading.now, reading.wall
        part = self._inputs[sensor].read(reading, calibrating, fresh_until)
        previous = self._waiting.get(sensor) or self._standing.get(sensor)
        # A buffer may also come behind live readings that are not yet trusted.
        late |= bool(previous and part.time < previous.time and fresh_until == -inf)
        group, results = self._sampler.group(sensor), []
        cycle = self._sampler.cycle(group)
        frozen = reading.time is not None and not part.dated
        if frozen and part.timing < Timing.LIVE and self._needs_whole_sample(group):
            self._waiting.pop(sensor, None)
            return [Problem("incomplete sample", f"Nothing tells which sample {sensor} is from.")]
        if not late or part.timing >= Timing.LIVE:
            if sensor in self._waiting:
                self._stop_waiting(now)
            results += self._compute(now, wall) if sensor in self._renewed else []
            self._waiting[sensor] = part
        for sample in self._sampler.completed_by(sensor, group):
            self._sampler.take(sample)
            newest = self._standing | self._waiting
            if sample.items() <= newest.items():
                self._admit([name for name in sample if name in self._waiting], now)
            else:
                results += self._past(sample, now, wall)
        if sensor in self._waiting and cycle and self._sample_due == inf:
            self._sample_due = self._expect_rest(group, cycle, now)
        if len(self._renewed) == len(self._inputs):
            results += self._compute(now, wall)
        return results

    def read_repeat(self, reading: Reading, calibrating: bool) -> list[Result]:
        """While an analyser's date is frozen, a gas that has not changed looks like a repeat."""
        own = self._inputs[reading.sensor]
        frozen = any(
            not part.dated and part.time == reading.time for part in self._waiting.values()
        )
        if frozen and own.recent and own.is_one_cycle(reading.now - own.recent[-1].arrival):
            return self.read(reading, calibrating, -inf, late=True)
        return []

    def tick(self, now: float, wall: float) -> list[Result]:
        if now >= self._sample_due:
            self._stop_waiting(now)
            self._sample_due = inf
            if self._waiting:
                self._standing = {n: p for n, p in self._standing.items() if n not in self._waiting}
                self._waiting = {n: p._replace(fresh_until=-inf) for n, p in self._waiting.items()}
                missing = " or ".join(name for name in self._inputs if name not in self._waiting)
                detail = f"A sample came without {missing or 'all of its gases'} in time."
                return [Problem("incomplete sample", detail)]
        return self._compute(now, wall)

    def resume(self, same_boot: bool) -> None:
        """A reboot may hide a long pause, across which only dates show what belongs together."""
        if not same_boot:
            for each in self._inputs.values():
                each.forget_arrivals()
            self._waiting = {
                name: part._replace(timing=Timing.STORED) for name, part in self._waiting.items()
            }

    def take_over(self, sensor: str, last: TimedValue | None, fresh_until: float | None) -> None:
        """A reload has made it an input. Its last reading may be of a sample that is under way."""
        own = self._inputs[sensor]
        arrivals = [part.arrival for each in self._inputs.values() for part in each.recent]
        now = max(arrivals, default=-inf)
        taken = -inf if fresh_until is None else fresh_until - own.max_silence
        if not last:
            own.keep_fault(now)  # the other inputs' earlier readings have not outrun it
        elif taken > now - SAMPLE_SECONDS:
            own.keep(InputReading(*last, True, False, arrival=taken, timing=Timing.LIVE))
        else:
            own.keep(InputReading(*last, True, False, arrival=now))

    def lose(self, sensor: str, now: float) -> None:
        """A fault has taken a reading's place."""
        self._standing.pop(sensor, None)
        self._waiting.pop(sensor, None)
        self._inputs[sensor].keep_fault(now)

    def restore(self, state: State) -> None:
        """The state may be from a config with other inputs."""
        super().restore(state)
        self._standing, self._waiting = (
            {sensor: part for sensor, part in parts.items() if sensor in self._inputs}
            for parts in (self._standing, self._waiting)
        )
        self._renewed = [sensor for sensor in self._renewed if sensor in self._inputs]

    def _expect_rest(self, group: list[str], cycle: float, now: float) -> float:
        """When the sample that has begun is overdue."""
        expected = []
        for name in group:
            for last in self._inputs[name].recent[-1:]:
                has_come = name in self._waiting or isnan(last.value)
                if not (has_come and now - last.arrival < cycle / 2):
                    expected.append(last.arrival + cycle)
        earliest = now + SAMPLE_SECONDS * (cycle >= SAMPLE_SECONDS)
        return max([earliest, *expected]) + GRACE_SECONDS + 0.05 * cycle

    def _needs_whole_sample(self, group: list[str]) -> bool:
        return len(group) > 1 and not 0 < self._sampler.cycle(group) < SAMPLE_SECONDS

    def _stop_waiting(self, now: float) -> None:
        """Admit the readings whose partners are fast enough for an old value to stand in."""
        for name, part in list(self._waiting.items()):
            if not self._needs_whole_sample(self._sampler.group(name)):
                self._admit([name], now)
                if part.fresh_until > -inf:  # otherwise its true partners may be in a queue
                    self._sampler.take({name: part})

    def _admit(self, sensors: list[str], now: float) -> None:
        for sensor in sensors:
            self._standing[sensor] = self._waiting.pop(sensor)
            if sensor not in self._renewed:
                self._renewed.append(sensor)
        self._grace_ends = min(self._grace_ends, now + GRACE_SECONDS)
        if not self._waiting:
            self._sample_due = inf

    def _past(self, sample: Sample, now: float, wall: float) -> list[Result]:
        """Each input that is no part of the sample gives the value that stood at its time."""
        for name in sample.keys() & self._waiting.keys():
            if self._waiting[name].time == sample[name].time:
                del self._waiting[name]
        if not self._waiting:
            self._sample_due = inf
        parts, time = dict(sample), max(sample.values()).time
        for name in self._inputs.keys() - sample.keys():
            other = self._inputs[name]
            known = (*other.unmatched, *other.recent)
            stood = [p for p in known if -GRACE_SECONDS < time - p.time <= other.max_silence]
            if not stood:
                return []
            parts[name] = max(stood)
        result = self._result(parts, -inf, now, wall)
        return [result] if isinstance(result, Derived) else []

    def _compute(self, now: float, wall: float) -> list[Result]:
        parts, self._grace_ends, self._renewed = self._standing, inf, []
        if parts.keys() != self._inputs.keys():
            return []
        until = min(part.fresh_until for part in parts.values())
        if until <= now:
            by_date = any(p.timing < Timing.LIVE for p in parts.values())
            times = {name: p.time if by_date else p.arrival for name, p in parts.items()}
            for name, time in times.items():
                if max(times.values()) - time > self._inputs[name].max_silence:
                    detail = f"Its input {name} has no reading of that time."
                    return [Problem("input unknown", detail)]
        return [self._result(parts, until, now, wall)]

    def _result(self, parts: Sample, until: float, now: float, wall: float) -> Result:
        values = {role: parts[sensor].value for role, sensor in self.config.inputs.items()}
        if not isfinite(value := derive(self.config, values)):
            why = "denominator is zero" if self.config.kind == "ratio" else "air is nearly fresh"
            return Problem("undefined", f"It has no value while the {why}.")
        newest, calibrating = max(parts.values()), any(part.calibrating for part in parts.values())
        time = newest.time if newest.dated else None
        return Derived(Reading(now, wall, self.name, value, time, False, calibrating), until)
