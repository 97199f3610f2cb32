"""Keras's recurrent cells, each as one product of matrices and its gates, for the export.

On vectors this short, every op costs the gateway about the same time and memory, whatever it does.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from firedamp_trainer.learners.backend import keras

ops = keras.ops
Cell: TypeAlias = Callable[[Any, list[Any]], tuple[Any, Any]]
"""(input, memory) -> (output, memory)"""


def fused(cell: Any) -> Cell:
    """A cell that has no shorter form here is left as it is."""
    fuse = {keras.layers.GRUCell: _gru, keras.layers.LSTMCell: _lstm}.get(type(cell))
    return fuse(*cell.get_weights()) if fuse else cell


def _gates(parts: list[Any], kernel: Any, bias: Any) -> Any:
    return ops.split(ops.matmul(ops.concatenate(parts, 1), kernel) + bias, 4, 1)


def _gru(kernel: Any, recurrent: Any, biases: Any) -> Cell:
    """The reset gate acts on the memory's part of the candidate alone, so that part stays apart."""

    def spread(weights: Any, place: int) -> Any:
        update, reset, candidate = np.split(weights, 3, -1)
        return np.hstack([update, reset, candidate * (place == 0), candidate * (place == 1)])

    matrix = np.vstack([spread(kernel, 0), spread(recurrent, 1)])
    bias = spread(biases[0], 0) + spread(biases[1], 1)

    def step(given: Any, memory: list[Any]) -> tuple[Any, Any]:
        update, reset, new, remembered = _gates([given, memory[0]], matrix, bias)
        candidate = ops.tanh(new + ops.sigmoid(reset) * remembered)
        output = candidate + ops.sigmoid(update) * (memory[0] - candidate)
        return output, [output]

    return step


def _lstm(kernel: Any, recurrent: Any, bias: Any) -> Cell:
    matrix = np.vstack([kernel, recurrent])

    def step(given: Any, memory: list[Any]) -> tuple[Any, Any]:
        write, keep, candidate, show = _gates([given, memory[0]], matrix, bias)
        carry = ops.sigmoid(keep) * memory[1] + ops.sigmoid(write) * ops.tanh(candidate)
        output = ops.sigmoid(show) * ops.tanh(carry)
        return output, [output, carry]

    return step
