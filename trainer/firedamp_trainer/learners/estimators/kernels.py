"""Three sums of Gaussian kernels, which differ in how they choose the centres and the weights.

scikit-learn and scipy are imported where they are used, since every recipe loads this module.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from firedamp.units import Floats
from firedamp_trainer.learners.estimators.regression import (
    Regression,
    Regressor,
    inverse_root,
    ridge,
)
from firedamp_trainer.learners.hyperparameters import Range, Space

WIDTHS = np.geomspace(2.0, 0.07, 14)
"""As shares of the diagonal of the box that the scaled inputs fill. Smoothest first."""
MAX_CENTRES = 300
"""An RVM chooses its vectors among this many rows, though it learns from all of them."""
MAX_SUPPORT_ROWS = 1500
MAX_ITERATIONS = 1000
PRUNED = 1e6
"""A weight whose precision passes this, over the target's variance, is taken to be zero."""
SETTLED = 1e-3
MIN_NOISE = 1e-6
"""Of the target's variance. A closer fit needs weights that cancel beyond a 32-bit graph."""


@dataclass(frozen=True, eq=False)
class Gaussians:
    """exp(-(distance / width)²) to each centre.

    >>> Gaussians(np.array([[0.0], [2.0]]), width=2.0)(np.array([[0.0]])).round(3).tolist()
    [[1.0, 0.368]]
    """

    centres: Floats
    width: float

    def __call__(self, x: Any, ops: Any = np) -> Any:
        if ops is np:  # the same, without an array of rows x centres x inputs
            from scipy.spatial.distance import cdist

            squared = cdist(x, self.centres, "sqeuclidean")
        else:
            offsets = ops.expand_dims(x, 1) - self.centres
            squared = ops.sum(ops.square(offsets), axis=2)
        return ops.exp(squared * (-1 / self.width**2))


@dataclass(frozen=True)
class _KernelRegressor(Regressor):
    SEARCH_SPACE: ClassVar[Space] = {"kernel_width": Range(low=0.1, high=20, log=True)}
    WIDTHS_TRIED: ClassVar[Floats] = WIDTHS[::3]
    ALSO_TRIED: ClassVar[Mapping[str, Sequence[float]]] = {}
    """For each further setting, the values that are tried at every width."""

    kernel_width: float

    @classmethod
    def candidates(cls, given: Mapping[str, Any], diagonal: float) -> list[Self]:
        tried = {"kernel_width": (cls.WIDTHS_TRIED * diagonal).round(6).tolist(), **cls.ALSO_TRIED}
        choices = ([given[name]] if name in given else tried[name] for name in tried)
        return [cls(*settings) for settings in product(*choices)]


@dataclass(frozen=True)
class RelevanceVectors(_KernelRegressor):
    """Tipping's relevance vector machine, by his re-estimation of each weight's precision.

    Most precisions grow without bound. The rows whose weights remain are the relevance vectors.
    """

    WIDTHS_TRIED = WIDTHS

    def fit(self, x: Floats, y: Floats, seed: int) -> Regression:
        centres = _spread_over(x, MAX_CENTRES, seed)
        design = np.column_stack([np.ones(len(x)), Gaussians(centres, self.kernel_width)(x)])
        level, spread = float(y.mean()), float(y.std()) or 1.0
        kept, precisions, noise = _relevant(design, (y - level) / spread)

        design = design[:, kept]
        root = inverse_root(design.T @ design / noise + np.diag(precisions))
        weights = root @ (root.T @ (design.T @ (y - level))) / noise
        return Regression(
            Gaussians(centres[kept[1:] - 1], self.kernel_width),
            weights[1:],
            level + float(weights[0]),
            noise * spread**2,
            root * spread,
        )


@dataclass(frozen=True)
class SupportVectors(_KernelRegressor):
    ALSO_TRIED: ClassVar = {"cost": (1, 10, 100)}

    cost: float

    def fit(self, x: Floats, y: Floats, seed: int) -> Regression:
        from sklearn.svm import SVR

        rows = np.random.default_rng(seed).permutation(len(x))[:MAX_SUPPORT_ROWS]
        level, spread = float(y.mean()), float(y.std()) or 1.0
        machine = SVR(gamma=self.kernel_width**-2, C=self.cost, epsilon=0.05)
        machine.fit(x[rows], (y[rows] - level) / spread)
        bias = level + spread * float(machine.intercept_[0])
        if not len(machine.support_):  # a graph cannot hold an empty tensor
            return Regression(Gaussians(x[:1], self.kernel_width), np.zeros(1), bias)
        features = Gaussians(machine.support_vectors_, self.kernel_width)
        return Regression(features, spread * machine.dual_coef_[0], bias)


@dataclass(frozen=True)
class RadialNetwork(_KernelRegressor):
    """Units spread over the rows as k-means++ would seed them, and a linear output layer."""

    ALSO_TRIED: ClassVar = {"units": (8, 16, 32)}

    units: int

    def fit(self, x: Floats, y: Floats, seed: int) -> Regression:
        features = Gaussians(_spread_over(x, self.units, seed), self.kernel_width)
        return ridge(features, x, y, 1e-6 * len(x))


def _spread_over(x: Floats, most: int, seed: int) -> Floats:
    from sklearn.cluster import kmeans_plusplus

    distinct: Floats = np.unique(x, axis=0)
    if len(distinct) > most:
        distinct, _ = kmeans_plusplus(distinct, most, random_state=seed, n_local_trials=1)
    return distinct


def _relevant(design: Floats, y: Floats) -> tuple[Any, Floats, float]:
    """The columns that keep a weight, the precisions of those, and the noise's variance."""
    gram, moments, total = design.T @ design, design.T @ y, float(y @ y)
    kept, precisions, noise = np.arange(len(gram)), np.ones(len(gram)), 0.1
    for _ in range(MAX_ITERATIONS):
        covariance = np.linalg.inv(gram / noise + np.diag(precisions))
        weights = covariance @ moments / noise
        # How far the data, rather than the prior, determines each weight: from 0 to 1.
        determined = np.clip(1 - precisions * covariance.diagonal(), 1e-12, 1)
        missed = total - weights @ (2 * moments - gram @ weights)
        noise = max(float(missed / max(len(y) - determined.sum(), 1)), MIN_NOISE)
        before = precisions
        precisions = np.clip(determined / (weights**2 + 1e-30), 1 / PRUNED, PRUNED)
        stays = precisions < PRUNED
        stays[0] = True  # the bias
        stays[1 + np.argmin(precisions[1:])] = True  # a graph cannot hold an empty tensor
        if not stays.all():
            kept, precisions, moments = kept[stays], precisions[stays], moments[stays]
            gram = gram[np.ix_(stays, stays)]
        elif np.abs(np.log(precisions / before)).max() < SETTLED:
            break
    return kept, precisions, noise
