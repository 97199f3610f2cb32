"""One method's predictions on held-out rows, and their errors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from firedamp.units import Floats


@dataclass(frozen=True, slots=True)
class Errors:
    """One method's errors on the held-out rows, in the target's unit.

    >>> errors = Errors.of("gru", np.array([1.0, 2.0, 4.0]), np.array([2.0, 2.0, 3.0]))
    >>> round(errors.mae, 3), round(errors.rmse, 3), round(errors.r2, 3), round(errors.mape, 1)
    (0.667, 0.816, 0.571, 41.7)
    """

    method: str
    mae: float
    rmse: float
    r2: float | None = None
    """None where the truth never varies."""
    mape: float | None = None
    """Mean relative error in %. None where a truth is zero."""
    seconds: float | None = None
    """Spent on fitting."""
    extra: Mapping[str, float] = field(default_factory=dict)
    """Further columns of the table, by their headings."""

    @classmethod
    def of(cls, method: str, truth: Floats, predicted: Floats, *more: Any) -> Self:
        """Scored wherever the truth is not NaN. `more` gives the fields that follow the errors."""
        known = ~np.isnan(truth)
        truth, misses = truth[known], np.abs(predicted - truth)[known]
        squared = float(np.mean(misses**2))
        r2 = 1 - squared / float(truth.var()) if np.ptp(truth) else None
        mape = 100 * float(np.mean(misses / np.abs(truth))) if truth.all() else None
        return cls(method, float(misses.mean()), squared**0.5, r2, mape, *more)

    def beside(self, baseline: "Errors") -> dict[str, float | None]:
        """As `--json` gives them: each error, the baseline's, and their ratio."""
        figures: dict[str, float | None] = {}
        for name in "rmse", "mae":
            ours, theirs = getattr(self, name), getattr(baseline, name)
            figures[name], figures[f"{baseline.method.replace(' ', '_')}_{name}"] = ours, theirs
            figures[f"{name}_ratio"] = ours / theirs if theirs else None
        return figures


@dataclass(frozen=True, slots=True, eq=False)
class HeldOut:
    """Estimates beside what was measured."""

    times: Floats | None
    """Of the truths. None for a table without times."""
    truth: Floats
    mean: Floats
    lower: Floats
    upper: Floats

    @property
    def coverage(self) -> float:
        """The share of truths within the interval."""
        return float(np.mean((self.lower <= self.truth) & (self.truth <= self.upper)))
