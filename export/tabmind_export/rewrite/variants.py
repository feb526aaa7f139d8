"""Derives the float32 variants of a q4f16 model: `q4` for GPUs without shader-f16, `cpu` for WebAssembly."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
from onnx import NodeProto, TensorProto, numpy_helper

from tabmind.errors import TabmindError
from tabmind.manifest import Manifest
from tabmind_export.folder import describe
from tabmind_export.progress import Progress, Report
from tabmind_export.rewrite import blocks
from tabmind_export.rewrite.attention import separate_head_norms
from tabmind_export.rewrite.external import external_files
from tabmind_export.rewrite.graph import Graph
from tabmind_export.rewrite.integer import IntegerProjections
from tabmind_export.rewrite.matrices import PROJECTIONS, matrix_of, stored_matrix
from tabmind_export.rewrite.weights import Weights, byte_size
from tabmind_export.shards import MAX_BYTES, ShardWriter

Variant = Literal["q4", "cpu"]


def derive(
    manifest: Manifest,
    locate: Callable[[str], Path],
    precision: Variant,
    out: Path,
    report: Report,
    max_bytes: int = MAX_BYTES,
) -> Manifest:
    """Write the variant's new files into the empty folder `out`.

    The manifest that is returned also lists the files of `manifest` that the variant needs as they are.
    """
    folder = PurePosixPath(manifest.graph).parent
    path = str(folder / f"model_{precision}.onnx")
    if manifest.precision != "q4f16" or manifest.file(path):
        raise TabmindError(f"The {precision} variant is derived from a q4f16 graph, and {manifest.graph} is not one.")
    graph = Graph(locate(manifest.graph).read_bytes())
    if graph.branches():
        raise TabmindError(f"{manifest.source} has a graph that branches, so it runs only on a GPU with shader-f16.")

    def find(name: str) -> Path:
        if manifest.file(str(folder / name)) is None:
            raise TabmindError(f"{manifest.graph} needs {name}, which the model's list of files lacks.")
        return locate(str(folder / name))

    published = {name for name, tensor in graph.constants.items() if tensor.data_location == TensorProto.EXTERNAL}
    writer = ShardWriter(out, path, max_bytes)
    weights = Weights(graph, find, writer, max_bytes)
    step = f"Preparing the {precision} variant"
    _replace_matrices(graph, weights, precision, lambda done, total: report(Progress(step, done, total)))
    if precision == "cpu":
        separate_head_norms(graph)
    for name in sorted(published & graph.used()):
        # The cpu variant takes its few other tensors along, so that nobody downloads a whole shard for them.
        if precision == "cpu" or graph.constants[name].data_type == TensorProto.FLOAT16:
            weights.relocate(name)
    _widen(graph)

    content = graph.serialize()
    (out / path).parent.mkdir(parents=True, exist_ok=True)
    (out / path).write_bytes(content)
    report(Progress(f"Hashing the {precision} variant"))
    shards = tuple(sorted(str(folder / name) for name in external_files(content)))
    replaced = {manifest.graph, manifest.published_graph, *manifest.shards}.difference(shards)
    kept = (file for file in manifest.files if file.path not in replaced)
    new = (describe(out, name) for name in (path, *writer.paths))
    return Manifest(manifest.source, manifest.revision, precision, path, shards, (*new, *kept))


def _replace_matrices(graph: Graph, weights: Weights, precision: Variant, tell: Callable[[int, int], None]) -> None:
    integers = IntegerProjections(graph, weights)
    nodes = graph.nodes()
    for done, node in enumerate(nodes):
        stored = stored_matrix(graph, weights, node)
        if stored is None:
            continue
        if precision == "cpu" and node.op_type in PROJECTIONS:
            integers.replace(node, matrix_of(weights, node))
        elif node.op_type in ("MatMul", "Gather") or byte_size(stored) > weights.max_bytes:
            matrix = matrix_of(weights, node)
            replace = blocks.replace_projection if node.op_type in PROJECTIONS else blocks.replace_lookup
            if matrix.columns % blocks.BLOCK == 0:
                replace(graph, weights, node, matrix)
        tell(done, len(nodes))
    tell(len(nodes), len(nodes))


def _widen(graph: Graph) -> None:
    """Make float32 of every float16 that the graph file itself holds or names."""
    for value in (*graph.inputs.values(), *graph.outputs.values()):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for name in graph.used() & graph.constants.keys():
        _widen_tensor(graph.constants[name])
    for node in graph.nodes():
        _widen_node(node)


def _widen_node(node: NodeProto) -> None:
    for attribute in node.attribute:
        if attribute.name in ("to", "dtype", "output_dtype") and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
        _widen_tensor(attribute.t)


def _widen_tensor(tensor: TensorProto) -> None:
    if tensor.data_type == TensorProto.FLOAT16:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
