"""Arithmetic on a batch of vectors, which lie either in a matrix's columns or in its rows.

Training keeps them in columns, where each gate of a cell is one block of memory and an update
takes a third of the time. LiteRT's dense layer needs a row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from firedamp_trainer.learners.backend import keras, tf
from firedamp_trainer.learners.networks.architectures import Dense


@dataclass(frozen=True)
class Ops:
    axis: int
    """Along which a vector lies."""

    sigmoid, tanh = staticmethod(tf.sigmoid), staticmethod(tf.tanh)

    def dense(self, layer: Dense, *parts: Any) -> Any:
        if self.axis:
            return tf.matmul(self.join(parts), layer.kernel) + layer.bias
        return tf.matmul(layer.kernel, self.join(parts), transpose_a=True) + layer.bias[:, None]

    def activate(self, name: str, vectors: Any) -> Any:
        if name == "softmax":
            return tf.nn.softmax(vectors, self.axis)
        return keras.activations.get(name)(vectors)

    def join(self, parts: Sequence[Any]) -> Any:
        return tf.concat(parts, self.axis) if len(parts) > 1 else parts[0]

    def split(self, vectors: Any, sizes: int | Sequence[int]) -> Any:
        return tf.split(vectors, sizes, self.axis)

    def part(self, vectors: Any, entries: slice) -> Any:
        return vectors[:, entries] if self.axis else vectors[entries]

    def take(self, vectors: Any, entries: Any) -> Any:
        return tf.gather(vectors, entries, axis=self.axis)

    def zeros(self, size: int, like: Any) -> Any:
        return tf.zeros((1, size) if self.axis else (size, like.shape[1] or tf.shape(like)[1]))


COLUMNS, ONE_ROW = Ops(axis=0), Ops(axis=1)
