"""The kinds of network. Each is handed its ops, so that the catalogue needs no TensorFlow."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from firedamp_trainer.learners.networks.ops import Ops


class Dense(NamedTuple):
    """A dense layer's weights."""

    kernel: Any
    bias: Any


class FeedForward:
    """Dense layers alone, which the papers call a BP network."""


class Recurrent(ABC):
    GATES: ClassVar[Sequence[Sequence[float]]]
    """For each dense layer in a cell, the bias that each of its gates starts from."""
    MEMORIES: ClassVar[int] = 1
    """How many vectors a cell keeps. The first is its output."""
    KERAS_CELL: ClassVar[str]

    @abstractmethod
    def step(self, ops: "Ops", cell: Sequence[Dense], given: Any, memory: list[Any]) -> list[Any]:
        """The next memory. Each dense layer reads the input and one vector of the cell's size."""

    def keras_cell(self, keras: Any, units: int, activation: str) -> Any:
        """For the papers' networks, which are made of Keras's own layers."""
        return getattr(keras.layers, self.KERAS_CELL)(units, activation)


Architecture: TypeAlias = FeedForward | Recurrent


class SimpleRnn(Recurrent):
    GATES, KERAS_CELL = ((0,),), "SimpleRNNCell"

    def step(self, ops: "Ops", cell: Sequence[Dense], given: Any, memory: list[Any]) -> list[Any]:
        return [ops.tanh(ops.dense(cell[0], given, memory[0]))]


class Gru(Recurrent):
    GATES, KERAS_CELL = ((0, 0), (0,)), "GRUCell"

    def step(self, ops: "Ops", cell: Sequence[Dense], given: Any, memory: list[Any]) -> list[Any]:
        (output,) = memory
        update, reset = ops.split(ops.sigmoid(ops.dense(cell[0], given, output)), 2)
        candidate = ops.tanh(ops.dense(cell[1], given, reset * output))
        return [candidate + update * (output - candidate)]


class Lstm(Recurrent):
    GATES, MEMORIES, KERAS_CELL = ((0, 1, 0, 0),), 2, "LSTMCell"

    def step(self, ops: "Ops", cell: Sequence[Dense], given: Any, memory: list[Any]) -> list[Any]:
        output, carry = memory
        write, keep, candidate, show = ops.split(ops.dense(cell[0], given, output), 4)
        carry = ops.sigmoid(keep) * carry + ops.sigmoid(write) * ops.tanh(candidate)
        return [ops.sigmoid(show) * ops.tanh(carry), carry]
