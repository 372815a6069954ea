"""Write a graph as if it were arithmetic on arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

DOUBLE, FLOAT, INTEGER = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64
OPSET, _ML_OPSET, _IR_VERSION = 17, 3, 8  # those of 2022, so that older runtimes can load it
ML = "ai.onnx.ml"


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Python's floats become doubles, and its integers int64."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # so that NumPy leaves ``array + value`` to us

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.node(operator, self, *others, **attributes)

    def _reflected(self, operator: str, other: Any) -> "Value":
        return self.graph.node(operator, other, self)

    __add__ = __radd__ = partialmethod(apply, "Add")
    __mul__ = __rmul__ = partialmethod(apply, "Mul")
    __sub__, __rsub__ = partialmethod(apply, "Sub"), partialmethod(_reflected, "Sub")
    __truediv__, __matmul__ = partialmethod(apply, "Div"), partialmethod(apply, "MatMul")
    __and__, __invert__ = partialmethod(apply, "And"), partialmethod(apply, "Not")
    __neg__, __abs__ = partialmethod(apply, "Neg"), partialmethod(apply, "Abs")
    __gt__, __ge__ = partialmethod(apply, "Greater"), partialmethod(apply, "GreaterOrEqual")

    def equals(self, other: Any) -> "Value":
        return self.apply("Equal", other)

    def to(self, kind: int) -> "Value":
        return self.apply("Cast", to=kind)

    def where(self, chosen: Any, otherwise: Any) -> "Value":
        return self.apply("Where", chosen, otherwise)

    def clip(self, low: Any, high: Any) -> "Value":
        return self.apply("Max", low).apply("Min", high)

    def look_up(self, table: Any) -> "Value":
        """``table[self]``."""
        return self.graph.node("Gather", table, self)

    def columns(self, places: Any) -> "Value":
        """``self[:, places]``."""
        return self.apply("Gather", np.asarray(places, dtype=np.int64), axis=1)

    def reshape(self, *shape: int) -> "Value":
        """A 0 keeps the size of that axis."""
        return self.apply("Reshape", np.array(shape))

    def sum(self, axis: int, keepdims: bool = False) -> "Value":
        return self.apply("ReduceSum", np.array([axis]), keepdims=int(keepdims))

    def split(self, *sizes: int) -> list["Value"]:
        """Along the columns."""
        runs = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        return list(map(self.columns, runs))


def join(values: Sequence[Value]) -> Value:
    """Side by side."""
    return values[0].apply("Concat", *values[1:], axis=1) if len(values) > 1 else values[0]


class Graph:
    """Nodes and constants. None of their names can be one of the ``reserved`` ones."""

    def __init__(self, reserved: Sequence[str]) -> None:
        self.reserved, self.prefix, self.n_names = set(reserved), "_", 0
        while any(name.startswith(self.prefix) for name in reserved):
            self.prefix += "_"
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.initializers: list[Any] = []
        self._constants: dict[Any, Value] = {}

    def new_name(self) -> str:
        self.n_names += 1
        return f"{self.prefix}{self.n_names}"

    def input(self, name: str, kind: int) -> Value:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", 1]))
        return Value(self, name)

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        names = [(each if isinstance(each, Value) else self.constant(each)).name for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [self.new_name()], **attributes))
        return Value(self, self.nodes[-1].output[0])

    def constant(self, values: Any) -> Value:
        array = np.asarray(values)
        array = array.astype({"f": float, "i": np.int64}.get(array.dtype.kind, array.dtype))
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            stored, name = _narrowest(array), self.new_name()
            self.initializers.append(numpy_helper.from_array(stored, name))
            value = Value(self, name)
            self._constants[key] = value if stored is array else value.to(DOUBLE)
        return self._constants[key]

    def inline(self, model: onnx.ModelProto, given: Value) -> Value:
        """Run another model of one input and one output."""
        other = onnx.compose.add_prefix(model, f"{self.new_name()}/").graph
        self.nodes += [helper.make_node("Identity", [given.name], [other.input[0].name])]
        self.nodes += other.node
        self.initializers += other.initializer
        return Value(self, other.output[0].name)

    def finish(self, outputs: Mapping[str, tuple[Value, int, Sequence[int]]]) -> onnx.ModelProto:
        """Each output has its type, and the shape of one row. A column keeps a contested name."""
        declared = []
        for name, (value, kind, shape) in outputs.items():
            while name in self.reserved:
                name += "_"
            self.nodes.append(helper.make_node("Identity", [value.name], [name]))
            declared.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        graph = helper.make_graph(self.nodes, "dib", self.inputs, declared, self.initializers)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(ML, _ML_OPSET)]
        return helper.make_model(
            graph, producer_name="sklearn-dib", opset_imports=opsets, ir_version=_IR_VERSION
        )


def _narrowest(array: np.ndarray) -> np.ndarray:
    """Most weights were stored in half precision, and need no more here."""
    with np.errstate(over="ignore"):
        for kind in (np.float16, np.float32) if array.dtype == float and array.size > 8 else ():
            if np.array_equal(array.astype(kind), array):
                return array.astype(kind)
    return array
