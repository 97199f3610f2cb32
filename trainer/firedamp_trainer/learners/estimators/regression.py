"""What every estimator is once fitted: a weighted sum of features, with a variance.

The arithmetic is written once, against `ops`. That is numpy while training, and `keras.ops`
when the same lines are traced into the TFLite graph.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from firedamp.units import Floats
from firedamp_trainer.learners.hyperparameters import Space

Features: TypeAlias = Callable[..., Any]
"""From rows of inputs, and `ops` unless that is numpy, to rows of features."""


@dataclass(frozen=True, eq=False)
class Regression:
    """
    >>> line = Regression(plain, weights=np.array([2.0]), bias=1.0, noise=0.25)
    >>> line(np.array([[0.0], [3.0]])).tolist()
    [[1.0, 0.25], [7.0, 0.25]]
    """

    features: Features
    weights: Floats
    bias: float
    noise: float = 0.0
    """The variance that is left where the weights are certain."""
    root: Floats | None = None
    """`root @ root.T` is the covariance of (bias, weights), where the learner knows it."""

    def __call__(self, x: Any, ops: Any = np) -> Any:
        """(rows, inputs) -> (rows, 2): the mean and the variance."""
        features = self.features(x, ops)
        mean = features @ self.weights[:, None] + self.bias
        root = np.zeros((1 + len(self.weights), 1)) if self.root is None else self.root
        # As a sum of squares, the variance cannot round to below zero.
        variance = (
            ops.sum(ops.square(features @ root[1:] + root[0]), axis=1, keepdims=True) + self.noise
        )
        return ops.concatenate([mean, variance], axis=1)


@dataclass(frozen=True)
class Regressor(ABC):
    """A learner of estimates. Its fields are its hyperparameters, by their names in a recipe."""

    SEARCH_SPACE: ClassVar[Space] = {}
    """What a search varies, unless the recipe says."""

    @classmethod
    def candidates(cls, given: Mapping[str, Any], diagonal: float) -> Sequence[Self]:
        """What cross-validation chooses among, for the settings that `given` leaves open.

        `diagonal` is that of the box which the scaled inputs fill.
        """
        return [cls(**given)]

    @classmethod
    def takes(cls) -> set[str]:
        return {field.name for field in fields(cls)}

    @abstractmethod
    def fit(self, x: Floats, y: Floats, seed: int) -> Regression: ...


def plain(x: Any, ops: Any = np) -> Any:
    """The inputs as they are."""
    return x


def ridge(features: Features, x: Floats, y: Floats, penalty: float) -> Regression:
    """Least squares on fixed features. The bias is not penalised."""
    design = np.column_stack([np.ones(len(x)), features(x)])
    gram = design.T @ design + np.diag([0.0] + [penalty] * (design.shape[1] - 1))
    root = inverse_root(gram)
    weights = root @ (root.T @ (design.T @ y))
    noise = float(np.mean((y - design @ weights) ** 2))
    return Regression(features, weights[1:], float(weights[0]), noise, root * noise**0.5)


def inverse_root(precision: Floats) -> Floats:
    """R, such that `R @ R.T` is the matrix's inverse."""
    return np.linalg.inv(np.linalg.cholesky(precision)).T.astype(float)


@dataclass(frozen=True)
class Linear(Regressor):
    def fit(self, x: Floats, y: Floats, seed: int) -> Regression:
        # Only enough of a penalty to settle inputs that are constant, or copies of each other.
        return ridge(plain, x, y, 1e-8 * len(x))
