"""Forecasts that are kept until their true values are known, in order to learn from them.

They are handed over in batches, since learning from sixteen costs little more than from one.
"""

from collections import deque
from math import ceil, isfinite, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firedamp.forecast.base import BasePrediction
from firedamp.state import Records, Stateful, stored
from firedamp.stream.grid import Settled
from firedamp.units import Floats, Mask

MOST_BATCH, BATCH_SECONDS = 16, 3600


class Correction(NamedTuple):
    """What was done to a base prediction, in that prediction's scaled units."""

    shift: Floats
    """Added to each step's mean."""
    stretch: float
    """On all the widths."""
    factors: Floats
    """On each step's widths."""


class PackedForecast(NamedTuple):
    """Two arrays take far less memory and disk than ten. Only `PendingForecasts` reads them."""

    scalars: Floats
    vectors: NDArray[np.float32]


class DueForecasts(NamedTuple):
    """Each array has a row for each origin. See `BasePrediction` and `Correction`."""

    truths: Floats
    """NaN where nothing was measured, but never in a whole row."""
    base: Floats
    unit: Floats
    last: Floats
    """The target's value at the origin, which is what persistence forecasts."""
    stretch: Floats
    published: Mask
    mean: Floats
    below: Floats
    above: Floats
    factors: Floats
    shift: Floats
    features: Floats


class PendingForecasts(Stateful):
    """Neighbouring origins tell nearly the same, so it keeps at most `origins_a_horizon` of them.

    >>> pending = PendingForecasts(horizon=2, step_seconds=3600, origins_a_horizon=2)
    >>> prediction = BasePrediction(0.3, 0.1, mean=np.array([0.5, 1]), widths=np.ones((2, 2)))
    >>> pending.add(7, prediction, Correction(np.zeros(2), 1, np.ones(2)), last=0.3, published=True)
    >>> for slot, value in (7, 0.3), (8, 0.4), (9, 0.5):
    ...     due = pending.settle(Settled(slot, [value], [False]))
    >>> due.mean, due.truths
    (array([[0.5, 1. ]]), array([[0.4, 0.5]]))
    """

    STATE = stored(_waiting=Records("_waiting", PackedForecast), _truths="_truths", _slot="_slot")

    def __init__(self, horizon: int, step_seconds: float, origins_a_horizon: int) -> None:
        self._horizon, self._stride = horizon, ceil(horizon / origins_a_horizon)
        self.overlap = horizon / self._stride
        """How many of its origins fall within one horizon, and so count as one observation."""
        self._period = max(1, min(MOST_BATCH * self._stride, int(BATCH_SECONDS / step_seconds)))
        self._waiting: dict[int, PackedForecast] = {}
        self._truths: deque[float] = deque(maxlen=horizon + self._period)
        self._slot: int | None = None

    def wants(self, slot: int) -> bool:
        return not self._waiting or slot - next(reversed(self._waiting)) >= self._stride

    def add(
        self, slot: int, made: BasePrediction, correction: Correction, last: float, published: bool
    ) -> None:
        scalars = np.array((made.base, made.unit, last, correction.stretch, published))
        vectors = np.concatenate(
            (made.mean, made.widths.ravel(), correction.factors, correction.shift, made.features),
            dtype=np.float32,
        )
        if not isfinite(vectors.sum()):
            raise ArithmeticError("the model's output is not finite")
        self._waiting[slot] = PackedForecast(scalars, vectors)

    def settle(self, settled: Settled) -> DueForecasts | None:
        slot, batch = settled.slot, None
        if self._slot is not None and slot != self._slot + 1:  # the grid skipped an outage
            batch = self._hand_over(self._slot, slot - 1)
            self._truths.clear()
        self._slot = slot
        if settled.imputed[0]:
            self._waiting.pop(slot, None)  # it started from a value that proved an outlier
        self._truths.append(settled.truth)
        if batch is None and slot % self._period == 0:
            batch = self._hand_over(slot, slot - self._horizon)
        return batch

    def clear(self) -> None:
        self._waiting.clear()
        self._truths.clear()
        self._slot = None

    def _hand_over(self, newest: int, until: int) -> DueForecasts | None:
        due = {each: self._waiting.pop(each) for each in list(self._waiting) if each <= until}
        if not due:
            return None
        # Whatever lies beyond the known truths falls on the NaN at either end.
        known = np.array([nan, *self._truths, nan])
        starts = np.array(list(due)) - newest + len(self._truths)
        truths = known.take(starts[:, None] + np.arange(1, self._horizon + 1), mode="clip")
        useful = ~np.isnan(truths).all(1)
        if not useful.any():
            return None
        scalars, vectors = map(np.array, zip(*due.values(), strict=True))
        base, unit, last, stretch, published = scalars[useful].T[:, :, None]
        vectors, steps = vectors[useful].astype(float), self._horizon
        by_step = (vectors[:, n * steps : (n + 1) * steps] for n in range(5))
        features = vectors[:, 5 * steps :]
        return DueForecasts._make(
            (truths[useful], base, unit, last, stretch, published[:, 0] > 0, *by_step, features)
        )
