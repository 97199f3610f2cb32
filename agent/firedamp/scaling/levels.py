"""The papers' scaling: each column's training range onto [0, 1] or [-1, 1], some through a log."""

from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from firedamp.units import Floats


class Levels:
    """Fixed once fitted, so that no later reading can spoil it. The last axis is the columns.

    Nothing is clipped: a value outside the training range lands outside the span.

    >>> levels = Levels.fit([[2, 0], [4, 9], [6, 99]], ["o2", "metres"], (-1, 1), log=["metres"])
    >>> levels.scale([[2, 0], [5, 99], [8, 9999]]).round(9).tolist()
    [[-1.0, -1.0], [0.5, 1.0], [2.0, 3.0]]
    >>> levels.select(["metres"]).unscale([0.0]).round(9).tolist()
    [9.0]
    """

    def __init__(
        self,
        columns: Sequence[str],
        low: ArrayLike,
        high: ArrayLike,
        knees: ArrayLike,
        span: Sequence[float],
    ) -> None:
        """A column with a knee above zero goes through log(1 + x / knee), mirrored below zero."""
        self.columns, self.span = tuple(columns), (float(span[0]), float(span[1]))
        self.low, self.high, self.knees = (np.array(a, dtype=float) for a in (low, high, knees))
        self._logged = np.flatnonzero(self.knees > 0)
        start, end = self._bend(self.low), self._bend(self.high)
        # A constant column has no width to go by, so its own size stands in for one.
        width = np.where(end > start, end - start, np.where(start == 0, 1.0, np.abs(start)))
        self._start, self._gain = start, (self.span[1] - self.span[0]) / width

    @classmethod
    def fit(
        cls,
        rows: ArrayLike,
        columns: Sequence[str],
        span: Sequence[float] = (0.0, 1.0),
        log: Collection[str] = (),
    ) -> Self:
        """Learn each column's range from training rows. NaN is passed over."""
        found = []
        for name, column in zip(columns, np.asarray(rows, dtype=float).T, strict=True):
            values = column[np.isfinite(column)]
            values = values if len(values) else np.zeros(1)
            found.append((values.min(), values.max(), _knee(values) if name in log else 0.0))
        low, high, knees = np.array(found).T
        return cls(columns, low, high, knees, span)

    def scale(self, values: ArrayLike) -> Floats:
        return (self._bend(values) - self._start) * self._gain + self.span[0]

    def unscale(self, scaled: ArrayLike) -> Floats:
        values: Floats = (np.asarray(scaled, dtype=float) - self.span[0]) / self._gain + self._start
        if len(logged := self._logged):
            bent = values[..., logged]
            with np.errstate(over="ignore"):  # infinity is for the caller to refuse
                values[..., logged] = np.sign(bent) * np.expm1(np.abs(bent)) * self.knees[logged]
        return values

    def select(self, columns: Sequence[str]) -> Self:
        """The same scaling for some of the columns. That of one column takes any shape (..., 1)."""
        at = [self.columns.index(name) for name in columns]
        return type(self)(columns, self.low[at], self.high[at], self.knees[at], self.span)

    def _bend(self, values: ArrayLike) -> Floats:
        bent = np.array(values, dtype=float)
        if len(logged := self._logged):
            raw = bent[..., logged]
            bent[..., logged] = np.sign(raw) * np.log1p(np.abs(raw) / self.knees[logged])
        return bent


def _knee(values: Floats) -> float:
    """1, as in log(1 + x), but less for a trace gas in %, which that would leave straight."""
    sizes = np.abs(values[values != 0])
    return min(1.0, float(np.quantile(sizes, 0.05))) if len(sizes) else 1.0
