"""Training samples, made by the agent's own grid, imputer and scaler: what serving will see."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from firedamp.state import State
from firedamp.stream.grid import Layout, Window
from firedamp.stream.scaler import Scaler
from firedamp.units import Floats, Mask


@dataclass(frozen=True, eq=False)
class Samples:
    """A row for each origin that has at least one truth within its horizon."""

    origins: Floats
    step_seconds: float
    features: NDArray[np.float32]
    changes: NDArray[np.float32]
    """From the newest value to each step's truth, in units. NaN where nothing was measured."""
    last: Floats
    units: Floats

    @property
    def horizon(self) -> int:
        return int(self.changes.shape[1])

    def __len__(self) -> int:
        return len(self.origins)

    def before(self, time: float) -> Self:
        """Those whose whole horizon is earlier than `time`."""
        return self._rows(self.origins + self.horizon * self.step_seconds < time)

    def since(self, time: float) -> Self:
        return self._rows(self.origins >= time)

    def rmse(self, changes: NDArray[np.floating] | float) -> float:
        """Of forecast changes, in the target's unit. Persistence forecasts a change of 0."""
        return float(np.sqrt(np.nanmean(((changes - self.changes) * self.units[:, None]) ** 2)))

    def _rows(self, which: Mask) -> Self:
        arrays = ("origins", "features", "changes", "last", "units")
        return replace(self, **{name: getattr(self, name)[which] for name in arrays})


def collect(
    windows: Iterable[Window], layout: Layout, scaler: Scaler, horizon: int, mark: float
) -> tuple[Samples, State]:
    """The samples, and the scaler's starting state as it was just before the time `mark`."""
    features, heads, truths = array("f"), array("d"), {}
    marked, window = None, None
    for window in windows:
        if marked is None and window.slot * layout.step_seconds >= mark:
            marked = scaler.starting_state()
        scaler.learn(settled := window.settled)
        truths[settled.slot] = settled.truth
        if window.live and (scaled := scaler.scale(window)):
            features.frombytes(scaled.features.astype(np.float32).tobytes())
            heads.extend((window.slot, scaled.last, scaled.unit))
    if window:  # the last few slots never settle, and a short history needs them
        for back in range(min(layout.settling, layout.length)):
            if not window.imputed[-1 - back, 0]:
                truths[window.slot - back] = window.values[-1 - back, 0]

    slots, last, units = np.array(heads).reshape(-1, 3).T
    changes = (_ahead(truths, slots, horizon) - last[:, None]) / units[:, None]
    samples = Samples(
        slots * layout.step_seconds,
        layout.step_seconds,
        np.array(features).reshape(-1, len(scaler.owners)),
        changes.astype(np.float32),
        last,
        units,
    )
    return samples._rows(~np.isnan(changes).all(1)), marked or scaler.starting_state()


def _ahead(truths: dict[int, float], origins: Floats, horizon: int) -> Floats:
    """Slot numbers jump over outages, so truths are looked up and not sliced."""
    slots = np.array([*sorted(truths), np.inf])
    values = np.array([*(truths[slot] for slot in sorted(truths)), np.nan])
    wanted = origins[:, None] + np.arange(1, horizon + 1)
    found = np.searchsorted(slots, wanted)
    return np.where(slots[found] == wanted, values[found], np.nan)
