"""One input of a derived sensor: its recent readings, its cycle, and what their arrival shows."""

from enum import IntEnum
from math import inf, isnan, nan
from typing import NamedTuple

from firedamp.clock.pace import Period
from firedamp.events import Reading
from firedamp.state import Records, State, Stateful, stored

SAMPLE_SECONDS = 60.0
"""Inputs that are read less often than this are samples, which an older one cannot complete."""
TOLERANCE = 0.2
"""The share of a cycle by which a reading may be early or late."""
RECENT_READINGS, MAX_UNMATCHED = 8, 256


class Timing(IntEnum):
    """How far a reading's arrival shows when it was taken."""

    STORED = 0
    """The broker had kept it, or a reboot has come since."""
    BURST = 1
    """It came too soon after the reading before it, as a buffer does."""
    SHIFTED = 2
    """Its date is not known to have moved by the time that has passed."""
    LIVE = 3
    PUNCTUAL = 4
    """It came one cycle after the reading before it. If its date has shifted, a clock was set."""


class InputReading(NamedTuple):
    time: float
    value: float
    """NaN for a fault."""
    dated: bool
    """It has a date of its own, which is not frozen."""
    calibrating: bool
    fresh_until: float = -inf
    arrival: float = -inf
    """On the gateway's monotonic clock."""
    timing: Timing = Timing.STORED


class Input(Stateful):
    STATE = stored(
        period="period",
        recent=Records("recent", InputReading),
        unmatched=Records("unmatched", InputReading),
    )

    def __init__(self, max_silence: float, on_change: bool) -> None:
        self.max_silence, self.on_change = max_silence, on_change
        self.period = Period(burst_seconds=0.0)
        self.cycle, self.regular = 0.0, False
        """The period's `typical` and `regular`, which are asked for many times a reading."""
        self.recent: list[InputReading] = []
        self.unmatched: list[InputReading] = []
        """Those that are in no sample yet. Both lists are in order of arrival."""

    def read(self, reading: Reading, calibrating: bool, fresh_until: float) -> InputReading:
        dated = reading.time is not None and all(each.time != reading.time for each in self.recent)
        time = reading.wall if reading.time is None else reading.time
        part = InputReading(time, reading.value, dated, calibrating, fresh_until, reading.now)
        last = next((each for each in reversed(self.recent) if not isnan(each.value)), None)
        # Either is NaN where it is not known, and so fails every comparison.
        waited = part.arrival - last.arrival if last and last.timing and not reading.stored else nan
        advanced = time - last.time if last and last.dated and dated else nan
        shifted = abs(waited - advanced) > TOLERANCE * min(waited, SAMPLE_SECONDS)
        on_cycle = waited > 0 and self.is_one_cycle(part.arrival - self.recent[-1].arrival)

        # An interval counts towards the cycle where it can be trusted, or nothing better is known.
        if last and last is self.recent[-1] and not advanced < 0:
            paced = waited > 0 and (reading.time is None or (advanced > 0 and not shifted))
            fresh = min(last.fresh_until, fresh_until) > -inf
            queued = reading.stored and not (last.timing or self.regular)
            if paced or fresh or queued or not self.cycle:
                # A buffer shortens one and a clock that falls back the other, so the longer counts.
                self.period.start(0.0)
                self.period.add(max(0.0, waited, advanced))
                self.cycle, self.regular = self.period.typical, self.period.regular

        too_soon = waited < (1 - TOLERANCE) * min(self.cycle, SAMPLE_SECONDS)
        if reading.stored:
            timing = Timing.STORED
        elif on_cycle and last and (not shifted or last.timing >= Timing.LIVE):
            timing = Timing.PUNCTUAL
        elif too_soon and reading.time is not None:
            timing = Timing.BURST
        else:
            timing = Timing.SHIFTED if shifted or (dated and isnan(waited)) else Timing.LIVE
        self.keep(part := part._replace(timing=timing))
        return part

    def keep(self, part: InputReading) -> None:
        self.recent.append(part)
        if not isnan(part.value):
            self.unmatched.append(part)
        del self.recent[:-RECENT_READINGS], self.unmatched[:-MAX_UNMATCHED]

    def keep_fault(self, now: float) -> None:
        self.keep(InputReading(-inf, nan, dated=False, calibrating=False, arrival=now))

    def is_one_cycle(self, seconds: float) -> bool:
        return abs(seconds - self.cycle) < TOLERANCE * self.cycle

    def keeps_up_with(self, other: "Input") -> bool:
        """Whether the two may be read at about the same rate."""
        if self.regular and other.regular:
            alike = 1 / 1.5 < self.cycle / other.cycle < 1.5
        else:
            alike = not (self._outruns(other) or other._outruns(self))
        return alike or self.period.shares_interval(other.period)

    def forget_arrivals(self) -> None:
        for parts in self.recent, self.unmatched:
            parts[:] = [part._replace(timing=Timing.STORED) for part in parts]

    def restore(self, state: State) -> None:
        super().restore(state)
        self.cycle, self.regular = self.period.typical, self.period.regular

    def _outruns(self, other: "Input") -> bool:
        """An outage lengthens an interval, so until a cycle is known only the counts can tell."""
        since = other.recent[-2:][0].arrival if other.recent else -inf
        live = [part for part in self.recent if part.timing]
        return sum(part.arrival > since for part in live) > 3
