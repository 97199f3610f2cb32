"""One input of a derived sensor: its recent readings, its cycle, and what their arrival shows."""

from itertools import pairwise
from math import inf, isnan
from typing import NamedTuple

from firedamp.clock.pace import DELAY_SECONDS, DRIFT
from firedamp.state import Records, Stateful, stored

SAMPLE_SECONDS = 60.0
"""Inputs that are read less often than this are samples, which an older one cannot complete."""
TOLERANCE = 0.2
"""The share of a cycle by which a reading may be early or late."""
RECENT_READINGS, MAX_UNMATCHED = 8, 256


class InputReading(NamedTuple):
    time: float
    value: float
    """NaN for a fault, which takes a reading's place in its sample."""
    arrival: float
    """On the gateway's stopwatch."""
    dated: bool = True
    live: bool = True
    """It came from no queue, nor as soon after the last one as a buffer's readings do."""
    age_seconds: float = 0.0
    """How old it was when it came."""
    fresh_until: float = -inf
    calibrating: bool = False
    frozen: bool = False
    """An earlier reading of this input had the same date."""
    punctual: bool = False
    """It came live, one cycle after a reading that did."""


class Input(Stateful):
    """Its cycle is the shortest interval that has come twice, so that no outage counts.

    >>> gas = Input(max_silence=3600, on_change=False)
    >>> for time in 0, 1800, 2400, 2410, 3010:
    ...     reading = gas.read(InputReading(time, 0.3, arrival=time))
    >>> gas.cycle, gas.regular
    (600, True)
    """

    STATE = stored(
        cycle="cycle",
        regular="regular",
        intervals="_intervals",
        apart="dated_apart",
        recent=Records("recent", InputReading),
        unmatched=Records("unmatched", InputReading),
        waiting=Records("waiting", InputReading),
        standing=Records("standing", InputReading),
        due="due",
    )

    def __init__(
        self, max_silence: float, on_change: bool, meaning: object = None, beat: float = inf
    ) -> None:
        self.max_silence, self.on_change, self.beat = max_silence, on_change, beat
        self.meaning = meaning
        """If a reload changes this, its earlier values are of another quantity."""
        self.cycle, self.regular = 0.0, False
        """Until it is regular, the cycle is the shortest interval, or zero if there is none."""
        self._intervals: list[float] = []
        self.dated_apart = False
        """In its last sample, each gas had a date of its own."""
        self.recent: list[InputReading] = []
        self.unmatched: list[InputReading] = []
        """Those that are in no sample yet. Both lists are in order of arrival."""
        self.waiting: InputReading | None = None
        """Its newest reading, while that waits for the rest of its sample."""
        self.standing: InputReading | None = None
        """Its reading in the newest whole sample."""
        self.due = inf
        """When the sample of the one is overdue, or the value with the other must be computed."""

    @property
    def renewed(self) -> bool:
        """Whether its standing reading is in no value yet."""
        return not self.waiting and self.due < inf

    @property
    def next_beat(self) -> float:
        """When its standing reading is taken again, so that spans move on while it is steady."""
        if not (self.standing and self.recent):
            return inf
        due = self.standing.arrival + self.beat
        return due if due < self.recent[-1].arrival + self.max_silence else inf

    def read(self, part: InputReading) -> InputReading:
        """Returns the reading with what its arrival shows."""
        if self.recent:
            last = self.recent[-1]
            waited = part.arrival - last.arrival
            frozen = part.dated and any(each.time == part.time for each in self.recent)
            interval = part.time - last.time if part.dated and not frozen else waited
            # Dates that gain on the stopwatch are a batch's if fresh, and else may have leapt.
            fresh = min(last.fresh_until, part.fresh_until) > -inf
            sound = -DELAY_SECONDS <= interval - waited <= (inf if fresh else DELAY_SECONDS)
            if frozen:  # nothing bears it out, so it counts only for want of better
                sound = waited >= SAMPLE_SECONDS and not self.regular
            if sound and interval > 0 and not isnan(last.value + part.value):
                self._learn(interval)
            live = part.live and not (part.dated and waited < (self.cycle or SAMPLE_SECONDS) / 2)
            leeway = min(TOLERANCE * self.cycle, DELAY_SECONDS + DRIFT * self.cycle)
            punctual = live and last.live and abs(waited - self.cycle) < leeway
            part = part._replace(live=live, frozen=frozen, punctual=punctual)
        self.recent = [*self.recent, part][-RECENT_READINGS:]
        if part.dated or not isnan(part.value):  # an undated fault may be a retained one
            self.unmatched = [*self.unmatched, part][-MAX_UNMATCHED:]
        return part

    def keeps_up_with(self, other: "Input") -> bool:
        """Whether the two may be read at about the same rate."""
        if self.on_change or other.on_change:
            return self is other
        if self.regular and other.regular:
            return 1 / 1.5 < self.cycle / other.cycle < 1.5
        return not (self._outruns(other) or other._outruns(self))

    def _learn(self, interval: float) -> None:
        self._intervals = known = [*self._intervals, interval][-RECENT_READINGS:]
        twice = [b for a, b in pairwise(sorted(known)) if b - a < TOLERANCE * a]
        self.cycle, self.regular = min(twice or known), bool(twice)

    def _outruns(self, other: "Input") -> bool:
        """An outage lengthens an interval, so until a cycle is known only the counts can tell."""
        since = min((part.arrival for part in other.recent[-2:]), default=inf)
        # Nothing shows whether a fault came from a queue, so none counts.
        return sum(p.live and p.arrival > since for p in self.recent if not isnan(p.value)) > 3
