"""The training loop that every network shares.

Batches are drawn inside TensorFlow, which holds no lock of Python's. So networks learn side by
side in threads, and Python is free for other work meanwhile.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from firedamp.units import Floats
from firedamp_trainer.learners.backend import tf
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.learners.networks.samples import Rows, Samples

_UPDATES_A_CALL = 200
"""A call into TensorFlow costs more than an update, so each makes many."""
_ROWS_A_CALL = 4096


class Examples(NamedTuple):
    features: Rows
    truths: Rows
    weights: Rows
    """Of each truth in the loss. 0 where nothing was measured."""


class KerasNetwork(ABC):
    """A subclass says what its examples, its schedule, its loss and its forecasts are."""

    _random: np.random.Generator
    """It shuffles the examples."""

    def __init__(
        self, design: Design, variables: Sequence[Any], optimizer: Any, xla: bool = False
    ) -> None:
        self.design = design
        self.seconds = 0.0
        """Spent on fitting."""
        self._optimizer, self._variables = optimizer, variables
        optimizer.build(variables)
        self._compiled_update = tf.function(self._update, jit_compile=xla, autograph=False)
        self._compiled_updates = tf.function(self._updates, autograph=False)

    @abstractmethod
    def forecasts(self, samples: Samples) -> Floats:
        """Origins by steps, in the target's unit."""

    @abstractmethod
    def examples(self, samples: Samples) -> Examples: ...

    @abstractmethod
    def _schedule(self, examples: int, updates: int) -> tuple[int, Floats]:
        """The size of a batch, and each update's learning rate."""

    @abstractmethod
    def _loss(self, *batch: Any) -> Any:
        """Of what `_prepared` gives."""

    def _prepared(self, features: Any, truths: Any, weights: Any) -> Sequence[Any]:
        """A batch as the loss takes it."""
        return features, truths, weights

    def learning(self, samples: Samples, updates: int) -> Iterator[int]:
        """Go on from the present weights, and yield the count of each run of updates."""
        examples = [tf.constant(part, tf.float32) for part in self.examples(samples)]
        order = _shuffled(self._random, len(samples))
        size, rates = self._schedule(len(samples), updates)
        for first in range(0, updates, _UPDATES_A_CALL):
            start, count = monotonic(), min(_UPDATES_A_CALL, updates - first)
            batches = np.fromiter(order, np.int32, count * size).reshape(count, size)
            parts = [
                *examples,
                tf.constant(batches),
                tf.constant(rates[first : first + count], "float32"),
            ]
            # Any length is allowed, or a short last call and other examples would be traced anew.
            shapes = [tf.TensorSpec([None, *part.shape[1:]], part.dtype) for part in parts]
            self._compiled_updates.get_concrete_function(*shapes)(*parts)
            if not np.isfinite(self._variables[-1].numpy()).all():
                raise FloatingPointError("the training diverged")
            self.seconds += monotonic() - start
            yield count
        self._optimizer.finalize_variable_values(self._variables)
        if not np.isfinite(self.forecasts(samples.take(slice(64)))).all():
            raise FloatingPointError("the training diverged")

    def _updates(self, *parts: Any) -> None:
        *examples, batches, rates = parts

        def update(index: Any) -> list[Any]:
            batch = self._prepared(*(tf.gather(part, batches[index]) for part in examples))
            self._compiled_update(rates[index], *batch)
            return [index + 1]

        tf.while_loop(lambda index: index < tf.size(rates), update, [0], parallel_iterations=1)

    def _update(self, rate: Any, *batch: Any) -> None:
        with tf.GradientTape() as tape:
            loss = self._loss(*batch)
        self._optimizer.learning_rate.assign(rate)
        self._optimizer.apply(tape.gradient(loss, self._variables), self._variables)


def fit(
    networks: Sequence[KerasNetwork], samples: Samples, share: float = 1.0, label: str | None = None
) -> None:
    """Each makes this share of its design's updates. With a `label`, show a progress bar.

    Raises `FloatingPointError` if a training diverges.
    """
    updates = {network: max(1, round(share * network.design.updates)) for network in networks}
    runs = [network.learning(samples, count) for network, count in updates.items()]
    total = sum(updates.values())
    with (
        tqdm(None, label, total, unit=" batches", disable=not label, mininterval=1) as bar,
        ThreadPoolExecutor(len(runs)) as threads,
    ):
        # In short rounds, so that Ctrl-C need not wait for a whole training.
        while made := sum(threads.map(lambda run: next(run, 0), runs)):
            bar.update(made)


def _shuffled(random: np.random.Generator, examples: int) -> Iterator[int]:
    """Each epoch takes the examples in a new order."""
    while True:
        yield from random.permutation(examples).tolist()


def in_parts(features: Rows) -> list[Rows]:
    """Few enough rows at a time to predict in little memory."""
    return np.split(features.astype(np.float32), range(_ROWS_A_CALL, len(features), _ROWS_A_CALL))
