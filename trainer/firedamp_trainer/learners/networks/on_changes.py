"""A default network, which learns changes from the online scaler's features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from firedamp.forecast.bands import COVERAGE
from firedamp.scaling.scaler import Scaler
from firedamp.units import Floats
from firedamp_trainer.learners.backend import keras, tf
from firedamp_trainer.learners.networks.architectures import Dense
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.learners.networks.layers import (
    Dimensions,
    Network,
    finish,
    mean_of,
    starting_weights,
)
from firedamp_trainer.learners.networks.loop import Examples, KerasNetwork, in_parts
from firedamp_trainer.learners.networks.ops import COLUMNS
from firedamp_trainer.learners.networks.samples import Rows, Samples

HUBER_SPREADS = 5.0
"""Beyond this an error counts linearly, so that calibration spikes do not steer the training."""
MOST_SPREADS = 50.0
DEAD_INPUT_CHANCE, ALL_DEAD_CHANCE = 0.1, 0.03
GAIN_JITTER = 0.15
"""How strongly one head answers another changes as the face advances and the heads are moved."""
WARM_UP_UPDATES = 50
COMPILED_FROM_UPDATES = 600
"""XLA takes seconds to compile a recurrent network's update, and then more than halves its time."""


class ChangesNetwork(KerasNetwork):
    """All its kernels are one variable and its biases another, which is quicker to compile."""

    def __init__(self, design: Design, scaler: Scaler, horizon: int, seed: int) -> None:
        self._scaler, self.horizon = scaler, horizon
        self._random = np.random.default_rng([seed, *design.kind.encode()])
        self._seed = int(self._random.integers(2**31))
        self._shape = Dimensions(len(scaler.owners), scaler.lags, len(scaler.spreads), horizon)
        self._start = starting_weights(design, self._shape, self._random)
        units = (len(layer.bias) for layer in self._start.dense)
        self._chances = [1, self._shape.columns, self._shape.features, *units]
        """How many uniform numbers decide the death of all inputs, that of one, and dropout."""
        arrays = tf.nest.flatten(self._start)
        self._arrays = Dense(kernel=arrays[::2], bias=arrays[1::2])
        kernels, biases = (
            keras.Variable(np.concatenate(each, axis=None), dtype="float32")
            for each in self._arrays
        )
        settings = {"global_clipnorm": 1.0, "weight_decay": design.weight_decay}
        optimizer = keras.optimizers.get({"class_name": design.optimizer, "config": settings})
        optimizer.exclude_from_weight_decay([biases])
        xla = design.updates >= COMPILED_FROM_UPDATES and bool(self._start.decoder)
        super().__init__(design, [kernels, biases], optimizer, xla)
        signature = [tf.TensorSpec([None, self._shape.features])]
        self._predict = tf.function(self._outputs, signature, autograph=False)

    def network(self) -> Network:
        """With the present weights."""
        kernels, biases = (
            map(tf.reshape, tf.split(flat, [a.size for a in arrays]), [a.shape for a in arrays])
            for flat, arrays in zip(self._variables, self._arrays, strict=True)
        )
        weights = tf.nest.flatten(list(zip(kernels, biases, strict=True)))
        return Network(self.design, self._shape, tf.nest.pack_sequence_as(self._start, weights))

    def predict(self, features: Rows) -> tuple[Rows, Rows]:
        """The raw outputs and the last hidden layer, with a column for each row of features."""
        raw, hidden = zip(*map(self._predict, in_parts(features)), strict=True)
        return np.hstack(raw), np.hstack(hidden)

    def forecasts(self, samples: Samples) -> Floats:
        changes = np.asarray(finish(COLUMNS, self.predict(samples.features)[0]))[: self.horizon].T
        return samples.levels(changes)

    def _outputs(self, features: Any) -> Any:
        return mean_of(COLUMNS, [self.network()], tf.transpose(features))

    @staticmethod
    def examples(samples: Samples) -> Examples:
        known = ~np.isnan(samples.changes)
        changes = np.clip(np.nan_to_num(samples.changes), -MOST_SPREADS, MOST_SPREADS)
        # Errors are scored in gas, not in spreads, so times with a larger spread weigh more.
        weights = known * (samples.spreads / samples.spreads.mean())[:, None].astype(np.float32)
        return Examples(samples.features, changes, weights)

    def _schedule(self, examples: int, updates: int) -> tuple[int, Floats]:
        """The learning rate warms up, and then decays along a cosine."""
        done = np.arange(updates)
        rise = np.minimum(1.0, (done + 1) / min(WARM_UP_UPDATES, 1 + updates / 10))
        rates = self.design.learning_rate * rise * (1 + np.cos(np.pi * done / updates)) / 2
        return self.design.batch_size, rates

    def _prepared(self, features: Any, truths: Any, weights: Any) -> Sequence[Any]:
        """In columns, and with noise for the loss: uniform numbers, then normal ones."""
        size = self.design.batch_size
        seed = tf.stack([self._seed, tf.cast(self._optimizer.iterations, tf.int32)])
        uniform = tf.random.stateless_uniform((sum(self._chances), size), seed, alg="philox")
        normal = tf.random.stateless_normal((self._shape.columns, size), ~seed, alg="philox")
        return *map(tf.transpose, (features, truths, weights)), uniform, normal

    def _loss(self, *batch: Any) -> Any:
        features, truths, weights, uniform, normal = batch
        all_die, one_dies, feature_drops, *unit_drops = tf.split(uniform, self._chances)
        dead = (all_die < ALL_DEAD_CHANCE) | (one_dies < DEAD_INPUT_CHANCE)
        dropout = self.design.dropout
        features = self._augment(features, dead, normal, _kept(feature_drops, dropout))
        kept = [_kept(each, min(dropout, 0.04 + 0.6 * dropout)) for each in unit_drops]
        forecast = finish(COLUMNS, mean_of(COLUMNS, [self.network()], features, kept).raw)
        return tf.reduce_mean(weights * _losses(truths, *tf.split(forecast, 3)))

    def _augment(self, features: Any, dead: Any, normal: Any, kept: Any) -> Any:
        """Simulate inputs that die or drift in gain. The target does neither."""
        owners, missing = self._scaler.owners, self._scaler.missing
        is_input = (np.arange(self._shape.columns) > 0).astype(np.float32)[:, None]
        dead = is_input * tf.cast(dead, tf.float32)
        gains = (1 - dead) * tf.exp(is_input * GAIN_JITTER * normal)
        changed = features * tf.gather(gains, owners) * kept
        shares = tf.maximum(features[missing], dead)
        return tf.concat([changed[: missing.start], shares, changed[missing.stop :]], 0)


def _kept(uniform: Any, dropout: float) -> Any:
    return tf.cast(uniform >= dropout, tf.float32) / (1 - dropout)


def _losses(truth: Any, mean: Any, below: Any, above: Any) -> Any:
    """Huber's for the mean, and the pinball loss for each edge of the interval."""
    size = tf.abs(truth - mean)
    near = tf.minimum(size, HUBER_SPREADS)
    error, tail = tf.stop_gradient(truth - mean), (1 - COVERAGE) / 2
    edges = tail * (below + above) + tf.nn.relu(-error - below) + tf.nn.relu(error - above)
    return near * (2 * size - near) + edges
