"""To TFLite. No graph is used before LiteRT has given the same answers as what was trained."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firedamp.models.runner import Runner
from firedamp.units import Floats
from firedamp_trainer.learners.backend import keras, silenced_stderr, tf
from firedamp_trainer.learners.estimators.regression import Regression

CHECKED_ROWS, CHECKED_ESTIMATES = 64, 200
TOLERANCE = 1e-4


class ExportError(RuntimeError):
    """The converter has made a graph that is not what was trained."""


def convert_function(function: Callable[[Any], Any], inputs: int) -> bytes:
    """From one row of so many inputs to one row. Check the result.

    Its weights must be constants, since variables within a loop give a graph of NaN.
    """
    traced = tf.function(function, [tf.TensorSpec([1, inputs])], autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]  # no gateway has Flex
    with silenced_stderr():
        return bytes(converter.convert())


def checked(graph: bytes, inputs: NDArray[np.floating], expected: NDArray[np.floating]) -> bytes:
    """`expected` is what the trained network gives for the rows of `inputs`."""
    run = Runner(graph)
    for row in np.unique(np.linspace(0, len(inputs) - 1, CHECKED_ROWS).astype(int)):
        given, wanted = run(inputs[row].ravel()), expected[row].ravel()
        if not np.abs(given - wanted).max() <= TOLERANCE * max(1.0, np.abs(wanted).max()):
            raise ExportError(f"LiteRT gives {given} where the network gives {wanted}")
    return graph


def export_regression(regression: Regression, rows: Floats) -> bytes:
    """Scaled inputs in, the mean and the variance out.

    For these rows, LiteRT must give what was scored, to a small part of its error.
    """
    graph = convert_function(lambda row: regression(row, keras.ops), rows.shape[1])
    rows, runner = rows[:: len(rows) // CHECKED_ESTIMATES + 1], Runner(graph)
    (means, variances), served = regression(rows).T, np.array([runner(row) for row in rows]).T
    allowed = 0.05 * np.sqrt(variances) + 1e-3
    drifts = np.abs([served[0] - means, np.sqrt(served[1]) - np.sqrt(variances)])
    if not (drifts <= allowed).all():
        raise ArithmeticError(f"the graph strays from the fitted model by {drifts.max():.3g}")
    return graph
