"""Works out what a graph's bookkeeping nodes compute for one unpadded sequence, whatever its length."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto

from tabmind_export.rewrite.graph import Graph, attributes, input_at


@dataclass(frozen=True)
class Length:
    """`past` times the cached tokens, plus `new` times the tokens of this run, plus `offset`."""

    past: int = 0
    new: int = 0
    offset: int = 0

    def __add__(self, other: "Length") -> "Length":
        return Length(self.past + other.past, self.new + other.new, self.offset + other.offset)

    def __neg__(self) -> "Length":
        return Length(-self.past, -self.new, -self.offset)

    def __sub__(self, other: "Length") -> "Length":
        return self + -other


@dataclass(frozen=True)
class Filled:
    """A tensor of unknown shape whose elements all equal `value`."""

    value: float


@dataclass(frozen=True)
class Mask(Filled):
    """The attention mask in its own shape, [1, total]."""

    value: float = 1


@dataclass(frozen=True)
class Positions:
    """The positions of this run's tokens, in order."""


Lengths = tuple[Length, ...]  # the elements of a small integer tensor
Value = Lengths | Filled | Positions | None  # None: unknown

ONE = Length(offset=1)
NEW = Length(new=1)
TOTAL = Length(past=1, new=1)

_RESHAPING = ("Identity", "Reshape", "Squeeze", "Unsqueeze")
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
}
_KNOWN_INPUTS: dict[str, Value] = {"attention_mask": Mask(), "position_ids": Positions(), "num_logits_to_keep": (ONE,)}
_KNOWN_SHAPES = {"input_ids": (ONE, NEW), "position_ids": (ONE, NEW), "attention_mask": (ONE, TOTAL)}


def numbers(value: Value) -> list[int] | None:
    """The elements of `value` if they are the same in every run."""
    if not isinstance(value, tuple) or any(length.past or length.new for length in value):
        return None
    return [length.offset for length in value]


def evaluate(graph: Graph) -> dict[str, Value]:
    values = {name: _KNOWN_INPUTS.get(name) for name in graph.inputs}
    for name, tensor in graph.constants.items():
        array = graph.inline(name) if np.prod(tensor.dims) <= 8 else None
        if array is not None and array.dtype.kind == "i" and array.ndim <= 1:
            values[name] = tuple(Length(offset=int(number)) for number in array.flat)
        elif array is not None and array.dtype.kind == "f" and array.size == 1:
            values[name] = Filled(float(array.item()))
    for node in graph.nodes():
        values[node.output[0]] = _result(node, [values.get(name) for name in node.input]) if node.input else None
    return values


def _result(node: NodeProto, inputs: list[Value]) -> Value:
    first, settings = inputs[0], attributes(node)
    if node.op_type == "Shape" and node.input[0] in _KNOWN_SHAPES:
        return _KNOWN_SHAPES[node.input[0]][settings.get("start", 0) : settings.get("end")]
    if node.op_type == "Cast":
        return _cast(first, settings["to"])
    if node.op_type in _ARITHMETIC and isinstance(first, tuple) and isinstance(inputs[1], tuple):
        if node.op_type == "Mul" or len(first) != 1 or len(inputs[1]) != 1:
            return None
        return (first[0] + inputs[1][0] if node.op_type == "Add" else first[0] - inputs[1][0],)
    if node.op_type in _ARITHMETIC:
        left, right = map(_fill, inputs)
        return None if left is None or right is None else Filled(_ARITHMETIC[node.op_type](left, right))
    if node.op_type == "ReduceSum" and isinstance(first, Mask):
        axes = numbers(inputs[1]) if input_at(node, 1) else settings.get("axes")
        return (TOTAL,) if axes in ([1], [-1]) else None
    if isinstance(first, Filled):
        return Filled(first.value) if node.op_type in (*_RESHAPING, "Expand", "Slice", "Tile") else None
    if node.op_type in _RESHAPING:
        return first
    return _from_lengths(node, first, inputs) if isinstance(first, tuple) else None


def _from_lengths(node: NodeProto, first: Lengths, inputs: list[Value]) -> Value:
    if node.op_type == "Neg":
        return tuple(-length for length in first)
    if node.op_type == "ReduceMax" and len(first) == 1:
        return first
    if node.op_type == "Gather" and (indices := numbers(inputs[1])) is not None:
        return tuple(first[i] for i in indices) if all(-len(first) <= i < len(first) for i in indices) else None
    return None


def _cast(value: Value, to: int) -> Value:
    if to in (TensorProto.INT32, TensorProto.INT64) and not isinstance(value, Filled):
        return value
    if not isinstance(value, Filled) or value.value not in (0, 1):
        return None
    # Half precision can't count past 2,048, so a sum over such a mask is not its length.
    return value if to in (TensorProto.INT32, TensorProto.INT64) else Filled(value.value)


def _fill(value: Value) -> float | None:
    if isinstance(value, Filled):
        return value.value
    elements = numbers(value)
    return elements[0] if elements is not None and len(elements) == 1 else None
