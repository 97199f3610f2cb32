"""Which readings of a derived sensor's inputs belong together.

Inputs that are read at about the same rate may be one analyser's gases, reported in turn. A sample
is one reading of each, and ends at the longest pause in the cycle. The first row that applies says
by which times that is judged:

    every input's newest reading came one cycle after its last    by arrival, whatever the dates
    the inputs have equally many unmatched readings of one date   by date, and then in order
    every input's newest reading is unmatched, and came live      by arrival
    the same, but with a date that has shifted                    by both
    every input's newest reading is unmatched, and is replayed    by date

Readings that fit no row wait for the rest of their sample, which a queue or a buffer may bring.
"""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from math import inf
from typing import TypeAlias

from firedamp.state import State, Stateful, stored
from firedamp.stream.inputs import SAMPLE_SECONDS, TOLERANCE, Input, InputReading, Timing

TOGETHER_SECONDS, APART_SECONDS = 1.0, 5.0
"""Gases that were this far apart, and now are that close, have a frozen date or come in a burst."""

Sample: TypeAlias = dict[str, InputReading]


class Sampler(Stateful):
    STATE = stored(gaps="_gaps")

    def __init__(self, inputs: Mapping[str, Input]) -> None:
        self.inputs = inputs
        self._gaps: dict[str, float] = {}  # the shortest in the last sample, by time and by arrival

    def group(self, sensor: str) -> list[str]:
        """The inputs that share this one's samples, itself included."""
        own = self.inputs[sensor]
        return [
            name
            for name, other in self.inputs.items()
            if other is own or (not (own.on_change or other.on_change) and own.keeps_up_with(other))
        ]

    def cycle(self, group: list[str]) -> float:
        """Zero while it is unknown."""
        known = [each for name in group if (each := self.inputs[name]).cycle]
        cycles = [each.cycle for each in known if each.regular] or [each.cycle for each in known]
        return min(cycles, default=0.0)

    def completed_by(self, sensor: str, group: list[str]) -> list[Sample]:
        """The samples that this input's newest reading makes whole."""
        inputs = {name: self.inputs[name] for name in group}
        if not all(each.recent for each in inputs.values()):
            return []
        newest = {name: each.recent[-1] for name, each in inputs.items()}
        timing = min(part.timing for part in newest.values())
        if len(group) == 1:
            samples = [newest]
        elif timing == Timing.PUNCTUAL:
            samples = [newest] if self._spans_one_sample(newest, "arrival") else []
        elif not (samples := self._by_date(newest[sensor], group)):
            samples = [newest] if self._are_whole(newest, timing) else []
        if samples and len(group) > 1:
            for clock in ("time", "arrival") if timing >= Timing.LIVE else ("time",):
                self._gaps[clock] = min(_gaps(samples[-1].values(), clock))
        return samples

    def take(self, sample: Sample) -> None:
        for name, part in sample.items():
            if part in (unmatched := self.inputs[name].unmatched):
                unmatched.remove(part)

    def dump(self) -> State:
        return super().dump() | {"inputs": {n: each.dump() for n, each in self.inputs.items()}}

    def restore(self, state: State) -> None:
        super().restore(state)
        for name in self.inputs.keys() & state["inputs"].keys():
            self.inputs[name].restore(state["inputs"][name])

    def _by_date(self, new: InputReading, group: list[str]) -> list[Sample]:
        """A clock that fell back gives one date twice, so a lone reading of it could be either."""
        if any(not p.dated and p.time == new.time for n in group for p in self.inputs[n].recent):
            return []  # it is undated, or some input has shown its date to be frozen
        reach = self.cycle(group) / 2 or inf
        if not self._is_regular(group):
            reach = min(reach, SAMPLE_SECONDS)
        near = [
            [p for p in self.inputs[name].unmatched if p.dated and abs(p.time - new.time) < reach]
            for name in group
        ]
        if len(set(map(len, near))) > 1:
            return []
        samples = [dict(zip(group, parts, strict=True)) for parts in zip(*near, strict=True)]
        return [
            sample
            for sample in samples
            if self._spans_one_sample(sample, "time") and not self._is_frozen_buffer(sample)
        ]

    def _are_whole(self, newest: Sample, timing: Timing) -> bool:
        if any(part not in self.inputs[name].unmatched[-1:] for name, part in newest.items()):
            return False
        if timing >= Timing.SHIFTED and not self._have_closed_up(newest, "arrival"):
            clocks = ["arrival"] if timing >= Timing.LIVE else ["arrival", "time"]
            if all(self._spans_one_sample(newest, clock) for clock in clocks):
                return True
        fresh = all(p.timing and p.dated and p.fresh_until > -inf for p in newest.values())
        return (
            fresh and self._spans_one_sample(newest, "time") and not self._is_frozen_buffer(newest)
        )

    def _is_frozen_buffer(self, parts: Sample) -> bool:
        """An input knows a frozen date only from its second reading, but a sample shows it."""
        sent_now = all(part.timing for part in parts.values())
        return sent_now and all(self._have_closed_up(parts, clock) for clock in ("time", "arrival"))

    def _have_closed_up(self, parts: Sample, clock: str) -> bool:
        were_apart = self._gaps.get(clock, 0.0) >= APART_SECONDS
        return were_apart and min(_gaps(parts.values(), clock)) < TOGETHER_SECONDS

    def _spans_one_sample(self, parts: Sample, clock: str) -> bool:
        gaps, group = _gaps(parts.values(), clock), list(parts)
        pause = cycle - sum(gaps) if (cycle := self.cycle(group)) else inf
        if not self._is_regular(group):  # the cycle may hide an outage
            pause = min(pause, SAMPLE_SECONDS)
        return pause >= (1 - TOLERANCE) * max(gaps)

    def _is_regular(self, group: list[str]) -> bool:
        return any(self.inputs[name].regular for name in group)


def _gaps(parts: Iterable[InputReading], clock: str) -> list[float]:
    times = sorted(getattr(part, clock) for part in parts)
    return [later - earlier for earlier, later in pairwise(times)]
