"""To TFLite. No graph is used before LiteRT has given the same answers as what was trained."""

from collections.abc import Callable
from typing import Any

import numpy as np

from firedamp.models.runner import Runner
from firedamp_trainer.learners.backend import keras, silenced_stderr, tf
from firedamp_trainer.learners.estimators.regression import Regression
from firedamp_trainer.learners.networks.samples import Rows

CHECKED_ROWS = 200
TOLERANCE = 1e-4


class ExportError(RuntimeError):
    """The converter has made a graph that is not what was trained."""


def convert_function(function: Callable[[Any], Any], inputs: int) -> bytes:
    """From one row of so many inputs to one row. Check the result.

    The converter takes only built-in operators, which is all that a gateway has.
    The weights must be constants, since variables within a loop give a graph of NaN.
    """
    traced = tf.function(function, [tf.TensorSpec([1, inputs])], autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()])
    with silenced_stderr():
        return bytes(converter.convert())


def checked(graph: bytes, inputs: Rows, expected: Rows, allowed: Rows | None = None) -> bytes:
    """`expected` is what the trained model gives for the rows of `inputs`.

    `allowed` is how far each answer may be from that, if more than rounding explains.
    """
    if allowed is None:
        allowed = TOLERANCE * np.abs(expected).max(axis=1, initial=1)
    run = Runner(graph)
    for row in range(0, len(inputs), len(inputs) // CHECKED_ROWS + 1):
        if not (np.abs((given := run(inputs[row])) - expected[row]) <= allowed[row]).all():
            raise ExportError(f"LiteRT gives {given} where the model gives {expected[row]}")
    return graph


def export_regression(regression: Regression, rows: Rows) -> bytes:
    """Scaled inputs in, the mean and the variance out.

    For these rows, LiteRT must give what was scored, to a small part of its error.
    """
    graph = convert_function(lambda row: regression(row, keras.ops), rows.shape[1])
    expected = regression(rows)
    deviations = np.sqrt(expected[:, 1:])
    allowed = 0.05 * deviations + 1e-3
    return checked(
        graph, rows, expected, np.hstack([allowed, allowed * (2 * deviations + allowed)])
    )
