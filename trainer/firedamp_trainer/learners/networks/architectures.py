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

    @abstractmethod
    def step(self, ops: "Ops", cell: Sequence[Dense], given: Any, memory: list[Any]) -> list[Any]:
        """The next memory. Each dense layer reads the input and one vector of the cell's size."""

    @abstractmethod
    def keras_cell(self, keras: Any, units: int, activation: str) -> Any:
        """For the papers' networks, which are made of Keras's own layers."""


Architecture: TypeAlias = FeedForward | Recurrent


class SimpleRnn(Recurrent):
    GATES = ((0,),)

    def step(self, ops: "Ops", cell: Sequence[Dense], given: Any, memory: list[Any]) -> list[Any]:
        return [ops.tanh(ops.dense(cell[0], given, memory[0]))]

    def keras_cell(self, keras: Any, units: int, activation: str) -> Any:
        return keras.layers.SimpleRNNCell(units, activation)


class Gru(Recurrent):
    GATES = ((0, 0), (0,))

    def step(self, ops: "Ops", cell: Sequence[Dense], given: Any, memory: list[Any]) -> list[Any]:
        (output,) = memory
        update, reset = ops.split(ops.sigmoid(ops.dense(cell[0], given, output)), 2)
        candidate = ops.tanh(ops.dense(cell[1], given, reset * output))
        return [candidate + update * (output - candidate)]

    def keras_cell(self, keras: Any, units: int, activation: str) -> Any:
        return keras.layers.GRUCell(units, activation)


class Lstm(Recurrent):
    GATES, MEMORIES = ((0, 1, 0, 0),), 2

    def step(self, ops: "Ops", cell: Sequence[Dense], given: Any, memory: list[Any]) -> list[Any]:
        output, carry = memory
        write, keep, candidate, show = ops.split(ops.dense(cell[0], given, output), 4)
        carry = ops.sigmoid(keep) * carry + ops.sigmoid(write) * ops.tanh(candidate)
        return [ops.sigmoid(show) * ops.tanh(carry), carry]

    def keras_cell(self, keras: Any, units: int, activation: str) -> Any:
        return keras.layers.LSTMCell(units, activation)
