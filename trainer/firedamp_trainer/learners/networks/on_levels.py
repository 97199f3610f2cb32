"""The papers' networks: one step ahead on min-max levels, fed back over the horizon."""

from typing import Any

import numpy as np

from firedamp.forecast.on_levels import LevelScaler
from firedamp.units import Floats
from firedamp_trainer.learners.backend import keras, tf
from firedamp_trainer.learners.export import checked, convert
from firedamp_trainer.learners.networks.architectures import Recurrent
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.learners.networks.loop import (
    Examples,
    KerasNetwork,
    Schedule,
    in_parts,
    shuffled,
)
from firedamp_trainer.learners.networks.samples import Samples

layers, ops = keras.layers, keras.ops


class LevelsNetwork(KerasNetwork):
    """With one output it is fed back, and the target must be the first input.

    Where the target is no input there is nothing to feed back, so it has an output for each step.
    """

    # At the papers' fixed learning rates, the very last weights are off by a bias that feeding
    # back would multiply.
    AVERAGED_SHARE = 0.2

    def __init__(
        self, design: Design, scaler: LevelScaler, outputs: int, horizon: int, seed: int
    ) -> None:
        self._scaler, self._outputs, self._horizon, self._seed = scaler, outputs, horizon, seed
        self._inputs = len(scaler.inputs.columns)
        self._predict: Any = None
        keras.utils.clear_session(free_memory=False)  # or each trial leaves a graph behind
        keras.utils.set_random_seed(seed)
        self.model = _core(design, self._inputs, outputs, design.dropout)
        optimizer = keras.optimizers.get(design.optimizer)
        super().__init__(design, self.model.trainable_variables, optimizer)

    def features(self, samples: Samples) -> Floats:
        """The graph's inputs. The samples' windows may be longer than this network's."""
        windows = samples.features.reshape(len(samples), -1, self._inputs)
        return self._scaler.features(windows[:, -self.design.window :].astype(float))

    def predict(self, features: Floats) -> Floats:
        """Scaled levels for the whole horizon."""
        if self._predict is None:
            signature = [tf.TensorSpec([None, features.shape[1]])]
            self._predict = tf.function(self._whole_horizon(), signature, autograph=False)
        return np.concatenate([self._predict(part) for part in in_parts(features)]).astype(float)

    def forecasts(self, samples: Samples) -> Floats:
        return self._scaler.levels(self.predict(self.features(samples)))

    def export(self, features: Floats) -> bytes:
        """The graph is checked on some of these rows."""
        return checked(convert(self._whole_horizon(batch_size=1)), features, self.predict(features))

    def _examples(self, samples: Samples) -> Examples:
        self._predict = None  # it holds a copy of the weights
        truths = self._scaler.outputs(samples.truths[:, : self._outputs])
        features, known = np.nan_to_num(self.features(samples)), np.isfinite(truths).astype(float)
        return Examples(features, np.nan_to_num(truths), known)

    def _schedule(self, examples: int, updates: int) -> Schedule:
        random, size = np.random.default_rng(self._seed), min(self.design.batch_size, examples)
        rates = np.full(updates, self.design.learning_rate)
        return Schedule(shuffled(random, examples), size, rates)

    def _loss(self, *batch: Any) -> Any:
        features, truths, weights = batch
        return tf.reduce_mean(weights * (self.model(features, training=True) - truths) ** 2)

    def _whole_horizon(self, batch_size: int | None = None) -> keras.Model:
        """A copy without dropout: a flat window in, the whole horizon out."""
        core = _core(self.design, self._inputs, self._outputs, dropout=0.0)
        core.set_weights(self.model.get_weights())
        flat = keras.Input(core.input_shape[1:], batch_size=batch_size)
        if self._outputs == self._horizon:
            return keras.Model(flat, core(flat))
        # The layer counts its steps by a sequence, of which the cell reads nothing.
        steps = ops.tile(flat[:, None, :1], (1, self._horizon, 1))
        ahead = layers.RNN(_FeedBack(core, self._inputs), return_sequences=True)
        return keras.Model(flat, ahead(steps, initial_state=[flat])[:, :, 0])


def _core(design: Design, inputs: int, outputs: int, dropout: float) -> keras.Model:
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
        hidden = layers.Dropout(dropout)(layer(hidden)) if dropout else layer(hidden)
    return keras.Model(flat, layers.Dense(outputs)(hidden))


class _FeedBack(keras.layers.Layer):  # type: ignore[misc]
    """A cell whose state is the window. It slides on by one slot, which holds the prediction
    for the target and the newest value of every other input."""

    def __init__(self, core: keras.Model, inputs: int) -> None:
        super().__init__()
        self.core, self.inputs_a_slot = core, inputs
        self.state_size, self.output_size = core.input_shape[1], 1

    def build(self, input_shape: Any) -> None:
        """The core has its weights already."""

    def call(self, step: Any, states: Any) -> Any:
        (window,) = states
        predicted = self.core(window)
        kept = window[:, self.inputs_a_slot :]
        others = window[:, self.state_size - self.inputs_a_slot + 1 :]
        parts = [part for part in (kept, predicted, others) if part.shape[1]]
        return predicted, [ops.concatenate(parts, axis=1)]
