"""What a forecasting network learns from, and is scored on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from firedamp.units import Floats

Rows: TypeAlias = NDArray[np.floating]
"""Of either precision."""


@dataclass(frozen=True, eq=False)
class Samples:
    """A row for each origin that has at least one truth within its horizon."""

    origins: Floats
    step_seconds: float
    features: Rows
    """What the scaling read from each origin's window."""
    truths: Floats
    """Origins by steps, in the target's unit. NaN where nothing was measured."""
    last: Floats
    """The target at each origin, which is persistence's forecast. NaN in an outage."""
    spreads: Floats
    """The target's running spread at each origin, or 1 where the scaling keeps none."""

    @property
    def horizon(self) -> int:
        return int(self.truths.shape[1])

    @cached_property
    def changes(self) -> Rows:
        """From the newest value to each step's truth, in spreads."""
        return ((self.truths - self.last[:, None]) / self.spreads[:, None]).astype(np.float32)

    def levels(self, changes: Rows) -> Floats:
        """Such changes as forecasts, in the target's unit."""
        levels: Floats = self.last[:, None] + self.spreads[:, None] * changes
        return levels

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, which: NDArray[Any] | np.bool_ | slice) -> Self:
        arrays = ("origins", "features", "truths", "last", "spreads")
        return replace(self, **{name: getattr(self, name)[which] for name in arrays})

    def before(self, time: float) -> Self:
        """Those whose whole horizon is earlier than `time`."""
        return self.take(self.origins + self.horizon * self.step_seconds < time)

    def since(self, time: float) -> Self:
        return self.take(self.origins >= time)

    def rmse(self, forecasts: Rows) -> float:
        return float(np.sqrt(np.nanmean((forecasts - self.truths) ** 2)))
