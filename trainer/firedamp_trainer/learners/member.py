"""One default network and its training."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from firedamp.forecast.bands import COVERAGE
from firedamp.stream.scaler import Scaler
from firedamp_trainer.forecasting.samples import Samples
from firedamp_trainer.learners.backend import keras, tf
from firedamp_trainer.learners.design import Design, Shape
from firedamp_trainer.learners.networks import Network, finish

Rows: TypeAlias = NDArray[np.float32]

HUBER_UNITS = 5.0
"""Beyond this an error counts linearly, so that calibration spikes do not steer the training."""
MOST_UNITS = 50.0
DEAD_INPUT_CHANCE, ALL_DEAD_CHANCE = 0.1, 0.03
GAIN_JITTER = 0.15
"""How strongly one head answers another changes as the face advances and the heads are moved."""
WARM_UP_UPDATES = 50
COMPILED_FROM_UPDATES = 400
"""XLA takes seconds to compile a step, and then runs it several times faster."""
_PREDICTED_ROWS = 4096


class Member:
    def __init__(self, scaler: Scaler, horizon: int, design: Design, seed: int) -> None:
        self.design, self._scaler = design, scaler
        self.shape = Shape(len(scaler.owners), scaler.lags, len(scaler.spreads), horizon)
        self._random = np.random.default_rng([seed, *design.kind.encode()])
        keras.utils.set_random_seed(int(self._random.integers(2**31)))
        self.network = Network(self.shape, design)
        settings = {"global_clipnorm": 1.0, "weight_decay": design.weight_decay}
        self._optimizer = keras.optimizers.get({"class_name": design.optimizer, "config": settings})
        self._optimizer.exclude_from_weight_decay(var_names=["bias"])
        self._optimizer.build(self.network.trainable_variables)
        self._update = tf.function(self._step, jit_compile=design.updates >= COMPILED_FROM_UPDATES)
        self._apply = tf.function(self.network, reduce_retracing=True)

    def fit(self, samples: Samples, updates: int, tick: Callable[[], object]) -> None:
        """Go on from the present weights, with a learning rate that rises and then dies away."""
        known = ~np.isnan(samples.changes)
        changes = np.clip(np.nan_to_num(samples.changes), -MOST_UNITS, MOST_UNITS)
        # Errors are scored in gas, not in spreads, so restless times matter more.
        weights = known * (samples.units / samples.units.mean())[:, None].astype(np.float32)
        for update in range(updates):
            rise = min(1.0, (update + 1) / min(WARM_UP_UPDATES, 1 + updates / 10))
            rate = self.design.learning_rate * rise * (1 + np.cos(np.pi * update / updates)) / 2
            rows = self._random.integers(len(samples), size=self.design.batch_size)
            features = self._roughen(samples.features[rows])
            self._update(features, changes[rows], weights[rows], np.array(rate, np.float32))
            tick()
        if not np.isfinite(self.predict(samples.features[:64])[0]).all():
            raise FloatingPointError("the training diverged")

    def predict(self, features: Rows) -> tuple[Rows, Rows]:
        """The raw outputs, and the last hidden layer."""
        starts = range(0, len(features), _PREDICTED_ROWS)
        parts = [self._apply(features[start : start + _PREDICTED_ROWS]) for start in starts]
        raw, hidden = (np.concatenate(part) for part in zip(*parts, strict=True))
        return raw, hidden

    def forecast(self, features: Rows) -> Rows:
        return np.asarray(finish(self.predict(features)[0]))

    def _roughen(self, features: Rows) -> Rows:
        """Show the network what a mine will: inputs that die, drift in gain, or say little."""
        random, scaler, dropout = self._random, self._scaler, self.design.dropout
        size = (len(features), self.shape.columns)
        dead = random.random(size) < DEAD_INPUT_CHANCE
        dead |= random.random((len(features), 1)) < ALL_DEAD_CHANCE
        gains = np.where(dead, 0, np.exp(random.normal(0, GAIN_JITTER, size))).astype(np.float32)
        dead[:, 0], gains[:, 0] = False, 1
        kept = random.random(features.shape, np.float32) >= dropout
        rough = (features * gains[:, scaler.owners] * kept / (1 - dropout)).astype(np.float32)
        rough[:, scaler.missing] = np.maximum(features[:, scaler.missing], dead)
        return rough

    def _step(self, features: Any, changes: Any, weights: Any, rate: Any) -> None:
        variables = self.network.trainable_variables
        with tf.GradientTape() as tape:
            forecast = finish(self.network(features, training=True).raw)
            loss = tf.reduce_mean(weights * _losses(changes, *tf.split(forecast, 3, axis=1)))
        self._optimizer.learning_rate.assign(rate)
        self._optimizer.apply(tape.gradient(loss, variables), variables)


def _losses(truth: Any, mean: Any, below: Any, above: Any) -> Any:
    """Huber's for the mean, and the pinball loss for each edge of the interval."""
    size = tf.abs(truth - mean)
    near = tf.minimum(size, HUBER_UNITS)
    error, tail = tf.stop_gradient(truth - mean), (1 - COVERAGE) / 2
    edges = tail * (below + above) + tf.nn.relu(-error - below) + tf.nn.relu(error - above)
    return near * (2 * size - near) + edges
