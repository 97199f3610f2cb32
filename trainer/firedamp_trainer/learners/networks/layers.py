"""The default networks' layers. All read the online scaler's features and share one output.

    features ─┬─ lags ── recurrent encoder ─┐
              ├─────────────────────────────┴─ dense ── dense ── decoder ─┬─ the horizon
              └─ linear shortcut ─────────────────────────────────────────┘

The decoder of a GRU, LSTM or RNN goes point by point: each step is fed the change predicted so far,
and adds to it. BP has neither encoder nor decoder, and gives all the steps from one layer.

The same functions are trained, and traced into the graph.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from firedamp_trainer.learners.backend import tf
from firedamp_trainer.learners.networks.architectures import Dense, Recurrent
from firedamp_trainer.learners.networks.design import Design
from firedamp_trainer.learners.networks.ops import Ops

LEAST_WIDTH = 0.02
S = TypeVar("S")


class Dimensions(NamedTuple):
    features: int
    lags: int
    columns: int
    horizon: int


class Weights(NamedTuple):
    encoder: list[list[Dense]]
    """A stack of cells."""
    dense: list[Dense]
    decoder: list[Dense]
    """One cell."""
    head: Dense
    shortcut: Dense


class Network(NamedTuple):
    design: Design
    shape: Dimensions
    weights: Weights


class Outputs(NamedTuple):
    raw: Any
    """Each step's increment, then its width below and its width above, before `finish`."""
    hidden: Any


def starting_weights(design: Design, shape: Dimensions, random: np.random.Generator) -> Weights:
    """An encoder has the design's `units`, a decoder twice as many, and the widest layer 4 times.

    As in Keras, kernels start by Glorot's rule, and the recurrent ones orthogonal.
    """
    kind, units, width, raws = (
        design.architecture,
        design.units,
        2 * design.units,
        3 * shape.horizon,
    )

    def dense(inputs: int, outputs: int, gain: float = 1.0) -> Dense:
        most = gain * np.sqrt(6 / (inputs + outputs))
        return Dense(random.uniform(-most, most, (inputs, outputs)), np.zeros(outputs))

    def gates(inputs: int, size: int, biases: Sequence[float]) -> Dense:
        bias = np.repeat(biases, size)
        recurrent = np.linalg.qr(random.normal(size=(len(bias), size)))[0].T
        return Dense(np.vstack([dense(inputs, len(bias)).kernel, recurrent]), bias)

    shortcut = dense(shape.features, raws, gain=0)
    if not isinstance(kind, Recurrent):
        sizes = [shape.features, *[2 * width] * design.layers, width]
        return Weights(
            [], [dense(*pair) for pair in pairwise(sizes)], [], dense(width, raws, 0), shortcut
        )
    given = [shape.columns, *[units] * (design.layers - 1)]
    return Weights(
        encoder=[[gates(inputs, units, biases) for biases in kind.GATES] for inputs in given],
        dense=[dense(shape.features + units, 2 * width), dense(2 * width, width)],
        decoder=[gates(1, width, biases) for biases in kind.GATES],
        head=dense(width, 3, gain=0.2),
        shortcut=shortcut,
    )


def mean_of(
    ops: Ops, networks: Sequence[Network], features: Any, dropout: Sequence[Any] = ()
) -> Outputs:
    """The networks' mean, short of `finish`, and all their last hidden layers.

    In training, `dropout` holds the factors on each dense layer's outputs.
    """
    raws, hidden = zip(*(_outputs(ops, each, features, dropout) for each in networks), strict=True)
    shortcuts = zip(*(network.weights.shortcut for network in networks), strict=True)
    shortcut = ops.dense(Dense(*(sum(rest, first) for first, *rest in shortcuts)), features)
    return Outputs(sum(raws, shortcut) / len(networks), ops.join(hidden))


def finish(ops: Ops, raw: Any, trust: float = 1.0) -> Any:
    """The horizon's changes, then the widths below them, then the widths above."""
    steps = raw.shape[ops.axis] // 3
    increments, widths = ops.split(raw, [steps, 2 * steps])
    summing = Dense(trust * _gain(steps) * np.tri(steps, dtype="f").T, np.zeros(steps, "f"))
    return ops.join([ops.dense(summing, increments), tf.nn.softplus(widths) + LEAST_WIDTH])


def _gain(steps: int) -> float:
    """So that a whole horizon's change is of the size of one raw output."""
    return float(steps**-0.5)


def _outputs(ops: Ops, network: Network, features: Any, dropout: Sequence[Any]) -> Outputs:
    """Without the shortcut."""
    kind, flow = network.design.architecture, features
    if isinstance(kind, Recurrent):
        flow = ops.join([features, _encode(ops, kind, network, features)])
    for depth, layer in enumerate(network.weights.dense):
        flow = ops.activate(network.design.activation, ops.dense(layer, flow))
        flow = flow * dropout[depth] if dropout else flow
    if isinstance(kind, Recurrent):
        return Outputs(_decode(ops, kind, network, flow), flow)
    return Outputs(ops.dense(network.weights.head, flow), flow)


def repeat(step: Callable[[Any, S], S], state: S, count: int) -> S:
    """`step` is given the number of its turn."""
    last: S = tf.while_loop(
        lambda *_: True,
        lambda turn, state: (turn + 1, step(turn, state)),
        (0, state),
        maximum_iterations=count,
    )[1]
    return last


def _encode(ops: Ops, kind: Recurrent, network: Network, features: Any) -> Any:
    """The encoder's last output. It reads the oldest lag first, which the features hold last."""
    design, shape, weights = network
    lags = np.arange(shape.lags * shape.columns, dtype=np.int32).reshape(shape.lags, -1)[::-1]

    def step(turn: Any, memories: list[Any]) -> list[Any]:
        flow, updated = ops.take(features, tf.gather(lags, turn)), []
        for cell, memory in zip(weights.encoder, memories, strict=True):
            updated.append(kind.step(ops, cell, flow, memory))
            flow = updated[-1][0]
        return updated

    blank = [[ops.zeros(design.units, features)] * kind.MEMORIES] * design.layers
    return repeat(step, blank, shape.lags)[-1][0]


def _decode(ops: Ops, kind: Recurrent, network: Network, hidden: Any) -> Any:
    """From the hidden layer to the horizon's raw outputs, point by point.

    For a list that grows, LiteRT plans its memory anew at every step. So this loop shifts its
    outputs through a buffer of fixed size, which is several times faster.
    """
    steps, weights = network.shape.horizon, network.weights

    def step(_turn: Any, state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        buffer, change, memory = state
        memory = kind.step(ops, weights.decoder, change, memory)
        raw = ops.dense(weights.head, memory[0])
        buffer = ops.join([ops.part(buffer, slice(3, None)), raw])
        return buffer, change + _gain(steps) * ops.part(raw, slice(1)), memory

    memory = [ops.tanh(hidden), hidden][: kind.MEMORIES]
    buffer, *_ = repeat(step, (ops.zeros(3 * steps, hidden), ops.zeros(1, hidden), memory), steps)
    return ops.take(buffer, np.arange(3 * steps, dtype=np.int32).reshape(steps, 3).T.ravel())
