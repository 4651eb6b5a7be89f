"""Writing an ONNX graph as if it were NumPy code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from hepclass import __version__

# Versions from 2020, since experiments keep their runtimes for years.
_IR_VERSION, _OPSETS = 7, {"": 13, "ai.onnx.ml": 1}


def _element_type(dtype: DTypeLike) -> Any:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass
class Graph:
    nodes: list[Any] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)

    def input(self, name: str, dtype: DTypeLike, *shape: int) -> "Tensor":
        self.inputs.append(_value_info(name, dtype, shape))
        return Tensor(self, name, np.dtype(dtype))

    def output(self, name: str, tensor: "Tensor", *shape: int) -> None:
        self.nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self.outputs.append(_value_info(name, tensor.dtype, shape))

    def constant(self, value: Any, dtype: DTypeLike | None = None) -> "Tensor":
        if isinstance(value, Tensor):
            return value
        array, name = np.asarray(value, dtype), f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name, array.dtype)

    def apply(
        self, operator: str, inputs: Sequence["Tensor"], dtype: DTypeLike, **attributes: Any
    ) -> "Tensor":
        name = f"t{len(self.nodes)}"
        names = [tensor.name for tensor in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return Tensor(self, name, np.dtype(dtype))

    def serialised(self, name: str, metadata: Mapping[str, str]) -> bytes:
        model = helper.make_model(
            helper.make_graph(self.nodes, name, self.inputs, self.outputs, self.constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
            producer_name="hepclass",
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())


def _value_info(name: str, dtype: DTypeLike, shape: Sequence[int]) -> Any:
    return helper.make_tensor_value_info(name, _element_type(dtype), ["events", *shape])


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph, with events along axis 0. Constant operands are cast to its type."""

    graph: Graph
    name: str
    dtype: np.dtype[Any]

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        inputs = [self, *(self.graph.constant(other, self.dtype) for other in others)]
        return self.graph.apply(operator, inputs, self.dtype, **attributes)

    def compare(self, operator: str, *others: Any) -> "Tensor":
        """As `op`, for an operator whose result is boolean."""
        return Tensor(self.graph, self.op(operator, *others).name, np.dtype(bool))

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.op("MatMul", other)

    def cast(self, dtype: DTypeLike) -> "Tensor":
        return self.graph.apply("Cast", [self], dtype, to=_element_type(dtype))

    def replaced(self, where: "Tensor", by: Any) -> "Tensor":
        inputs = [where, self.graph.constant(by, self.dtype), self]
        return self.graph.apply("Where", inputs, self.dtype)

    def clipped(self, low: Any, high: Any) -> "Tensor":
        """NaN stays NaN, which ONNX's own Clip does not promise."""
        return self.replaced(self.compare("Less", low), low).replaced(
            self.compare("Greater", high), high
        )

    def is_nan(self) -> "Tensor":
        return self.cast(np.float32).compare("IsNaN")

    def columns(self, indices: Any) -> "Tensor":
        return self.op("Gather", self.graph.constant(indices, np.int64), axis=1)

    def concatenated(self, other: "Tensor") -> "Tensor":
        return self.op("Concat", other.cast(self.dtype), axis=1)

    def __getitem__(self, indices: "Tensor") -> "Tensor":
        return self.op("Gather", indices, axis=0)
