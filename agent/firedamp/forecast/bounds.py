"""What the target can physically read."""

from math import inf

import numpy as np

from firedamp.config.measures import is_signed, measurable, measure_of
from firedamp.forecast.records import Task
from firedamp.units import Floats

_NEGATIVE_SLOTS = 3
_DRIFT_SHARE = 0.25
"""A range that reaches further below zero than this share of its top is not just for drift."""


class Bounds:
    """The sensor's range. Without one, only its unit, its limits or its past allow a negative.

    >>> zeros = np.zeros((5, 1))
    >>> Bounds(Task(("ch4",), 30, 20, 5), trained_on=None).limits(zeros, unit=0.1)
    (0.0, inf)
    >>> Bounds(Task(("ch4",), 30, 20, 5, unit="%"), trained_on=None).limits(zeros, unit=0.1)
    (0.0, 200.0)
    >>> Bounds(Task(("air",), 30, 20, 5, unit="°C"), trained_on=None).limits(zeros, unit=0.1)
    (-inf, inf)
    """

    def __init__(self, task: Task, trained_on: tuple[float, float] | None) -> None:
        low, self._high = task.bounds or (-inf, inf)
        self._low: float | None = low
        thresholds = [each.at for each in task.thresholds]
        signed = is_signed(task.unit, thresholds)
        lowest, highest = trained_on or (0.0, 0.0)
        if measure_of(task.unit).lowest == 0:
            if not task.bounds:
                self._high = measurable(task.unit, thresholds)[1]
            # A head may drift below zero, but no gas does.
            if not (signed or -inf < low < -_DRIFT_SHARE * self._high):
                self._low = max(low, 0.0)
        elif not (task.bounds or signed or lowest < -0.1 * abs(highest)):
            self._low = None

    def allow(self, lowest: float, highest: float) -> bool:
        """Whether a band is sure to be within the limits, which cost more to work out."""
        return lowest >= (self._low or 0.0) and highest <= self._high

    def limits(self, window: Floats, unit: float) -> tuple[float, float]:
        if self._low is not None:
            return self._low, self._high
        recent = window[:, 0]
        # It takes several, well below zero: one is a fault code, and a little is a head's drift.
        signed = np.count_nonzero(recent < -max(unit, 0.1)) >= min(_NEGATIVE_SLOTS, len(recent))
        return -inf if signed else 0.0, self._high
