"""A BP network, whose starting weights are drawn at random or chosen by a genetic algorithm.

It is trained in numpy, since one training cross-validates dozens of these few-neuron networks,
each in less time than Keras takes to compile it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from firedamp.errors import UserError
from firedamp.units import Floats
from firedamp_trainer.learners.estimators.regression import Regression, Regressor
from firedamp_trainer.learners.hyperparameters import GeneticStart, Range, Space

START_RANGE = 0.5
"""Each weight starts within this of zero, as in the paper. The GA keeps to the same range, since
a network that starts from larger weights does worse on new rows, however they were chosen."""
FITNESS_ROWS = 1000

ACTIVATIONS: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Floats], Any]]] = {
    # The function, and its slope in terms of its own output.
    "tanh": (lambda z, ops: ops.tanh(z), lambda a: 1 - a * a),
    "sigmoid": (lambda z, ops: 0.5 + 0.5 * ops.tanh(0.5 * z), lambda a: a * (1 - a)),
    "relu": (lambda z, ops: ops.maximum(z, 0.0), lambda a: a > 0),
}
OPTIMIZERS = ("adam", "sgd")

Layers = list[tuple[Floats, Floats]]
"""Each layer's weights and biases."""


@dataclass(frozen=True, eq=False)
class Hidden:
    """A network but for its output layer."""

    layers: Layers
    activation: str

    def __call__(self, x: Any, ops: Any = np) -> Any:
        activate, _ = ACTIVATIONS[self.activation]
        for weights, biases in self.layers:
            x = activate(x @ weights + biases, ops)
        return x


@dataclass(frozen=True)
class BackPropagation(Regressor):
    SEARCH_SPACE: ClassVar[Space] = {
        "units": Range(low=2, high=32, log=True),
        "learning_rate": Range(low=0.001, high=0.1, log=True),
        "weight_decay": Range(low=1e-4, high=1, log=True),
    }

    units: int = 8
    layers: int = 1
    activation: str = "tanh"
    optimizer: str = "adam"
    learning_rate: float = 0.01
    epochs: int = 1000
    batch_size: int = 256
    updates: int = 3000
    goal: float = 0.0
    """Training stops once the scaled mean squared error is this low."""
    weight_decay: float = 0.01
    """What a squared weight costs, beside the sum of the squared errors."""
    genetic_start: GeneticStart | None = None

    def __post_init__(self) -> None:
        if self.activation not in ACTIVATIONS:
            raise UserError(f"activation: an estimate's network takes {', '.join(ACTIVATIONS)}")
        if self.optimizer not in OPTIMIZERS:
            raise UserError(f"optimizer: an estimate's network takes {', '.join(OPTIMIZERS)}")

    def fit(self, x: Floats, y: Floats, seed: int) -> Regression:
        random = np.random.default_rng(seed)
        size = sum((fan_in + 1) * fan_out for fan_in, fan_out in self._shapes(x))
        genes = random.uniform(-START_RANGE, START_RANGE, size)
        if self.genetic_start:
            rows = random.permutation(len(x))[:FITNESS_ROWS]
            some = x[rows], y[rows]
            genes = _evolve(lambda g: self.gradient(g, *some)[0], size, self.genetic_start, seed)
        with np.errstate(all="ignore"):  # a network that diverges shows it in its answers
            *hidden, (weights, bias) = self._unpack(self._descend(genes, x, y, random), x)
        return Regression(Hidden(hidden, self.activation), weights[:, 0], float(bias[0]))

    def gradient(self, genes: Floats, x: Floats, y: Floats) -> tuple[float, Floats]:
        """The mean squared error, and its slope along each weight and bias."""
        activate, slope = ACTIVATIONS[self.activation]
        layers, signals = self._unpack(genes, x), [x]
        for weights, biases in layers[:-1]:
            signals.append(activate(signals[-1] @ weights + biases, np))
        errors = signals[-1] @ layers[-1][0] + layers[-1][1] - y[:, None]
        delta, parts = errors * (2 / len(x)), []
        for (weights, _), signal in zip(layers[::-1], signals[::-1], strict=True):
            parts += [delta.sum(axis=0), (signal.T @ delta).ravel()]
            if signal is not x:
                delta = (delta @ weights.T) * slope(signal)
        return float(np.vdot(errors, errors)) / len(x), np.concatenate(parts[::-1])

    def _descend(self, genes: Floats, x: Floats, y: Floats, random: Generator) -> Floats:
        batches = ceil(len(x) / self.batch_size)
        updates = min(self.epochs * batches, self.updates)
        momentum, power = np.zeros_like(genes), np.zeros_like(genes)
        for update in range(1, updates + 1):
            rows = random.integers(len(x), size=self.batch_size) if batches > 1 else slice(None)
            error, gradient = self.gradient(genes, x[rows], y[rows])
            if not error > self.goal:
                break
            step = gradient + 2 * self.weight_decay / len(x) * genes
            if self.optimizer == "adam":
                momentum += 0.1 * (step - momentum)
                power += 0.001 * (step * step - power)
                step = momentum / (1 - 0.9**update) / (np.sqrt(power / (1 - 0.999**update)) + 1e-8)
            # Minibatches make the steps noisy, so the rate falls to zero over the last quarter.
            decay = min(1.0, 4 * (1 - (update - 1) / updates)) if batches > 1 else 1.0
            genes = genes - self.learning_rate * decay * step
        return genes

    def _shapes(self, x: Floats) -> list[tuple[int, int]]:
        return list(pairwise([x.shape[1], *[self.units] * self.layers, 1]))

    def _unpack(self, genes: Floats, x: Floats) -> Layers:
        layers, start = [], 0
        for fan_in, fan_out in self._shapes(x):
            block = genes[start : start + (fan_in + 1) * fan_out].reshape(-1, fan_out)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers


def _evolve(
    fitness: Callable[[Floats], float], size: int, settings: GeneticStart, seed: int
) -> Floats:
    """The best genes of the last generation."""
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.operators.crossover.sbx import SBX
    from pymoo.operators.mutation.pm import PM
    from pymoo.optimize import minimize
    from pymoo.problems.functional import FunctionalProblem

    result = minimize(
        FunctionalProblem(size, fitness, xl=-START_RANGE, xu=START_RANGE),
        GA(
            pop_size=settings.population,
            crossover=SBX(prob=settings.crossover),
            mutation=PM(prob=settings.mutation),
            eliminate_duplicates=False,
        ),
        ("n_gen", settings.generations),
        seed=seed,
    )
    return np.asarray(result.X, dtype=float)
