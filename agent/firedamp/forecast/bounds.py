"""What the target can physically read."""

from math import inf

import numpy as np

from firedamp.config.measures import Measure, measure_of
from firedamp.forecast.records import Task
from firedamp.units import Floats

_NEGATIVE_SLOTS = 3


class Bounds:
    """The sensor's range. Without one, only its unit, its limits or its past allow a negative.

    >>> zeros = np.zeros((5, 1))
    >>> Bounds(Task(("ch4",), 30, 20, 5), trained_on=None).limits(zeros, unit=0.1)
    (0.0, inf)
    >>> Bounds(Task(("ch4",), 30, 20, 5, unit="%"), trained_on=None).limits(zeros, unit=0.1)
    (0.0, 100.0)
    >>> Bounds(Task(("air",), 30, 20, 5, unit="°C"), trained_on=None).limits(zeros, unit=0.1)
    (-inf, inf)
    """

    def __init__(self, task: Task, trained_on: tuple[float, float] | None) -> None:
        low, self._high = task.bounds or (-inf, inf)
        measure = measure_of(task.unit)
        # A limit past the top, as on a motor's load in %, shows that it is no share of a whole.
        if measure.lowest == 0 and all(each.at < measure.highest for each in task.thresholds):
            self._high = min(self._high, measure.highest)
        lowest, highest = trained_on or (0.0, 0.0)
        signed = lowest < -0.1 * abs(highest) or any(each.at <= 0 for each in task.thresholds)
        self._low: float | None = low
        if measure.lowest == 0:  # a head may drift below zero, but no gas does
            self._low = max(low, 0.0) if self._high > 0 else low
        elif not (task.bounds or measure is Measure.DEGREES or signed):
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
