"""Rewires a published GroupQueryAttention graph to the graph contract. Its weights are neither read nor moved."""

from onnx import NodeProto, TensorProto
from onnx.helper import make_tensor_value_info as declare

from tabmind_export.rewrite import attention, head, symbolic
from tabmind_export.rewrite.external import external_files
from tabmind_export.rewrite.graph import Graph, attributes, dimensions
from tabmind_export.rewrite.matrices import LOOKUPS
from tabmind_export.rewrite.refusal import NotAdoptable

__all__ = ["NotAdoptable", "adopt"]

_IDS, _LOGITS = "input_ids", "logits"
# Nodes that keep every position, and that the WebGPU provider runs on the GPU, as graph capture demands.
_BODY = {
    *("GroupQueryAttention", "MatMulNBits", "MatMul", "Reshape", "Identity", "Cast", "Concat", "Split"),
    *("SimplifiedLayerNormalization", "SkipSimplifiedLayerNormalization", "RMSNormalization"),
    *("LayerNormalization", "SkipLayerNormalization", "ReduceMean", "Pow", "Sqrt", "Reciprocal"),
    *("Add", "Sub", "Mul", "Div", "Sigmoid", "Tanh", "Relu", "Erf", "Gelu", "FastGelu", "QuickGelu"),
}


def adopt(graph: bytes) -> bytes:
    """The graph on the contract, pointing at the same shards. Raises NotAdoptable with the reason."""
    external_files(graph)  # refuses weights outside the graph's folder
    try:
        return _rewire(Graph(graph))
    except (LookupError, ValueError) as error:
        raise NotAdoptable(f"one of its nodes is malformed ({error!r})") from error


def _rewire(graph: Graph) -> bytes:
    layers = graph.nodes_of("GroupQueryAttention")
    if not layers:
        raise NotAdoptable("it has no GroupQueryAttention")
    if _IDS not in graph.inputs or _LOGITS not in graph.outputs or len(dimensions(graph.outputs[_LOGITS])) != 3:
        raise NotAdoptable(f"it doesn't turn {_IDS} into {_LOGITS} of shape [batch, positions, vocabulary]")
    if graph.branches():
        raise NotAdoptable("it branches or loops")
    vocabulary = dimensions(graph.outputs[_LOGITS])[2] or attention.width_of(graph, _LOGITS)
    if vocabulary is None:
        raise NotAdoptable("the size of its vocabulary is not stated")

    values, fixed = symbolic.evaluate(graph), _fixed_values(graph)
    seqlens, total, positions, half_logits = map(graph.fresh, ("seqlens", "total", "positions", _LOGITS))
    caches = [attention.rewire(graph, node, values, (seqlens, total)) for node in layers]
    head.select_positions(graph, _LOGITS, positions, values, fixed)
    _look_up_ids_directly(graph)

    names = {seqlens: "seqlens_k", total: "total_sequence_length", positions: "logit_positions"}
    inputs = [
        declare(_IDS, TensorProto.INT32, [1, "sequence_length"]),
        declare(names[seqlens], TensorProto.INT32, [1]),
        declare(names[total], TensorProto.INT32, [1]),
        declare(names[positions], TensorProto.INT32, ["logit_count"]),
    ]
    outputs = [declare(_LOGITS, TensorProto.FLOAT, [1, "logit_count", vocabulary])]
    for layer, pair in enumerate(caches):
        for part, cache in zip(("key", "value"), pair, strict=True):
            past, present = f"past_key_values.{layer}.{part}", f"present.{layer}.{part}"
            names |= {cache.past: past, cache.present: present}
            inputs.append(declare(past, cache.element_type, [1, cache.heads, "past_capacity", cache.head_size]))
            outputs.append(declare(present, cache.element_type, [1, cache.heads, "capacity", cache.head_size]))

    graph.outputs = {name: graph.outputs[name] for name in graph.outputs if name == _LOGITS or name in names}
    _require_capturable(graph, fixed, positions, [cache for pair in caches for cache in pair])
    # The published graph may use the contract's names for values of its own.
    displaced = {name: graph.fresh("published") for name in names.values() if name not in names}
    graph.rename({**displaced, **names, _LOGITS: half_logits})
    graph.put("Cast", [half_logits], [_LOGITS], to=TensorProto.FLOAT)
    graph.inputs = {value.name: value for value in inputs}
    graph.outputs = {value.name: value for value in outputs}
    return graph.serialize()


def _fixed_values(graph: Graph) -> set[str]:
    """The values that depend on no input. The runtime computes them once, at load."""
    fixed = {"", *graph.constants}
    for node in graph.nodes():
        if fixed.issuperset(node.input):
            fixed.update(node.output)
    return fixed


def _look_up_ids_directly(graph: Graph) -> None:
    for lookup in graph.nodes_of(*LOOKUPS):
        cast = graph.made_by(lookup.input[1], "Cast")
        if cast and cast.input[0] == _IDS and attributes(cast)["to"] in (TensorProto.INT32, TensorProto.INT64):
            lookup.input[1] = _IDS


def _require_capturable(graph: Graph, fixed: set[str], positions: str, caches: list[attention.Cache]) -> None:
    reads = [name for node in graph.nodes() for name in node.input]
    if any(reads.count(cache.past) != 1 or cache.present in reads for cache in caches):
        raise NotAdoptable("other nodes read its cache, so past and present can't share a buffer")
    pasts = {cache.past for cache in caches}
    for node in graph.nodes():
        if fixed.issuperset(node.input) or (node.op_type == "Gather" and node.input[1] == positions):
            continue
        if node.op_type in LOOKUPS and node.input[0] in fixed and node.input[1] == _IDS:
            continue
        if stray := [name for name in node.input if name in graph.inputs and name not in pasts]:
            raise NotAdoptable(f"a {node.op_type} node reads {stray[0]}")
        if not _keeps_positions(node, fixed):
            raise NotAdoptable(f"its {node.op_type} node is not known to work in a captured graph")


def _keeps_positions(node: NodeProto, fixed: set[str]) -> bool:
    settings = attributes(node)
    match node.op_type:
        case "Concat" | "Split":
            return settings.get("axis") in (-1, 2)
        case "Cast":
            return settings["to"] in (TensorProto.FLOAT, TensorProto.FLOAT16)
        case "MatMul" | "Reshape":
            return node.input[1] in fixed
    return node.op_type in _BODY
