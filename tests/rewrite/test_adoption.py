import numpy as np
import onnx
import pytest
from onnx import TensorProto

from published import ADOPTABLE, GRAPH, rotate_outside_attention, write_published
from rewrite.running import TOKENS, SharedCache, growing_cache_logits, mean_kl
from tabmind.errors import TabmindError
from tabmind_export.rewrite.adoption import NotAdoptable, adopt
from tabmind_export.rewrite.graph import Graph, attributes, set_attribute, set_input

# Half-precision noise. The wrong position or cache gives more than 1.
SAME = 2e-3


def adopted_beside(graph):
    path = graph.with_name("adopted.onnx")
    path.write_bytes(adopt(graph.read_bytes()))
    return path


def edited(folder, edit):
    path = write_published(folder, "genai-latest") / GRAPH
    graph = Graph(path.read_bytes())
    edit(graph)
    path.write_bytes(graph.serialize())
    return path


def attention_nodes(graph):
    return graph.nodes_of("GroupQueryAttention")


def declare_input(graph, name, shape):
    graph.inputs[name] = onnx.helper.make_tensor_value_info(name, TensorProto.INT64, shape)


def head_and_hidden(graph):
    head = graph.producers["logits"]
    return head, graph.producers[graph.producers[head.input[0]].input[0]].input[0]


@pytest.mark.parametrize("kind", ADOPTABLE)
def test_chunked_prefill_and_rollback_give_the_published_logits(tmp_path, kind):
    graph = write_published(tmp_path, kind) / GRAPH
    expected = growing_cache_logits(graph)
    model = SharedCache(adopted_beside(graph))

    first = model.run(TOKENS[:17])
    model.run(TOKENS[::-1][:30], past=17)
    second = model.run(TOKENS[17:39], past=17, positions=[3, 21])
    third = model.run(TOKENS[39:], past=39)

    assert first.dtype == np.float32
    assert mean_kl(expected[[*range(17), 20, 38, 39]], np.concatenate([first, second, third])) < SAME


@pytest.mark.parametrize("kind", ADOPTABLE)
def test_the_result_meets_the_contract_and_points_at_the_same_bytes(tmp_path, kind):
    published = (write_published(tmp_path, kind) / GRAPH).read_bytes()
    graph = Graph(adopt(published))

    signature = [onnx.helper.printable_value_info(v) for v in (*graph.inputs.values(), *graph.outputs.values())]
    caches = [f"{layer}.{part}" for layer in (0, 1) for part in ("key", "value")]
    assert signature == [
        "%input_ids[INT32, 1xsequence_length]",
        "%seqlens_k[INT32, 1]",
        "%total_sequence_length[INT32, 1]",
        "%logit_positions[INT32, logit_count]",
        *(f"%past_key_values.{cache}[FLOAT16, 1x2xpast_capacityx32]" for cache in caches),
        "%logits[FLOAT, 1xlogit_countx512]",
        *(f"%present.{cache}[FLOAT16, 1x2xcapacityx32]" for cache in caches),
    ]
    assert not graph.nodes_of("Shape", "ReduceSum", "Unsqueeze")
    weights = {name: tensor for name, tensor in Graph(published).constants.items() if tensor.external_data}
    assert {name: graph.constants[name] for name in weights} == weights


def scramble_names(graph):
    inner = [name for name in graph.producers if name not in graph.outputs]
    graph.rename(dict(zip(inner, ["seqlens_k", "logit_positions", *map(str, range(len(inner)))], strict=False)))


def keep_every_position(graph):
    head, hidden = head_and_hidden(graph)
    head.input[0] = hidden


def slice_by_num_logits_to_keep(graph):
    head, hidden = head_and_hidden(graph)
    declare_input(graph, "num_logits_to_keep", [])
    start = graph.add("Unsqueeze", [graph.add("Neg", ["num_logits_to_keep"]), graph.constant([0])])
    head.input[0] = graph.add("Slice", [hidden, start, graph.constant([2**63 - 1]), graph.constant([1])])


def take_position_ids(graph):
    declare_input(graph, "position_ids", ["batch_size", "sequence_length"])
    rotate_outside_attention(graph, "position_ids")


