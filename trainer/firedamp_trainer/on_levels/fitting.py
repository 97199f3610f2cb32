"""Fit the min-max scaler and a network to a history."""

from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from firedamp.forecast.on_levels import LevelScaler
from firedamp.stream.levels import Levels
from firedamp.units import Floats
from firedamp_trainer.history import History
from firedamp_trainer.on_levels.design import Design
from firedamp_trainer.on_levels.samples import Samples, layout_for, samples_of
from firedamp_trainer.recipes import Recipe
from firedamp_trainer.splits import LEAST_TO_LEARN, LEAST_TO_SCORE, require

if TYPE_CHECKING:
    from firedamp_trainer.on_levels.network import Network

MOST_TO_SCORE = 5000
"""More origins, evenly spread, would change no digit that is shown."""


def samples_after(earlier: History, history: History, recipe: Recipe, window: int) -> Samples:
    """Those of `history` whose truths all come after `earlier`, and that persistence can answer."""
    samples = samples_of(history, recipe, window)
    times = earlier.require_times()
    first = layout_for(recipe, window).slot_of(times[-1]) if len(times) else -np.inf
    later = np.flatnonzero((samples.origins >= first) & ~np.isnan(samples.last))
    require(len(later), LEAST_TO_SCORE, "test on", window)
    return samples.take(later[:: -(-len(later) // MOST_TO_SCORE)])


@dataclass(frozen=True, eq=False)
class Fit:
    network: "Network"
    scaling: dict[str, Any]
    """For `Spec.scaler`."""
    scaler: LevelScaler
    samples: Samples
    seconds: float

    def features(self, samples: Samples) -> Floats:
        return self.scaler.features(samples.windows[:, -self.network.design.window :])

    def forecasts(self, samples: Samples) -> Floats:
        """Origins by steps, in the target's unit."""
        levels = self.scaler.levels(self.network.predict(self.features(samples)))
        if not np.isfinite(levels).all():
            raise FloatingPointError("the forecasts diverged")
        return levels


def fit(history: History, recipe: Recipe, design: Design, quiet: bool = False) -> Fit:
    """Raises `FloatingPointError` if the training diverges."""
    samples = samples_of(history, recipe, design.window)
    samples = samples.take(~np.isnan(samples.truths[:, : design.outputs]).all(axis=1))
    require(len(samples), LEAST_TO_LEARN, "learn from", design.window)
    scaling = _scaling(samples, recipe)
    scaler = LevelScaler(scaling, recipe.inputs, str(recipe.target))
    windows = scaler.features(samples.windows)
    truths = scaler.outputs(samples.truths[:, : design.outputs])

    from firedamp_trainer.on_levels import network  # TensorFlow, now that the rows have passed

    start, updates = monotonic(), design.updates_for(len(samples))
    with tqdm(None, design.kind, updates, unit=" batches", disable=quiet, mininterval=1) as bar:
        learned = network.fit(design, windows, truths, recipe.seed, bar.update)
    return Fit(learned, scaling, scaler, samples, monotonic() - start)


def _scaling(samples: Samples, recipe: Recipe) -> dict[str, Any]:
    """By the repaired values, so that a lone spike does not squeeze all others into a corner."""
    # The imputer cannot yet judge a window's newest slot, so its oldest is taken.
    rows, columns = samples.windows[:, 0], recipe.inputs
    if recipe.target not in columns:
        rows = np.column_stack([rows, np.nanmean(samples.truths, axis=1)])
        columns = (*columns, str(recipe.target))
    levels = Levels.fit(rows, columns, recipe.scale_to, recipe.log)
    scaled = np.ma.masked_invalid(levels.scale(rows)[:, : len(recipe.inputs)])
    return levels.dump() | {"usual": scaled.mean(axis=0).filled(np.mean(recipe.scale_to)).tolist()}
