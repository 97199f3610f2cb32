"""Drills: simulated rises to a limit, laid over real rows and played through the real engine.

Most histories never reach the legal limit, so they cannot show how early a warning would come.
The backtest saves the engine's state at seeded moments. Each drill restores one of them into an
engine of its own, so it needs no warm-up and cannot affect the backtest or another drill.
For a low limit, a rise is a fall.
"""

from bisect import bisect
from dataclasses import dataclass
from itertools import chain, product
from math import isfinite
from typing import NamedTuple

import numpy as np

from firedamp.alarms.limit import Limit
from firedamp.events import Tick
from firedamp.state import State
from firedamp.stream.derived import GRACE_SECONDS
from firedamp.units import Floats
from firedamp_trainer.backtesting.rises import SHAPES, Rises
from firedamp_trainer.backtesting.timeline import LimitStates
from firedamp_trainer.backtesting.trace import PublishedAlarm, Recorder, TimeSeries, Trace

LENGTHS = (4.0, 2.0, 1.0, 0.7)
"""In horizons. The longest fit in the fewest places, so they are placed first."""
SHORTEST_HORIZON_STEPS = 6
"""A shorter horizon counts as this long, so that every rise has several readings."""
OVERRUN = 1.25
"""The real gas under a rise varies, so the rise may go on for this many times its length."""
ONSETS = 96
FURTHEST_LIMIT = 50
"""In times the largest reading. A share that should be a percentage is 100 times too small."""
SEED = 0
LEAD_IN_HORIZONS = 2


@dataclass(frozen=True)
class Drill:
    shape: str
    rise_seconds: float
    together: bool
    """The inputs that move with the target rose too."""
    onset: float
    crossing: float
    states: LimitStates
    trace: Trace


class Drills(NamedTuple):
    played: list[Drill]
    obstacle: str | None = None
    """Why there are none."""


def onset_times(times: Floats) -> list[float]:
    """Some of these rows' times, in order: one from each of `ONSETS` equal parts."""
    random = np.random.default_rng(SEED)
    parts = np.array_split(times, min(ONSETS, len(times)))
    return sorted({float(random.choice(part)) for part in parts})


