"""Rewires GroupQueryAttention nodes."""

from dataclasses import dataclass

from onnx import NodeProto

from tabmind_export.rewrite.graph import CONTRIB, Graph, attributes, dimensions, input_at, set_attribute, set_input
from tabmind_export.rewrite.refusal import NotAdoptable
from tabmind_export.rewrite.symbolic import ONE, TOTAL, Filled, Positions, Value

# GroupQueryAttention's inputs.
QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, SEQLENS, TOTAL_LENGTH, COS, SIN, POSITIONS, BIAS = range(11)
_SINK_AND_CACHE_SCALES = (11, 12, 13)
QUERY_NORM, KEY_NORM = 14, 15

_FREE_SETTINGS = {
    *("num_heads", "kv_num_heads", "scale", "local_window_size"),
    *("do_rotary", "rotary_interleaved", "qk_norm_epsilon"),
}
# Any other setting must be off, as it is not known to work with a shared buffer in a captured graph.
_OFF = (0, -1, b"NONE")


@dataclass(frozen=True)
class Cache:
    """One of a layer's two cache tensors, by its published names."""

    past: str
    present: str
    element_type: int
    heads: int
    head_size: int


def rewire(graph: Graph, node: NodeProto, values: dict[str, Value], lengths: tuple[str, str]) -> tuple[Cache, Cache]:
    """Make `node` read nothing but `lengths` about where it is. Returns its key and value caches."""
    if values.get(input_at(node, SEQLENS)) != (TOTAL - ONE,) or values.get(input_at(node, TOTAL_LENGTH)) != (TOTAL,):
        raise NotAdoptable("its attention lengths are not plainly the number of tokens so far")
    node.input[SEQLENS], node.input[TOTAL_LENGTH] = lengths
    for index, idle, what in ((POSITIONS, Positions(), "positions"), (BIAS, Filled(0), "bias")):
        if input_at(node, index):
            if values.get(node.input[index]) != idle:
                raise NotAdoptable(f"its attention takes {what} of its own")
            node.input[index] = ""
    _absorb_rotary(graph, node, values)
    _require_plain(node)
    return _cache(graph, node, PAST_KEY, 1), _cache(graph, node, PAST_VALUE, 2)


def _absorb_rotary(graph: Graph, node: NodeProto, values: dict[str, Value]) -> None:
    """Attention can rotate queries and keys by itself, which makes `position_ids` needless."""
    query, key = (graph.made_by(node.input[index], "RotaryEmbedding") for index in (QUERY, KEY))
    if query is None or key is None or attributes(node).get("do_rotary"):
        return
    interleaved = attributes(query).get("interleaved", 0)
    for rotary in (query, key):
        settings = attributes(rotary)
        if (
            rotary.domain != CONTRIB
            or values.get(rotary.input[1]) != Positions()
            or rotary.input[2:] != query.input[2:]
            or settings.get("interleaved", 0) != interleaved
            or settings.get("scale", 1) != 1
            or settings.get("rotary_embedding_dim", 0)
            or input_at(node, QUERY_NORM)
        ):
            raise NotAdoptable("its rotary embedding is not one that attention can apply")
    for index, name in ((QUERY, query.input[0]), (KEY, key.input[0]), (COS, query.input[2]), (SIN, query.input[3])):
        set_input(node, index, name)
    set_attribute(node, "do_rotary", 1)
    set_attribute(node, "rotary_interleaved", interleaved)


def _require_plain(node: NodeProto) -> None:
    for name, value in attributes(node).items():
        if name not in _FREE_SETTINGS and value not in _OFF:
            raise NotAdoptable(f"its attention sets {name}")
    if any(input_at(node, index) for index in _SINK_AND_CACHE_SCALES):
        raise NotAdoptable("its attention has sinks or a quantised cache")


def _cache(graph: Graph, node: NodeProto, past_index: int, present_index: int) -> Cache:
    past = graph.inputs.get(node.input[past_index])
    if past is None or len(node.output) <= present_index or node.output[present_index] not in graph.outputs:
        raise NotAdoptable("its cache passes through other nodes, so past and present can't share a buffer")
    head_size = dimensions(past)[-1] if dimensions(past) else None
    return Cache(
        past.name,
        node.output[present_index],
        past.type.tensor_type.elem_type,
        attributes(node)["kv_num_heads"],
        head_size or _projected_head_size(graph, node),
    )


def _projected_head_size(graph: Graph, node: NodeProto) -> int:
    settings = attributes(node)
    packed = not node.input[VALUE]
    width = width_of(graph, node.input[QUERY if packed else VALUE])
    if width is None:
        raise NotAdoptable("the size of its attention heads is not stated")
    return width // int(settings["num_heads"] + 2 * settings["kv_num_heads"] if packed else settings["kv_num_heads"])


def width_of(graph: Graph, name: str) -> int | None:
    """The last dimension of a projection's result."""
    if node := graph.made_by(name, "MatMulNBits"):
        return int(attributes(node)["N"])
    if (node := graph.made_by(name, "MatMul")) and node.input[1] in graph.constants:
        return int(graph.constants[node.input[1]].dims[-1])
    if node := graph.made_by(name, "Add", "Cast", "Div", "Mul", "Tanh"):
        return width_of(graph, node.input[0])
    return None


def separate_head_norms(graph: Graph) -> None:
    """Only the GPU kernels of attention normalise queries and keys themselves."""
    for node in graph.nodes_of("GroupQueryAttention"):
        if not input_at(node, QUERY_NORM):
            continue
        settings, head_size = attributes(node), graph.constants[node.input[QUERY_NORM]].dims[0]
        widths = [settings[heads] * head_size for heads in ("num_heads", "kv_num_heads", "kv_num_heads")]
        if not node.input[KEY]:
            parts = [graph.fresh("part") for _ in widths]
            node.input[:3] = graph.put("Split", [node.input[QUERY], graph.constant(widths)], parts, axis=-1)
        epsilon = settings.get("qk_norm_epsilon", 1e-6)
        for index, norm in ((QUERY, QUERY_NORM), (KEY, KEY_NORM)):
            heads = graph.add("Reshape", [node.input[index], graph.constant([0, -1, head_size])])
            normed = graph.add("SimplifiedLayerNormalization", [heads, node.input[norm]], axis=-1, epsilon=epsilon)
            node.input[index] = graph.add("Reshape", [normed, graph.constant([0, -1, widths[index]])])
        del node.input[QUERY_NORM:]
        set_attribute(node, "qk_norm_epsilon", None)
