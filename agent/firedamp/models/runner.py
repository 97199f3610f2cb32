"""Run a TFLite graph with one input and one output."""

from contextlib import nullcontext

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from firedamp.models.manifest import Vector
from firedamp.models.native_stderr import silenced_stderr

MOST_WITH_XNNPACK = 20
"""XNNPACK halves a call, for 0.2 to 0.3 MB a model. A gateway with more saves the memory."""


class Runner:
    """A `Predictor`. It is not thread-safe, but keeps nothing between calls."""

    _announced = False

    def __init__(self, graph: bytes, xnnpack: bool = True) -> None:
        ops = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(
            model_content=graph, num_threads=1, experimental_op_resolver_type=ops
        )
        # XNNPACK announces itself once in a process.
        with silenced_stderr() if xnnpack and not Runner._announced else nullcontext():
            interpreter.allocate_tensors()
        Runner._announced |= xnnpack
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
