"""Training samples, made by the agent's own grid, imputer and scaler, as in serving."""

from collections.abc import Callable

import numpy as np
import polars as pl

from firedamp.scaling.scaler import Scaled
from firedamp.stream.grid import Layout, Window
from firedamp_trainer.history import History
from firedamp_trainer.history.feed import windows
from firedamp_trainer.learners.networks.samples import Samples


def collect(
    history: History,
    layout: Layout,
    horizon: int,
    read: Callable[[Window], Scaled | None],
    observe: Callable[[Window], object] = lambda window: None,
) -> Samples:
    """`observe` is shown every window. `read` is shown each origin's, and may decline it."""
    features, heads, truths, window = [], [], {}, None
    for window in windows(history, layout):
        observe(window)
        truths[window.settled.slot] = window.settled.truth
        if window.live and (scaled := read(window)):
            features.append(scaled.features.astype(np.float32))
            heads.append((window.slot, scaled.last, scaled.unit))
    if window:  # the last few slots never settle, and a short history needs them
        for back in range(min(layout.settling, layout.length)):
            if not window.imputed[-1 - back, 0]:
                truths[window.slot - back] = window.values[-1 - back, 0]

    slots, last, spreads = np.array(heads).reshape(-1, 3).T
    # Slot numbers jump over outages, so truths are looked up and not sliced.
    wanted = pl.Series(np.add.outer(slots, np.arange(1, horizon + 1)).ravel())
    ahead = wanted.replace_strict(truths, default=np.nan).to_numpy().reshape(-1, horizon)
    step = layout.step_seconds
    samples = Samples(slots * step, step, np.array(features), ahead, last, spreads)
    return samples.take(~np.isnan(ahead).all(1))
