"""The probability from which a limit warns, set so that its false warnings stay within a budget.

It keeps the highest probability of each of the last 336 hours. Those that stand above their
neighbours are the false warnings that a lower threshold would have raised. Over as long again, the
nth highest of them is passed about n times, so the budget says which one to take.
"""

from collections import deque
from math import inf
from typing import Any

import numpy as np

from firedamp.config.sensors import WARN_PROBABILITY
from firedamp.state import State, Stateful, stored
from firedamp.units import Floats

FLOOR, CEILING = 0.1, 0.5
"""A crossing that is more likely than not always warns."""
PERIODS, PERIOD_SECONDS, PERIOD_HORIZONS = 336, 3600, 2
RECENT_PERIODS, RECENT_SPENT = 72, 1.5
"""The last three days may overspend by only so much, however quiet the days before were."""
GONE = 0.2
"""Under this share of the threshold a rise has not paused but ended, and so does its warning."""
WEEK_SECONDS = 7 * 86400
SPENT = 0.6
"""A budget is the most that is wanted, and counts scatter, so it aims at this share."""
LEAST_HORIZONS_APART = 50
"""A warning lasts about a horizon, so no budget buys more of them than one in this many."""


def has_ended(probability: Any, threshold: float, calm_slots: Any, horizon: int) -> Any:
    """A pause in a rise, of half a horizon, does not break its warning. It takes arrays too."""
    return (2 * calm_slots > horizon) | (probability < GONE * threshold)


class Budget(Stateful):
    """Time is counted in forecasts, so that neither an outage nor a clock ages the record.

    >>> budget = Budget(step_seconds=3600, horizon=1)
    >>> budget.allow(false_a_week=2, lowers=True)
    >>> for hour in range(2 * 168):
    ...     budget.add(0.3 if hour % 8 == 0 else 0.0)
    >>> budget.threshold
    0.3
    """

    STATE = stored(
        peaks="_peaks",
        peak="_peak",
        slots="_slots",
        raised="raised_seconds",
        calm="_calm_slots",
        reached_at="_reached_at",
    )

    def __init__(self, step_seconds: float, horizon: int) -> None:
        self.threshold = WARN_PROBABILITY
        self.raised_seconds = 0.0
        """For how long the threshold has stood above the one that it started with."""
        self._horizon, self._calm_slots = horizon, inf  # forecasts in a row under the threshold
        self.ended = True
        """Whether the newest forecast ends a warning."""
        self._period = max(round(PERIOD_SECONDS / step_seconds), PERIOD_HORIZONS * horizon)
        self._seconds = self._period * step_seconds
        self._bearable = self._period / horizon / LEAST_HORIZONS_APART
        self._allowed, self._floor = 0.0, FLOOR
        self._peaks: deque[float] = deque(maxlen=PERIODS)
        self._peak, self._slots, self._reached_at = 0.0, 0, -inf

    def allow(self, false_a_week: float, lowers: bool) -> None:
        """Unless it `lowers`, the threshold only rises to keep within the budget."""
        self._allowed = false_a_week * self._seconds / WEEK_SECONDS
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

    def judge(self, probability: float, fixed: float | None, reached_at: float) -> float:
        """Take the newest forecast and the limit's last crossing. Gives the threshold in force."""
        if reached_at != self._reached_at:
            self._reached_at = reached_at
            self.excuse()
        threshold = fixed or self.threshold
        self._calm_slots = 0 if probability >= threshold else self._calm_slots + 1
        self.ended = has_ended(probability, threshold, self._calm_slots, self._horizon)
        return threshold

    def excuse(self) -> None:
        """No warning is false near a crossing of the limit, or a test or a fault of the head."""
        self._peak = inf

    def restore(self, state: State) -> None:
        super().restore(state)
        self._set()

    def _set(self) -> None:
        padded = np.array([0, *self._peaks, inf])  # the newest may yet lead to a crossing
        before, own, after = padded[:-2], padded[1:-1], padded[2:]
        judged = before + own + after < inf
        peaks = np.where(judged & (own > before) & (own >= after), own, 0)
        peaks, periods = peaks.clip(self._floor, CEILING), judged.sum()
        lately = RECENT_SPENT * max(self._allowed * RECENT_PERIODS, 1)
        threshold = max(
            _nth_highest(peaks, SPENT * self._allowed * periods),
            _nth_highest(peaks[-RECENT_PERIODS:], lately),
            min(_nth_highest(peaks, self._bearable * periods), WARN_PROBABILITY),
        )
        self.threshold = round(threshold, 4)


def _nth_highest(peaks: Floats, n: float) -> float:
    """While a record is too short to hold one false warning, `n` is under 1.

    The threshold then lies between where it started and the highest peak.
    """
    logs = np.log(np.append(WARN_PROBABILITY, np.sort(peaks)[::-1]))
    return float(np.exp(np.interp(n, range(len(logs)), logs)))
