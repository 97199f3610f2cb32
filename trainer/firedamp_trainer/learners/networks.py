"""The default networks, in Keras. All read the online scaler's features and share one output.

    features ─┬─ lags ── recurrent encoder ─┐
              ├─────────────────────────────┴─ dense ── dense ── decoder ─┬─ the horizon
              └─ linear shortcut ─────────────────────────────────────────┘

The decoder of a GRU, LSTM or RNN goes point by point: each step is fed the change predicted so far,
and adds to it. BP has neither encoder nor decoder, and gives all the steps from one layer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firedamp_trainer.learners.backend import keras
from firedamp_trainer.learners.design import Design, Shape

LEAST_WIDTH = 0.02
_RECURRENT = {
    "gru": (keras.layers.GRU, keras.layers.GRUCell),
    "lstm": (keras.layers.LSTM, keras.layers.LSTMCell),
    "rnn": (keras.layers.SimpleRNN, keras.layers.SimpleRNNCell),
}
ops = keras.ops


class Decoder(keras.layers.Layer):  # type: ignore[misc]
    """From a hidden layer to the horizon, point by point: an increment and two raw widths a step.

    `keras.layers.RNN` gathers its outputs in a list that grows, for which LiteRT plans its memory
    anew at every step. This loop shifts them through a buffer of fixed size, several times faster.
    """

    def __init__(self, cell: Any, horizon: int, gain: float) -> None:
        super().__init__()
        self.cell, self.horizon, self.gain = cell, horizon, gain
        self.head = keras.layers.Dense(3, kernel_initializer=keras.initializers.RandomNormal())

    def build(self, shape: Sequence[int]) -> None:
        self.cell.build((None, 1))
        self.head.build(shape)

    def compute_output_shape(self, shape: Sequence[int]) -> tuple[int, int]:
        return shape[0], 3 * self.horizon

    def call(self, hidden: Any) -> Any:
        def step(change: Any, memory: list[Any], steps: Any) -> tuple[Any, list[Any], Any]:
            output, memory = self.cell(change, memory)
            raw = self.head(output)
            steps = ops.concatenate([steps[:, 3:], raw], 1)
            return change + self.gain * raw[:, :1], keras.tree.flatten(memory), steps

        memory = [ops.tanh(hidden), hidden][: np.size(self.cell.state_size)]
        nought = ops.zeros_like(hidden[:, :1])
        state = (nought, memory, ops.tile(nought, (1, 3 * self.horizon)))
        *_, steps = ops.while_loop(lambda *_: True, step, state, self.horizon)
        steps = ops.transpose(ops.reshape(steps, (-1, self.horizon, 3)), (0, 2, 1))
        return ops.reshape(steps, (-1, 3 * self.horizon))


@dataclass(frozen=True)
class Outputs:
    forecast: Any
    """The horizon's changes, then the widths below them, then the widths above."""
    hidden: Any


def network(features: Any, shape: Shape, design: Design) -> Outputs:
    """Lay one network on a Keras tensor. Without dropout it has the same weights, in order."""
    layers, steps, width = keras.layers, shape.horizon, 2 * design.units
    gain = steps**-0.5  # so that a whole horizon's change is of the size of one raw output
    hidden = features
    if recurrent := _RECURRENT.get(design.kind):
        lags = ops.reshape(
            features[:, : shape.lags * shape.columns], (-1, shape.lags, shape.columns)
        )
        lags = ops.flip(lags, 1)
        for below_top in reversed(range(design.layers)):
            lags = recurrent[0](design.units, return_sequences=bool(below_top))(lags)
        hidden = ops.concatenate([features, lags], 1)
    for units in [2 * width] * (1 if recurrent else design.layers) + [width]:
        hidden = layers.Dense(units, design.activation)(hidden)
        if design.hidden_dropout:
            hidden = layers.Dropout(design.hidden_dropout)(hidden)

    if recurrent:
        raw = Decoder(recurrent[1](width), steps, gain)(hidden)
    else:
        raw = layers.Dense(3 * steps, kernel_initializer="zeros")(hidden)
    raw += layers.Dense(3 * steps, use_bias=False, kernel_initializer="zeros")(features)
    changes = ops.matmul(raw[:, :steps], gain * np.tri(steps, dtype="float32").T)
    widths = ops.softplus(raw[:, steps:]) + LEAST_WIDTH
    return Outputs(ops.concatenate([changes, widths], 1), hidden)


def build(shape: Shape, design: Design, batch_size: int | None = None) -> keras.Model:
    features = keras.Input((shape.features,), batch_size)
    outputs = network(features, shape, design)
    return keras.Model(features, [outputs.forecast, outputs.hidden])
