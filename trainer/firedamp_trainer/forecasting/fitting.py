"""Fit the default networks to a history's samples, and choose which of them to blend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from firedamp.stream.scaler import Scaler
from firedamp_trainer.forecasting.samples import Samples
from firedamp_trainer.learners.design import Design, caution_for
from firedamp_trainer.recipes import Recipe

if TYPE_CHECKING:
    from firedamp_trainer.learners.member import Member

AUTO = ("gru", "lstm", "bp")
CLEARLY_BETTER = 0.98
"""A mean of networks is the safer bet, so one is left out only for a gain beyond chance."""


@dataclass(frozen=True)
class Fit:
    member: "Member"
    seconds: float

    def changes(self, samples: Samples) -> NDArray[np.float32]:
        return self.member.forecast(samples.features)[:, : samples.horizon]


def kinds_of(recipe: Recipe) -> tuple[str, ...]:
    return AUTO if recipe.model == "auto" else (recipe.model,)


def fit(kind: str, samples: Samples, scaler: Scaler, recipe: Recipe, quiet: bool = False) -> Fit:
    """Raises `FloatingPointError` if the training diverges."""
    from firedamp_trainer.learners.member import Member  # TensorFlow, now that the rows have passed

    start = monotonic()
    chosen = recipe.hyperparameters(None if kind in kinds_of(recipe) else kind)
    design = Design.cautious(kind, caution_for(len(samples), samples.horizon))
    member = Member(scaler, samples.horizon, design.given(chosen, len(samples)), recipe.seed)
    teach(member, samples, member.design.updates, kind, quiet)
    return Fit(member, monotonic() - start)


def teach(member: "Member", samples: Samples, updates: int, label: str, quiet: bool) -> None:
    with tqdm(None, label, updates, unit=" batches", disable=quiet, mininterval=1) as bar:
        member.fit(samples, updates, bar.update)


def choose(changes: Mapping[str, NDArray[np.floating]], samples: Samples) -> Sequence[str]:
    """The networks whose mean is to forecast, by what each forecast for these samples."""

    def error(kinds: Sequence[str]) -> float:
        return samples.rmse(np.mean([changes[kind] for kind in kinds], axis=0))

    chosen = tuple(changes)
    while len(chosen) > 1:
        fewer = min(combinations(chosen, len(chosen) - 1), key=error)
        if error(fewer) >= CLEARLY_BETTER * error(chosen):
            break
        chosen = fewer
    return chosen
