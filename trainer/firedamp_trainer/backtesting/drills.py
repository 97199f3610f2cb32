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
from firedamp_trainer.backtesting.driver import Driver, PublishedAlarm, TimeSeries, Trace
from firedamp_trainer.backtesting.rises import SHAPES, Rises
from firedamp_trainer.backtesting.setups import BacktestSetup
from firedamp_trainer.backtesting.timeline import LimitStates
from firedamp_trainer.history import History

LENGTHS = (4.0, 2.0, 1.0, 0.7)
"""In horizons. The longest fit in the fewest places, so they are placed first."""
SHORTEST_HORIZON_STEPS = 6
"""A shorter horizon counts as this long, so that every rise has several readings."""
OVERRUN = 1.25
"""The real gas under a rise varies, so the rise may go on for this many times its length."""
ONSETS = 96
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
    """Plans and runs the drills of a backtest that `real` has run, scored from `start`.

    `onsets` holds the engine's state at some times, once it had handled every event up to each.
    """

    def __init__(
        self,
        setup: BacktestSetup,
        history: History,
        real: Driver,
        trace: Trace,
        start: float,
        onsets: dict[float, State],
    ) -> None:
        self._setup, self._trace, self._channel, self._onsets = setup, trace, real.channel, onsets
        self._task, self._source = real.channel.plan.task, real.channel.sources[0]
        self._target = str(self._source.sensor)
        self._scored = trace.readings[self._target].between(start, np.inf)
        self._usual = float(np.median(self._scored.values)) if len(self._scored.values) else np.nan
        self._rises = Rises(setup, history, real, trace, self._scored)

    def drill(self, limit: Limit) -> Drills:
        """Every shape at every length, once alone and once with the related inputs."""
        if obstacle := self._obstacle(limit):
            return Drills([], obstacle)
        free, played = np.random.default_rng(SEED).permutation(list(self._onsets)).tolist(), []
        for length, together, shape in product(LENGTHS, (False, True), SHAPES):
            steps = round(length * max(self._task.horizon, SHORTEST_HORIZON_STEPS))
            seconds = steps * self._task.step_seconds
            onset = next((each for each in free if self._allows(limit, each, seconds)), None)
            if onset is not None:
                free.remove(onset)
                if drill := self._play(limit, onset, shape, seconds, together):
                    played.append(drill)
        if played:
            return Drills(played)
        if len(free) < len(self._onsets):
            return Drills([], "no simulated rise brought the sensor to the limit")
        return Drills([], "no stretch of the scored rows is long, unbroken and calm enough")

    def repeat(self, limit: Limit, drills: Drills) -> Drills:
        """Another model's drills, at the same moments and whether or not this one forecasts."""
        played = []
        for other in drills.played:
            onset = min(self._onsets, key=lambda each: abs(each - other.onset))
            played.append(self._play(limit, onset, other.shape, other.rise_seconds, other.together))
        return Drills([drill for drill in played if drill], drills.obstacle)

    def _obstacle(self, limit: Limit) -> str | None:
        lowest, highest = self._task.bounds or (-np.inf, np.inf)
        if not len(self._scored.values):
            return "the scored rows hold no valid reading of the target"
        if not lowest <= limit.config.at <= highest:
            return "the limit is outside the sensor's range"
        if limit.reached_by(self._usual):
            return "the readings are past the limit for half of the time or more"
        if abs(limit.config.at - self._usual) < 1.5 * self._rises.resolutions.get(
            self._target, 0.0
        ):
            return "the usual reading is only one of the sensor's steps from the limit"
        return None

    def _allows(self, limit: Limit, onset: float, seconds: float) -> bool:
        """Whether a drill fits here. Only the readings and gaps decide, not the forecasts."""
        task, origins = self._task, self._trace.origins
        end = onset + OVERRUN * seconds
        gas = self._scored.between(onset - task.horizon * task.step_seconds, end)
        longest_gap = (task.max_gap + 1) * task.step_seconds
        held = self._source.max_silence * self._source.on_change
        if not len(gas.times) or end > self._scored.times[-1]:
            return False
        for times, gap in (origins, longest_gap), (gas.times, max(longest_gap, held)):
            first, last = np.searchsorted(times, [onset, end], "right")
            if not first or np.diff(times[first - 1 : last], append=end).max() > gap:
                return False
        # Implausible values and calibration gas are not in `gas`, but do exceed the limit.
        if any(c.alarm.state == "exceeded" for c in self._changes(limit, onset, end)):
            return False
        halfway = (self._usual + limit.config.at) / 2
        return bool(gas.values.min() > halfway if limit.low else gas.values.max() < halfway)

    def _play(
        self, limit: Limit, onset: float, shape: str, seconds: float, together: bool
    ) -> Drill | None:
        heights = self._rises.heights(limit.config.at, onset + seconds, together)
        if not all(map(isfinite, heights.values())):
            return None
        driver = Driver(self._setup)
        driver.engine.restore(self._onsets[onset])
        changes = driver.changes[limit.name]
        end = onset + OVERRUN * seconds
        events = self._rises.events(onset, seconds, end, shape, heights)
        last = end + GRACE_SECONDS
        for event in chain([Tick(onset, onset)], events, [Tick(last, last)]):
            driver.play(event)
            if changes and (alarm := changes[-1].alarm).state == "exceeded":
                if alarm.maintenance:
                    return None
                trace = driver.trace()
                states = self._states(limit, onset, trace)
                return Drill(shape, seconds, len(heights) > 1, onset, alarm.time, states, trace)
        return None

    def _states(self, limit: Limit, onset: float, trace: Trace) -> LimitStates:
        """The drill's states continue the real run's, in which a warning may already stand."""
        real, task, column = self._trace, self._task, self._channel.limits.index(limit)
        lead_in = onset - LEAD_IN_HORIZONS * task.horizon * task.step_seconds
        forecasts = TimeSeries(real.published, real.probabilities[:, column]).between(
            lead_in, onset
        )
        own = trace.readings[self._target]
        return LimitStates.of(
            task,
            self._source.max_silence,
            TimeSeries(np.append(onset, own.times), np.append(self._scored.at(onset), own.values)),
            TimeSeries(
                np.append(forecasts.times, trace.published),
                np.append(forecasts.values, trace.probabilities[:, column]),
            ),
            self._changes(limit, onset, onset) + trace.changes[limit.name],
        )

    def _changes(self, limit: Limit, start: float, end: float) -> list[PublishedAlarm]:
        """Of the real run: the one that stood at `start`, and those that followed until `end`."""
        changes = self._trace.changes[limit.name]
        first, last = (bisect(changes, t, key=lambda each: each.published) for t in (start, end))
        return changes[first - 1 : last]
