"""What a forecaster is asked, and what it gives back.

A forecast goes through three stages. A model gives a `BasePrediction` in scaled units (base.py).
The online correction and the surge guard make that a `Prediction` in the target's unit. Rounded
and bounded, it becomes the `Figures` of the published message.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firedamp.units import Floats

ROUTINE_ODDS = 4
"""A model counts the usual peaks itself, so among them a surge's odds are divided by this."""


class Threshold(NamedTuple):
    at: float
    low: bool
    """The limit is reached from above, as oxygen's is."""


@dataclass(frozen=True, slots=True)
class Task:
    columns: tuple[str, ...]
    """The window's columns: the target, then the other inputs in the model's order."""
    step_seconds: float
    horizon: int
    max_gap: int
    unit: str | None = None
    bounds: tuple[float, float] | None = None
    """The target sensor's range, if it has one."""
    thresholds: tuple[Threshold, ...] = ()
    """Of the target's limits."""


class Surge(NamedTuple):
    """How much further the gas may be driven within the horizon.

    With a `sign` of -1 it is driven down, and every level here is negated.
    """

    sign: int
    last: float
    top: float
    """Of the usual peaks."""
    rises: Floats
    chances: NDArray[np.float32]
    """Of a surge that goes at least that far. The first rise is 0, so its chance is that of any."""

    def chance_of(self, level: float) -> float:
        chance = float(np.interp(level - self.last, self.rises, self.chances, right=0))
        return chance if level > self.top else chance / (chance + ROUTINE_ODDS * (1 - chance))


class Prediction(NamedTuple):
    """One distribution over the horizon, in the target's own unit."""

    mean: Floats
    widths: Floats
    """Below the mean and above it."""
    spread: float
    surges: tuple[Surge, ...] = ()
    routine: "Prediction | None" = None
    """What the model expects, if the surges have moved the mean or the widths from that."""


class FirstPassage(NamedTuple):
    """How likely a prediction is to reach one level, and when."""

    probability: float
    step: int | None = None
    """The first at which the interval reaches the level, or else that at which it comes nearest."""


class Figures(NamedTuple):
    """Finite figures, rounded for publishing, with lower <= mean <= upper at every step."""

    mean: list[float]
    lower: list[float]
    upper: list[float]
    passages: Sequence[FirstPassage]
    """One for each of the task's thresholds, in their order."""
    model: str
    """The model's id, or the name of the online learner that made it."""
    missing_inputs: Sequence[str] = ()
    """Columns that have no value at the origin."""


@dataclass(frozen=True, slots=True)
class RecentAccuracy:
    """How recent forecasts compare with the values that were then measured."""

    error_ratio: float
    """The published forecasts' RMSE over that of persistence. Below 1 is better."""
    model_error_ratio: float
    """The same for the model itself, which differs while the fallback is published."""
    coverage: float
    fallen_back: bool