def mask_by_bias(graph):
    mask = graph.add("Unsqueeze", ["attention_mask", graph.constant([1, 2])])
    mask = graph.add("Expand", [mask, graph.constant([1, 4, 1, 1])])
    padding = graph.add("Sub", [graph.constant(1, np.float16), graph.add("Cast", [mask], to=TensorProto.FLOAT16)])
    for node in attention_nodes(graph):
        set_input(node, 10, graph.add("Mul", [padding, graph.constant(-65504, np.float16)]))


def slide_a_window(graph):
    for node in attention_nodes(graph):
        set_attribute(node, "local_window_size", 8)


@pytest.mark.parametrize(
    "edit",
    [
        scramble_names,
        keep_every_position,
        slice_by_num_logits_to_keep,
        take_position_ids,
        mask_by_bias,
        slide_a_window,
    ],
)
def test_other_publishers_layouts_are_adopted(tmp_path, edit):
    graph = edited(tmp_path, edit)
    assert mean_kl(growing_cache_logits(graph), SharedCache(adopted_beside(graph)).run(TOKENS)) < SAME


def test_unstated_sizes_are_read_from_the_projections(tmp_path):
    def forget_sizes(graph):
        for value in (*graph.inputs.values(), *graph.outputs.values()):
            value.type.tensor_type.shape.dim[-1].dim_param = "unstated"

    plain = adopt((write_published(tmp_path / "plain", "genai-latest") / GRAPH).read_bytes())
    assert adopt(edited(tmp_path / "vague", forget_sizes).read_bytes()) == plain


def miscount(graph):
    node = attention_nodes(graph)[1]
    node.input[5] = graph.add("Sub", [node.input[5], graph.constant([1], np.int32)])


def add_bias(graph):
    set_input(attention_nodes(graph)[0], 10, graph.constant(np.arange(4).reshape(1, 4, 1, 1), np.float16))


def shift_positions(graph):
    take_position_ids(graph)
    graph.nodes_of("RotaryEmbedding")[0].input[1] = graph.add("Add", ["position_ids", graph.constant(1)])


def select_first_position(graph):
    gather = next(node for node in graph.nodes_of("Gather") if attributes(node).get("axis") == 1)
    gather.input[1] = graph.constant(0)


def scale_by_mask(graph):
    node = attention_nodes(graph)[0]
    count = graph.add("Cast", [graph.add("ReduceSum", ["attention_mask"])], to=TensorProto.FLOAT16)
    node.input[0] = graph.add("Mul", [node.input[0], count])


def copy_cache(graph):
    node = attention_nodes(graph)[0]
    node.input[3] = graph.add("Identity", [node.input[3]])


def share_cache(graph):
    first, second = attention_nodes(graph)
    second.input[3] = first.input[3]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (miscount, "attention lengths"),
        (add_bias, "takes bias"),
        (shift_positions, "rotary embedding"),
        (select_first_position, "Gather node"),
        (scale_by_mask, "reads attention_mask"),
        (copy_cache, "passes through other nodes"),
        (share_cache, "read its cache"),
        (lambda graph: set_attribute(attention_nodes(graph)[0], "softcap", 2.0), "softcap"),
        (lambda graph: set_attribute(attention_nodes(graph)[0], "kv_num_heads", None), "malformed"),
        (lambda graph: [setattr(node, "op_type", "Attention") for node in attention_nodes(graph)], "no GroupQuery"),
    ],
)
def test_what_cannot_be_proved_the_same_is_refused(tmp_path, edit, reason):
    with pytest.raises(NotAdoptable, match=reason):
        adopt(edited(tmp_path, edit).read_bytes())


def test_the_unadoptable_repository_is_refused_yet_runs_as_published(tmp_path):
    graph = write_published(tmp_path / "odd", "unadoptable") / GRAPH
    with pytest.raises(NotAdoptable, match="rotary embedding"):
        adopt(graph.read_bytes())
    expected = growing_cache_logits(write_published(tmp_path / "plain", "genai-latest") / GRAPH)
    assert mean_kl(expected, growing_cache_logits(graph)) < SAME


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_other_files_are_not_taken_for_graphs(content):
    with pytest.raises(TabmindError, match="not an ONNX file"):
        adopt(content)
