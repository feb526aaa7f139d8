"""The files beside a graph that hold its weights."""

import re
from collections.abc import Iterable, Iterator

from onnx import GraphProto, NodeProto, SparseTensorProto, TensorProto

from tabmind.errors import TabmindError
from tabmind_export.rewrite.graph import parse, subgraphs

_FILE_NAME = re.compile(r"\w[\w.+-]*")


def external_files(graph: bytes) -> list[str]:
    """The names of the files that `graph` points at, all in the graph's own folder, in order of first use."""
    model = parse(graph)
    tensors = [*_graph_tensors(model.graph), *_node_tensors(node for f in model.functions for node in f.node)]
    return list(dict.fromkeys(location(t) for t in tensors if t.data_location == TensorProto.EXTERNAL))


def placement(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def location(tensor: TensorProto) -> str:
    name = placement(tensor).get("location", "")
    if not _FILE_NAME.fullmatch(name):
        raise TabmindError(f"The graph keeps {tensor.name} in {name!r}, which is not a file in the graph's folder.")
    return name


def _graph_tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    yield from _sparse_parts(graph.sparse_initializer)
    yield from _node_tensors(graph.node)


def _node_tensors(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    for node in nodes:
        for attribute in node.attribute:
            yield from (attribute.t, *attribute.tensors)
            yield from _sparse_parts([attribute.sparse_tensor, *attribute.sparse_tensors])
        for subgraph in subgraphs(node):
            yield from _graph_tensors(subgraph)


def _sparse_parts(tensors: Iterable[SparseTensorProto]) -> list[TensorProto]:
    return [part for tensor in tensors for part in (tensor.values, tensor.indices)]
