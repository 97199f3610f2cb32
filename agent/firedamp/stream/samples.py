"""Which readings of a derived sensor's inputs belong together.

Inputs that are read at about the same rate may be one analyser's gases, reported in turn. A sample
is one reading of each, with no gap in it that is longer than the pause until the next sample.

Readings that all keep their cycle are judged by arrival, whatever their clock does. Any others are
judged by their dates, or by arrival if they have none and came live. Frozen dates match nothing.
What is left over waits for the rest of its sample, which a queue or a buffer may bring.
"""

from collections.abc import Iterable
from itertools import pairwise
from math import inf
from typing import TypeAlias

from firedamp.stream.inputs import SAMPLE_SECONDS, TOLERANCE, Input, InputReading

APART_SECONDS = 5.0
"""Gases that were dated this far apart, and now share a date, have a frozen clock."""

Sample: TypeAlias = dict[Input, InputReading]


class Group:
    """The inputs that share one input's samples, itself included, as far as is known now."""

    def __init__(self, own: Input, inputs: Iterable[Input]) -> None:
        self._own, self.members = own, list(filter(own.keeps_up_with, inputs))
        self.newest = {each: each.recent[-1] for each in self.members if each.recent}
        regular = [each for each in self.members if each.regular]
        self.cycle = min(each.cycle or inf for each in regular or self.members)
        # Until it is regular, the cycle may hide an outage.
        self._longest_pause = inf if regular else SAMPLE_SECONDS
        self.needs_whole = len(self.members) > 1 and self.cycle >= SAMPLE_SECONDS
        """Otherwise its inputs are fast enough for an old value to stand in for a lost one."""

    @property
    def all_unmatched(self) -> bool:
        """Whether each input's newest reading is in no sample."""
        return all(self.newest.get(each) in each.unmatched for each in self.members)

    def completed(self) -> list[Sample]:
        """The samples that the input's newest reading makes whole."""
        if len(self.newest) == len(self.members) and self._newest_are_whole():
            return [self.newest]
        # A clock that fell back may put one sample between two others, so the nearest come first.
        return self._near(SAMPLE_SECONDS) or self._near(self._longest_pause)

    def _near(self, reach: float) -> list[Sample]:
        """If a date has come twice, each input must have it twice, and they are taken in order."""
        new, reach = self.newest[self._own], min(reach, self.cycle / 2)
        near = [
            [part for part in each.unmatched if part.dated and abs(part.time - new.time) < reach]
            for each in self.members
        ]
        if len(set(map(len, near))) > 1:
            return []
        samples = (dict(zip(self.members, parts, strict=True)) for parts in zip(*near, strict=True))
        return [sample for sample in samples if self._fits_by_date(sample)]

    def _newest_are_whole(self) -> bool:
        parts, came_together = self.newest.values(), self._fits(self.newest, "arrival")
        if len(parts) == 1 or (came_together and all(part.punctual for part in parts)):
            return True
        if not (self.all_unmatched and all(part.live for part in parts)):
            return False
        return self._fits_by_date(self.newest) if all(p.dated for p in parts) else came_together

    def _fits_by_date(self, sample: Sample) -> bool:
        closed_up = self._own.dated_apart and 0 in _gaps(sample, "time")
        if closed_up or any(part.frozen for part in sample.values()):
            return False
        # A reading that keeps its cycle is of the present, though its clock may have been set back.
        if self.newest[self._own].punctual and not self._fits(sample, "arrival"):
            return False
        return self._fits(sample, "time")

    def _fits(self, sample: Sample, clock: str) -> bool:
        gaps = _gaps(sample, clock)
        pause = min(self.cycle - sum(gaps), self._longest_pause)
        return all((1 - TOLERANCE) * gap <= pause for gap in gaps)


def take(sample: Sample) -> None:
    """Its readings can be part of no other sample."""
    for each, part in sample.items():
        each.dated_apart = min(_gaps(sample, "time"), default=0) >= APART_SECONDS
        each.unmatched = [other for other in each.unmatched if other != part]


def _gaps(sample: Sample, clock: str) -> list[float]:
    times = sorted(getattr(part, clock) for part in sample.values())
    return [later - earlier for earlier, later in pairwise(times)]
