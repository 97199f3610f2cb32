"""Cut a history in time, so that a forecaster is tested on rows later than any it learned from."""

import numpy as np

from firedamp.errors import UserError
from firedamp_trainer.history import History
from firedamp_trainer.recipes import Recipe

LEAST_TO_LEARN, LEAST_TO_SCORE = 20, 5


def cut(history: History, recipe: Recipe, share: float) -> tuple[History, History]:
    """The later part has this share of the target's readings."""
    times = history.require_times()[~np.isnan(history.column(str(recipe.target)))]
    start = times[min(round(len(times) * (1 - share)), len(times) - 1)]
    return history.before(start), history.since(start)


def require(count: int, least: int, purpose: str, window: int) -> None:
    if count < least:
        raise UserError(
            f"too little history: it gives {count} unbroken windows of {window} slots to "
            f"{purpose}, and {least} are needed; give more rows, or check --step"
        )
