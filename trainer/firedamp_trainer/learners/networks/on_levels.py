"""The papers' networks: one step ahead on min-max levels, fed back over the horizon."""

from math import exp
from typing import Any

import numpy as np

from firedamp.forecast.on_levels import LevelScaler
from firedamp.units import Floats
from firedamp_trainer.learners.backend import keras, tf
from firedamp_trainer.learners.export import checked, convert_function
from firedamp_trainer.learners.networks.architectures import Recurrent
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.learners.networks.layers import repeat
from firedamp_trainer.learners.networks.loop import Examples, KerasNetwork, in_parts
from firedamp_trainer.learners.networks.samples import Samples

layers = keras.layers
AVERAGED_SHARE = 0.1
"""Of the updates: the time constant of the weights' moving average."""


class LevelsNetwork(KerasNetwork):
    """With one output it is fed back, and the target must be the first input.

    Where the target is no input there is nothing to feed back, so it has an output for each step.
    """

    def __init__(
        self, design: Design, scaler: LevelScaler, outputs: int, horizon: int, seed: int
    ) -> None:
        self._scaler, self._outputs, self._horizon = scaler, outputs, horizon
        self._inputs = len(scaler.inputs.columns)
        self._random = np.random.default_rng(seed)
        keras.utils.clear_session(free_memory=False)  # or each trial leaves a graph behind
        keras.utils.set_random_seed(seed)
        self.model = _core(design, self._inputs, outputs)
        # At the papers' fixed learning rates, the very last weights are off by a bias that feeding
        # back would multiply. So their moving average is kept.
        averaging = {"use_ema": True, "ema_momentum": exp(-1 / (AVERAGED_SHARE * design.updates))}
        optimizer = keras.optimizers.get({"class_name": design.optimizer, "config": averaging})
        super().__init__(design, self.model.trainable_variables, optimizer)
        signature = [tf.TensorSpec(self.model.input_shape)]
        self._predict = tf.function(self._whole_horizon, signature, autograph=False)

    def features(self, samples: Samples) -> Floats:
        """The graph's inputs. The samples' windows may be longer than this network's."""
        windows = samples.features.reshape(len(samples), -1, self._inputs)
        return self._scaler.features(windows[:, -self.design.window :].astype(float))

    def predict(self, features: Floats) -> Floats:
        """Scaled levels for the whole horizon."""
        return np.concatenate([self._predict(part) for part in in_parts(features)]).astype(float)

    def forecasts(self, samples: Samples) -> Floats:
        return self._scaler.levels(self.predict(self.features(samples)))

    def export(self, features: Floats) -> bytes:
        """The graph is checked on some of these rows."""
        constants = [(each, each.numpy()) for each in self.model.weights]
        with keras.StatelessScope(constants):
            graph = convert_function(self._whole_horizon, features.shape[1])
        return checked(graph, features, self.predict(features))

    def examples(self, samples: Samples) -> Examples:
        truths = self._scaler.outputs(samples.truths[:, : self._outputs])
        features, known = np.nan_to_num(self.features(samples)), np.isfinite(truths).astype(float)
        return Examples(features, np.nan_to_num(truths), known)

    def _schedule(self, examples: int, updates: int) -> tuple[int, Floats]:
        return min(self.design.batch_size, examples), np.full(updates, self.design.learning_rate)

    def _loss(self, *batch: Any) -> Any:
        features, truths, weights = batch
        return tf.reduce_mean(weights * (self.model(features, training=True) - truths) ** 2)

    def _whole_horizon(self, window: Any) -> Any:
        """At each step the flat window slides on by one slot.

        That holds the prediction for the target, and the newest value of every other input.
        """
        if self._outputs == self._horizon:
            return self.model(window)

        def step(_turn: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
            window, ahead = state
            predicted, newest = self.model(window), window[:, -self._inputs :]
            parts = window[:, self._inputs :], predicted, newest[:, 1:]
            slid = tf.concat([part for part in parts if part.shape[1]], 1)  # none may be empty
            return slid, tf.concat([ahead[:, 1:], predicted], 1)

        return repeat(step, (window, tf.tile(window[:, :1], (1, self._horizon))), self._horizon)[1]


def _core(design: Design, inputs: int, outputs: int) -> keras.Model:
    hidden = flat = keras.Input((design.window * inputs,))
    if isinstance(kind := design.architecture, Recurrent):
        hidden = layers.Reshape((design.window, inputs))(flat)
    for remaining in reversed(range(design.layers)):
        if isinstance(kind, Recurrent):
            cell = kind.keras_cell(keras, design.units, design.activation)
            # Unrolled, since the converter cannot put this loop inside the horizon's.
            layer = layers.RNN(cell, return_sequences=bool(remaining), unroll=True)
        else:
            layer = layers.Dense(design.units, design.activation)
        hidden = layers.Dropout(design.dropout)(layer(hidden)) if design.dropout else layer(hidden)
    return keras.Model(flat, layers.Dense(outputs)(hidden))
