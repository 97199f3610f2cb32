"""The default model's TFLite graph as ONNX, op for op, with its loops unrolled.

Loops have a fixed count, so their counters are worked out here and leave no op behind.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper, numpy_helper

_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items()}
_TYPES = {schema.TensorType.FLOAT32: np.float32, schema.TensorType.INT32: np.int32}
_ALIKE = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "LOGISTIC": "Sigmoid", "TANH": "Tanh"}
_ALIKE |= {"EXP": "Exp", "LOG": "Log"}

Value = Any  # an array if it is a constant, else the name of an ONNX tensor


def translate(graph: bytes) -> bytes:
    return _Translation(graph).serialised()


class _Translation:
    def __init__(self, graph: bytes) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(graph, 0)
        self._names = map("t{}".format, count())
        self._nodes: list[Any] = []
        self._constants: dict[tuple[object, ...], Any] = {}

    def serialised(self) -> bytes:
        main = self._model.subgraphs[0]
        shape = main.tensors[main.inputs[0]].shape.tolist()
        source = helper.make_tensor_value_info("features", TensorProto.FLOAT, shape)
        result = helper.make_tensor_value_info(
            *self._call(0, ["features"]), TensorProto.FLOAT, None
        )
        graph = helper.make_graph(
            self._nodes, "model", [source], [result], self._constants.values()
        )
        opsets = [helper.make_opsetid("", 17)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        )

    def _call(self, index: int, arguments: Sequence[Value]) -> list[Value]:
        graph, values = self._model.subgraphs[index], dict[int, Value]()
        for number, tensor in enumerate(graph.tensors):
            if (data := self._model.buffers[tensor.buffer].data) is not None:
                values[number] = data.view(_TYPES[tensor.type]).reshape(_shape(tensor))
        values.update(zip(graph.inputs, arguments, strict=True))
        for op in graph.operators:
            name = _NAMES[self._model.operatorCodes[op.opcodeIndex].builtinCode]
            assert not getattr(op.builtinOptions, "fusedActivationFunction", 0)
            inputs = [values[number] for number in op.inputs if number >= 0]
            shapes = [_shape(graph.tensors[number]) for number in op.outputs]
            values.update(
                zip(op.outputs, self._op(name, op.builtinOptions, inputs, shapes), strict=True)
            )
        return [values[number] for number in graph.outputs]

    def _op(
        self, name: str, options: Any, inputs: list[Value], shapes: list[list[int]]
    ) -> list[Value]:
        match name:
            case "WHILE":
                while self._call(options.condSubgraphIndex, inputs)[0]:
                    inputs = self._call(options.bodySubgraphIndex, inputs)
                return inputs
            case "LESS":
                return [inputs[0] < inputs[1]]
            case "ADD" if not any(isinstance(each, str) for each in inputs):
                return [inputs[0] + inputs[1]]
            case "GATHER" if not isinstance(inputs[0], str):
                return [inputs[0].take(inputs[1], options.axis)]
            case "GATHER":
                return self._node("Gather", inputs, axis=options.axis)
            case "FULLY_CONNECTED":
                return self._node("Gemm", inputs, transB=1)
            case "CONCATENATION":
                return self._node("Concat", inputs, axis=options.axis)
            case "SPLIT" | "SPLIT_V":  # always of a row's columns
                sizes = np.array([shape[1] for shape in shapes])
                return self._node("Split", [inputs[name == "SPLIT"], sizes], len(sizes), axis=1)
            case "STRIDED_SLICE":  # likewise
                start = np.array([0, inputs[1][1]])
                end = start + shapes[0]
                return self._node("Slice", [inputs[0], start, np.where(end, end, 2**31)])
        return self._node(_ALIKE[name], inputs)

    def _node(self, kind: str, inputs: list[Value], outputs: int = 1, **more: Any) -> list[Value]:
        names = [next(self._names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(kind, list(map(self._named, inputs)), names, **more))
        return names

    def _named(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        key = (value.dtype, value.shape, value.tobytes())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(value, next(self._names))
        return str(self._constants[key].name)


def _shape(tensor: Any) -> list[int]:
    return [] if tensor.shape is None else list(tensor.shape.tolist())
