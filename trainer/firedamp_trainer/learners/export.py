"""Keras to TFLite. No graph leaves here before LiteRT has given the same answers as Keras."""

import numpy as np
from numpy.typing import NDArray

from firedamp.models import Runner
from firedamp_trainer.learners.backend import hushed, keras, tf

CHECKED_ROWS = 64
TOLERANCE = 1e-4


class ExportError(RuntimeError):
    """The converter has made a graph that is not the network."""


def convert(model: keras.Model) -> bytes:
    """A model that has one input, one output, a batch size of 1 and no dropout. Check the result.

    Other ways of converting need Flex ops, which the gateway lacks, or succeed and then return NaN.
    """
    with hushed():
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        return bytes(converter.convert())


def export(
    model: keras.Model, inputs: NDArray[np.floating], expected: NDArray[np.floating]
) -> bytes:
    """`expected` is what the trained network gives for the rows of `inputs`."""
    graph = convert(model)
    run = Runner(graph)
    for row in np.unique(np.linspace(0, len(inputs) - 1, CHECKED_ROWS).astype(int)):
        given, wanted = run(inputs[row].ravel()), expected[row].ravel()
        if not np.abs(given - wanted).max() <= TOLERANCE * max(1.0, np.abs(wanted).max()):
            raise ExportError(f"LiteRT gives {given} where Keras gives {wanted}")
    return graph
