"""Has Optimum export the fused graph, then links it to its weights in shards."""

import warnings
from pathlib import Path

import onnx
from optimum.exporters.onnx import export

from tabmind_export.shards import ShardWriter
from tabmind_export.source.calibration import Matrices
from tabmind_export.source.fused import FusedDecoder
from tabmind_export.source.network import Network
from tabmind_export.source.onnx_config import FusedOnnxConfig
from tabmind_export.source.operators import STORED, STORED_DOMAIN
from tabmind_export.source.tensors import EMBEDDING, Tensors


def write_graph(network: Network, matrices: Matrices, folder: Path, graph: str, max_bytes: int) -> list[str]:
    """Write `graph` and its shards under `folder`, and return the shards' paths."""
    tensors = Tensors(network, matrices, max_bytes)
    config = FusedOnnxConfig(network, FusedDecoder(network, tensors))
    # The tracer warns of every shape read as a number, and of operators outside the ONNX standard.
    with warnings.catch_warnings(action="ignore"):
        export(network, config, folder / graph, disable_dynamic_axes_fix=True, do_constant_folding=False)

    model = onnx.load(folder / graph)
    shards = ShardWriter(folder, graph, max_bytes)
    _link_tensors(model, tensors, shards)
    _drop_unused_outputs(model.graph)
    # The tracer infers no shapes through fused operators.
    del model.graph.value_info[:]
    for output in model.graph.output:
        element = onnx.TensorProto.FLOAT if output.name == "logits" else onnx.TensorProto.FLOAT16
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, element, config.output_shapes[output.name]))
    onnx.save(model, folder / graph)
    return shards.paths


def _link_tensors(model: onnx.ModelProto, tensors: Tensors, shards: ShardWriter) -> None:
    """Replace placeholder and constant nodes with initializers."""
    initializers = {name: shards.add(name, array) for name, array in tensors.arrays.items()}
    for part in tensors.parts[EMBEDDING]:
        original = initializers[part.scales]
        initializers[part.lookup_scales] = onnx.TensorProto(
            name=part.lookup_scales,
            dims=[*original.dims, 1],
            data_type=original.data_type,
            data_location=original.data_location,
            external_data=original.external_data,
        )

    graph = model.graph
    renamed = {}
    for node in list(graph.node):
        if node.op_type == STORED:
            renamed[node.output[0]] = node.attribute[0].s.decode()
            graph.node.remove(node)
        elif node.op_type == "Constant":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)
        else:
            node.input[:] = [renamed.get(name, name) for name in node.input]
    used = {name for node in graph.node for name in node.input}
    graph.initializer.extend(tensor for name, tensor in initializers.items() if name in used)
    model.opset_import.remove(next(opset for opset in model.opset_import if opset.domain == STORED_DOMAIN))


def _drop_unused_outputs(graph: onnx.GraphProto) -> None:
    """A norm's optional outputs cost a GPU buffer each if they have a name."""
    used = {name for node in graph.node for name in node.input} | {output.name for output in graph.output}
    for node in graph.node:
        node.output[:] = [name if name in used else "" for name in node.output]
        while not node.output[-1]:
            node.output.pop()
