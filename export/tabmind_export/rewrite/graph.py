"""A thin editing layer over an ONNX model whose weights stay on disk."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from tabmind.errors import TabmindError

CONTRIB = "com.microsoft"


def parse(graph: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(graph)
    except DecodeError as error:
        raise TabmindError(f"The graph is not an ONNX file ({error}). Download it again.") from error
    if not model.graph.output:
        raise TabmindError("The graph is not an ONNX file: it has no outputs. Download it again.")
    return model


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def set_attribute(node: NodeProto, name: str, value: float | None) -> None:
    """None removes the attribute."""
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend(kept if value is None else [*kept, helper.make_attribute(name, value)])


def input_at(node: NodeProto, index: int) -> str:
    """The empty string for an optional input that is left out."""
    return str(node.input[index]) if index < len(node.input) else ""


def set_input(node: NodeProto, index: int, name: str) -> None:
    node.input.extend([""] * (index + 1 - len(node.input)))
    node.input[index] = name


def dimensions(value: ValueInfoProto) -> list[int | None]:
    return [dimension.dim_value or None for dimension in value.type.tensor_type.shape.dim]


def subgraphs(node: NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


class Graph:
    """Nodes and constants by the names of their values. New nodes may come in any order: `serialize` sorts them."""

    def __init__(self, graph: bytes) -> None:
        self._model = parse(graph)
        source = self._model.graph
        self.constants: dict[str, TensorProto] = {tensor.name: tensor for tensor in source.initializer}
        self.inputs = {value.name: value for value in source.input if value.name not in self.constants}
        self.outputs = {value.name: value for value in source.output}
        self.producers: dict[str, NodeProto] = {}
        self.opset = max((o.version for o in self._model.opset_import if o.domain in ("", "ai.onnx")), default=0)
        self._count = 0
        for node in source.node:
            if node.op_type == "Constant" and (tensor := _constant_tensor(node)) is not None:
                self.constants[tensor.name] = tensor
            else:
                self.producers.update({name: node for name in node.output if name})

    def nodes(self) -> list[NodeProto]:
        """The nodes that the outputs depend on, each after its inputs."""
        ordered: list[NodeProto] = []
        entered: set[int] = set()
        pending = [(self.producers.get(name), False) for name in reversed(self.outputs)]
        while pending:
            node, ready = pending.pop()
            if node is not None and ready:
                ordered.append(node)
            elif node is not None and id(node) not in entered:
                entered.add(id(node))
                pending.append((node, True))
                pending.extend((self.producers.get(name), False) for name in _reads(node))
        return ordered

    def nodes_of(self, *op_types: str) -> list[NodeProto]:
        return [node for node in self.nodes() if node.op_type in op_types]

    def used(self) -> set[str]:
        return {name for node in self.nodes() for name in _reads(node)}

    def branches(self) -> bool:
        return any(True for node in self.nodes() for _ in subgraphs(node))

    def made_by(self, name: str, *op_types: str) -> NodeProto | None:
        node = self.producers.get(name)
        return node if node is not None and node.op_type in op_types else None

    def inline(self, name: str) -> NDArray[Any] | None:
        """The value of a constant that the graph file itself holds."""
        tensor = self.constants.get(name)
        if tensor is None or tensor.data_location == TensorProto.EXTERNAL:
            return None
        return numpy_helper.to_array(tensor)

    def fresh(self, hint: str) -> str:
        while True:
            self._count += 1
            name = f"{hint}.{self._count}"
            if name not in self.producers and name not in self.constants and name not in self.inputs:
                return name

    def constant(self, value: Any, dtype: type[np.generic] = np.int64) -> str:
        name = self.fresh("constant")
        self.constants[name] = numpy_helper.from_array(np.asarray(value, dtype), name)
        return name

    def add(self, op_type: str, inputs: Sequence[str], domain: str = "", **settings: Any) -> str:
        """Add a node and return the name of its one output."""
        return self.put(op_type, inputs, [self.fresh(op_type)], domain, **settings)[0]

    def put(
        self, op_type: str, inputs: Sequence[str], outputs: list[str], domain: str = "", **settings: Any
    ) -> list[str]:
        """Add a node that takes over from whatever made `outputs`."""
        node = helper.make_node(op_type, inputs, outputs, name=self.fresh(op_type), domain=domain, **settings)
        self.producers.update(dict.fromkeys(outputs, node))
        return outputs

    def join(self, pieces: Sequence[str], output: str) -> None:
        """Make `output` the pieces side by side."""
        if len(pieces) == 1:
            self.put("Identity", pieces, [output])
        else:
            self.put("Concat", pieces, [output], axis=-1)

    def rename(self, names: dict[str, str]) -> None:
        """Rename values wherever nodes read or write them."""
        for node in {id(node): node for node in self.producers.values()}.values():
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]
        self.producers = {names.get(name, name): node for name, node in self.producers.items()}

    def serialize(self) -> bytes:
        """The model without what its outputs don't need, and without type notes, which edits make stale."""
        used = self.used()
        graph = helper.make_graph(
            self.nodes(),
            self._model.graph.name,
            list(self.inputs.values()),
            list(self.outputs.values()),
            [tensor for name, tensor in self.constants.items() if name in used],
        )
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        model.graph.CopyFrom(graph)
        if all(opset.domain != CONTRIB for opset in model.opset_import):
            model.opset_import.append(helper.make_opsetid(CONTRIB, 1))
        return bytes(model.SerializeToString())


def _reads(node: NodeProto) -> Iterable[str]:
    yield from filter(None, node.input)
    for subgraph in subgraphs(node):
        for inner in subgraph.node:
            yield from _reads(inner)


def _constant_tensor(node: NodeProto) -> TensorProto | None:
    ((kind, value),) = attributes(node).items()
    if kind == "value":
        tensor = TensorProto()
        tensor.CopyFrom(value)
        tensor.name = node.output[0]
        return tensor
    if kind.startswith(("value_int", "value_float")):
        return numpy_helper.from_array(np.asarray(value, np.int64 if "int" in kind else np.float32), node.output[0])
    return None
