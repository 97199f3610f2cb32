"""The probability from which a limit warns, set so that its false warnings stay within a budget.

It keeps the highest probability of each of the last 336 hours. Those that stand above their
neighbours are the false warnings that a lower threshold would have raised. Over as long again, the
nth highest of them is passed about n times, so the budget says which one to take.
"""

from collections import deque
from math import inf

import numpy as np

from firedamp.config.sensors import WARN_PROBABILITY
from firedamp.state import State, Stateful, stored

FLOOR, CEILING = 0.02, 0.5
"""A crossing that is more likely than not always warns."""
PERIODS, PERIOD_SECONDS, PERIOD_HORIZONS = 336, 3600, 2
WEEK_SECONDS = 7 * 86400
SPENT = 0.75
"""A budget is the most that is wanted, and counts scatter, so it aims at this share."""
LEAST_HORIZONS_APART = 50
"""A warning lasts about a horizon, so no budget buys more of them than one in this many."""


class Budget(Stateful):
    """Time is counted in forecasts, so that neither an outage nor a clock ages the record.

    >>> budget = Budget(step_seconds=3600, horizon=1)
    >>> budget.allow(false_a_week=2, lowers=True)
    >>> for hour in range(2 * 168):
    ...     budget.add(0.3 if hour % 8 == 0 else 0.0)
    >>> budget.threshold
    0.3
    """

    STATE = stored(peaks="_peaks", peak="_peak", slots="_slots", raised="raised_seconds")

    def __init__(self, step_seconds: float, horizon: int) -> None:
        self.threshold = WARN_PROBABILITY
        self.raised_seconds = 0.0
        """For how long the threshold has stood above the one that it started with."""
        self._period = max(round(PERIOD_SECONDS / step_seconds), PERIOD_HORIZONS * horizon)
        self._seconds = self._period * step_seconds
        self._bearable = self._period / horizon / LEAST_HORIZONS_APART
        self._allowed, self._floor = 0.0, FLOOR
        self._peaks: deque[float] = deque(maxlen=PERIODS)
        self._peak, self._slots = 0.0, 0

    def allow(self, false_a_week: float, lowers: bool) -> None:
        """Unless it `lowers`, the threshold only rises to keep within the budget."""
        self._allowed = SPENT * false_a_week * self._seconds / WEEK_SECONDS
        self._floor = FLOOR if lowers else WARN_PROBABILITY
        self._set()

    def add(self, probability: float) -> None:
        self._peak, self._slots = max(self._peak, probability), self._slots + 1
        if self._slots >= self._period:
            self._peaks.append(self._peak)
            self._peak, self._slots = 0.0, 0
            self._set()
            raised = self.threshold > WARN_PROBABILITY
            self.raised_seconds = (self.raised_seconds + self._seconds) * raised

    def excuse(self) -> None:
        """The gas is past a limit, or the head is tested or faulty: no warning near it is false."""
        self._peak = inf

    def restore(self, state: State) -> None:
        super().restore(state)
        self._set()

    def _set(self) -> None:
        padded = np.array([0, *self._peaks, inf])  # the newest may yet lead to a crossing
        before, own, after = padded[:-2], padded[1:-1], padded[2:]
        judged = before + own + after < inf
        peaks = sorted(own[judged & (own > before) & (own >= after)], reverse=True)
        logs = np.log(np.clip([*peaks, 0, 0, 0], self._floor, CEILING))
        # While the record is too short to hold one false warning, it comes over from where it
        # started, or from what has already come three times.
        logs = np.append(max(np.log(WARN_PROBABILITY), logs[2]), logs)
        ranks = np.multiply((self._allowed, self._bearable), judged.sum())
        wanted, lowest = np.exp(np.interp(ranks, range(len(logs)), logs)).tolist()
        self.threshold = round(max(wanted, min(lowest, WARN_PROBABILITY)), 4)