class DrillRunner:
    """One limit's drills, for a backtest that `real` has run. `scored` is the target's readings.

    `onsets` holds the engine's state at some times, once it had handled every event up to each.
    """

    def __init__(
        self,
        real: Recorder,
        trace: Trace,
        scored: TimeSeries,
        onsets: dict[float, State],
        limit: Limit,
    ) -> None:
        self._real, self._trace, self._scored, self._onsets = real, trace, scored, onsets
        self._limit, self._task, self._source = limit, real.setup.plan.task, real.channel.sources[0]
        self._usual = float(np.median(scored.values)) if len(scored.values) else np.nan
        self._rises = Rises(real, trace.readings, scored)

    def drill(self) -> Drills:
        """Every shape at every length, once alone and once with the related inputs."""
        if obstacle := self._obstacle():
            return Drills([], obstacle)
        free, played = np.random.default_rng(SEED).permutation(list(self._onsets)).tolist(), []
        for length, together, shape in product(LENGTHS, (False, True), SHAPES):
            steps = round(length * max(self._task.horizon, SHORTEST_HORIZON_STEPS))
            seconds = steps * self._task.step_seconds
            onset = next((each for each in free if self._allows(each, seconds)), None)
            if onset is not None:
                free.remove(onset)
                played += self._play(onset, shape, seconds, together)
        if played:
            return Drills(played)
        if len(free) < len(self._onsets):
            return Drills([], "no simulated rise brought the sensor to the limit")
        return Drills([], "no stretch of the scored rows is long, unbroken and calm enough")

    def repeat(self, drills: Drills) -> Drills:
        """Another model's drills of the same rows, whether or not this one forecasts there."""
        played = []
        for other in drills.played:
            played += self._play(other.onset, other.shape, other.rise_seconds, other.together)
        return Drills(played, drills.obstacle)

    def _obstacle(self) -> str | None:
        at, (lowest, highest) = self._limit.config.at, self._task.bounds or (-np.inf, np.inf)
        if np.isnan(self._usual):
            return "the scored rows hold no valid reading of the target"
        if not lowest <= at <= highest:
            return "the limit is outside the sensor's range"
        if self._limit.reached_by(self._usual):
            return "the readings are past the limit for half of the time or more"
        if 0 < FURTHEST_LIMIT * abs(self._scored.values).max() < abs(at):
            return (
                f"the limit is over {FURTHEST_LIMIT} times every reading, so their units may differ"
            )
        if abs(at - self._usual) < 1.5 * self._rises.resolutions.get(self._real.setup.target, 0):
            return "the usual reading is only one of the sensor's steps from the limit"
        return None

    def _allows(self, onset: float, seconds: float) -> bool:
        """Whether a drill fits here. Only the readings and gaps decide, not the forecasts."""
        task, limit, end = self._task, self._limit, onset + OVERRUN * seconds
        gas = self._scored.between(onset - task.horizon * task.step_seconds, end)
        longest_gap = (task.max_gap + 1) * task.step_seconds
        held = self._source.max_silence * self._source.on_change
        if not len(gas.times) or end > self._scored.times[-1]:
            return False
        for times, gap in (self._trace.origins, longest_gap), (gas.times, max(longest_gap, held)):
            first, last = times.searchsorted([onset, end], "right")
            if not first or np.diff(times[first - 1 : last], append=end).max() > gap:
                return False
        # Implausible values and calibration gas are not in `gas`, but do exceed the limit.
        if any(alarm.state == "exceeded" for _, alarm in self._changes(onset, end)):
            return False
        halfway = (self._usual + limit.config.at) / 2
        return bool(gas.values.min() > halfway if limit.low else gas.values.max() < halfway)

    def _play(self, onset: float, shape: str, seconds: float, together: bool) -> list[Drill]:
        """The drill, if the rise reaches the limit."""
        heights = self._rises.heights(self._limit.config.at, onset + seconds, together)
        if not all(map(isfinite, heights.values())):
            return []
        own = Recorder(self._real.setup, self._real.history)
        own.engine.restore(self._onsets[onset])
        changes, end = own.changes[self._limit.name], onset + OVERRUN * seconds
        rows = self._rises.rows(onset, seconds, end, shape, heights)
        for event in chain([Tick(onset, onset)], own.events(rows, end + GRACE_SECONDS)):
            own.play(event)
            if changes and (alarm := changes[-1].alarm).state == "exceeded":
                if alarm.maintenance:
                    break
                states = self._states(onset, trace := own.trace(), changes)
                return [Drill(shape, seconds, len(heights) > 1, onset, alarm.time, states, trace)]
        return []

    def _states(self, onset: float, trace: Trace, changes: list[PublishedAlarm]) -> LimitStates:
        """The drill's states continue the real run's, in which a warning may already stand."""
        task, number = self._task, self._real.channel.limits.index(self._limit)
        lead_in = onset - LEAD_IN_HORIZONS * task.horizon * task.step_seconds
        earlier = self._trace.chances(number).between(lead_in, onset)
        first = np.array([onset, self._scored.at(onset)])
        return LimitStates.of(
            task,
            self._source.max_silence,
            TimeSeries(*map(np.append, first, trace.readings[self._real.setup.target])),
            TimeSeries(*map(np.append, earlier, trace.chances(number))),
            self._changes(onset, onset) + changes,
        )

    def _changes(self, start: float, end: float) -> list[PublishedAlarm]:
        """Of the real run: the one that stood at `start`, and those that followed until `end`."""
        changes = self._real.changes[self._limit.name]
        first, last = (bisect(changes, t, key=lambda each: each.published) for t in (start, end))
        return changes[first - 1 : last]
