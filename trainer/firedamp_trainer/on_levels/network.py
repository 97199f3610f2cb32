"""The papers' networks, as Keras models from a scaled window to scaled levels."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from firedamp.units import Floats
from firedamp_trainer.learners.backend import keras, tf
from firedamp_trainer.on_levels.design import Design

layers, ops = keras.layers, keras.ops
RECURRENT = {"gru": layers.GRU, "lstm": layers.LSTM, "rnn": layers.SimpleRNN}
AVERAGED_SHARE = 0.2
"""The weights that are kept are the mean over this last share of the updates. At the papers'
fixed learning rates, the very last ones are off by a bias that feeding back would multiply."""
_UPDATES_A_CALL = 250
_PREDICT_ROWS = 1024


@dataclass(frozen=True)
class Network:
    design: Design
    weights: list[Any]

    def model(self, batch_size: int | None = None) -> keras.Model:
        """A flat window in, the whole horizon out."""
        design, core = self.design, _core(self.design, dropout=0.0)
        core.set_weights(self.weights)
        flat = keras.Input((design.window * design.inputs,), batch_size=batch_size)
        if design.outputs == design.horizon:
            return keras.Model(flat, core(flat))
        # The layer counts its steps by a sequence, of which the cell reads nothing.
        steps = ops.tile(flat[:, None, :1], (1, design.horizon, 1))
        ahead = layers.RNN(_FeedBack(core, design), return_sequences=True)
        return keras.Model(flat, ahead(steps, initial_state=[flat])[:, :, 0])

    def predict(self, windows: Floats) -> Floats:
        run = tf.function(self.model(), input_signature=[tf.TensorSpec([None, windows.shape[1]])])
        parts = np.array_split(windows.astype(np.float32), ceil(len(windows) / _PREDICT_ROWS))
        return np.concatenate([run(part).numpy() for part in parts]).astype(float)


def fit(
    design: Design,
    windows: Floats,
    truths: Floats,
    seed: int,
    advance: Callable[[int], object] = lambda updates: None,
) -> Network:
    """Least squares by minibatches. A truth that is NaN is passed over."""
    keras.utils.clear_session(free_memory=False)  # or each trial of a search leaves a graph behind
    keras.utils.set_random_seed(seed)
    core = _core(design, design.dropout)
    weights = core.trainable_variables
    optimizer = keras.optimizers.get(design.optimizer)
    optimizer.learning_rate = design.learning_rate
    optimizer.build(weights)
    totals = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
    x, y = (tf.constant(np.nan_to_num(each), tf.float32) for each in (windows, truths))
    known = tf.constant(~np.isnan(truths), tf.float32)

    def learn(batches: tf.Tensor, counts: tf.Tensor) -> None:
        for index in tf.range(len(batches)):
            rows = batches[index]
            with tf.GradientTape() as tape:
                misses = core(tf.gather(x, rows), training=True) - tf.gather(y, rows)
                loss = tf.reduce_mean(tf.gather(known, rows) * misses**2)
            optimizer.apply(tape.gradient(loss, weights), weights)
            for total, weight in zip(totals, weights, strict=True):
                total.assign_add(counts[index] * weight)

    batches = _batches(design, len(windows), seed)
    counts = (np.arange(len(batches)) >= int(len(batches) * (1 - AVERAGED_SHARE))).astype("f4")
    signature = [tf.TensorSpec([None, batches.shape[1]], tf.int64), tf.TensorSpec([None])]
    compiled = tf.function(learn, input_signature=signature)
    for start in range(0, len(batches), _UPDATES_A_CALL):
        part = slice(start, start + _UPDATES_A_CALL)
        compiled(batches[part], counts[part])
        advance(len(batches[part]))
        if not np.isfinite(weights[-1].numpy()).all():
            raise FloatingPointError("the training diverged")
    return Network(design, [total.numpy() / counts.sum() for total in totals])


def _batches(design: Design, samples: int, seed: int) -> Any:
    """Row numbers, a batch to a line, in a new order for each epoch."""
    random = np.random.default_rng(seed)
    updates, size = design.updates_for(samples), min(design.batch_size, samples)
    epochs = [random.permutation(samples) for _ in range(ceil(updates * size / samples))]
    return np.concatenate(epochs)[: updates * size].reshape(updates, size).astype(np.int64)


def _core(design: Design, dropout: float) -> keras.Model:
    hidden = flat = keras.Input((design.window * design.inputs,))
    if design.kind in RECURRENT:
        hidden = layers.Reshape((design.window, design.inputs))(flat)
    for remaining in reversed(range(design.layers)):
        if design.kind in RECURRENT:
            # Unrolled, since the converter cannot put this loop inside the horizon's.
            options = {"return_sequences": bool(remaining), "unroll": True}
            layer = RECURRENT[design.kind](design.units, design.activation, **options)
        else:
            layer = layers.Dense(design.units, design.activation)
        hidden = layers.Dropout(dropout)(layer(hidden)) if dropout else layer(hidden)
    return keras.Model(flat, layers.Dense(design.outputs)(hidden))


class _FeedBack(keras.layers.Layer):  # type: ignore[misc]
    """A cell whose state is the window. It slides on by one slot, which holds the prediction
    for the target and the newest value of every other input."""

    def __init__(self, core: keras.Model, design: Design) -> None:
        super().__init__()
        self.core, self.inputs_a_slot = core, design.inputs
        self.state_size, self.output_size = design.window * design.inputs, 1

    def build(self, input_shape: Any) -> None:
        """The core has its weights already."""

    def call(self, step: Any, states: Any) -> Any:
        (window,) = states
        predicted = self.core(window)
        kept = window[:, self.inputs_a_slot :]
        others = window[:, self.state_size - self.inputs_a_slot + 1 :]
        parts = [part for part in (kept, predicted, others) if part.shape[1]]
        return predicted, [ops.concatenate(parts, axis=1)]
