"""Run a TFLite graph with one input and one output."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from firedamp.forecast.model import Vector


class Runner:
    """A `Predictor`. It is not thread-safe, but keeps nothing between calls."""

    def __init__(self, graph: bytes) -> None:
        # On graphs this small, XNNPACK costs memory and a log line, and saves little.
        interpreter = Interpreter(
            model_content=graph,
            num_threads=1,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()
        (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
        self._interpreter = interpreter
        # LiteRT refuses to run while a view of its buffers lives, so these make one on demand.
        self._input = interpreter.tensor(source["index"])
        self._output = interpreter.tensor(result["index"])

    def __call__(self, features: NDArray[np.floating]) -> Vector:
        self._input().reshape(-1)[:] = features
        self._interpreter.invoke()
        output: Vector = self._output().flatten()
        return output
