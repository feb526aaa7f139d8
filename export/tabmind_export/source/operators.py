"""onnxruntime's fused operators, as torch functions that the tracer records as one node each.

A trace needs only shapes, so they compute nothing. The finished graph is run and checked afterwards.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tabmind_export.source.support import BLOCK

# Stands for a tensor in a shard until `graph` links it, so that no weight passes through protobuf.
STORED = "StoredTensor"
STORED_DOMAIN = "tabmind"

# The traced sequence has one token. No node depends on that: the only shapes in the graph use -1 for the length.
_TOKENS = (1, 1)
_ATTRIBUTE_SUFFIX = {int: "i", float: "f", str: "s"}

# From 4 tokens on, WebGPU can round whole blocks of activations to 8 bits and multiply integers, which is quicker.
_INT8, _INT8_BLOCK = 4, 128
_WORTH_ROUNDING = 512  # columns: a narrower product is cheap as it is


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, op: str, attributes: dict[str, Any], shapes: list[Sequence[int]], *inputs: Any) -> Any:
        return tuple(torch.zeros(shape, dtype=torch.float16) for shape in shapes)

    @staticmethod
    def symbolic(g: Any, op: str, attributes: dict[str, Any], shapes: list[Sequence[int]], *inputs: Any) -> Any:
        values = [_omitted(g) if value is None else value for value in inputs]
        typed = {f"{name}_{_ATTRIBUTE_SUFFIX[type(value)]}": value for name, value in attributes.items()}
        node = g.op(op, *values, outputs=len(shapes), **typed)
        outputs = node if isinstance(node, tuple) else (node,)
        for output, shape in zip(outputs, shapes, strict=True):
            output.setType(output.type().with_dtype(torch.float16).with_sizes(shape))
        return outputs


def _omitted(g: Any) -> Any:
    value = g.op("prim::Constant")
    value.setType(torch.OptionalType.ofTensor())
    return value


def _node(op: str, inputs: Sequence[Tensor | None], shapes: list[Sequence[int]], **attributes: Any) -> list[Tensor]:
    return list(_Node.apply(op, attributes, shapes, *inputs))  # type: ignore[no-untyped-call]


def _shape(tensor: Tensor) -> list[int]:
    return [int(size) for size in tensor.shape]


def stored(name: str) -> Tensor:
    return _node(f"{STORED_DOMAIN}::{STORED}", [], [[1]], name=name)[0]


def matmul_4bit(x: Tensor, packed: Tensor, scales: Tensor, bias: Tensor | None, rows: int, columns: int) -> Tensor:
    inputs = [x, packed, scales] if bias is None else [x, packed, scales, None, None, bias]
    attributes = {"K": columns, "N": rows, "bits": 4, "block_size": BLOCK}
    if columns % _INT8_BLOCK == 0 and columns >= _WORTH_ROUNDING:
        attributes["accuracy_level"] = _INT8
    return _node("com.microsoft::MatMulNBits", inputs, [[*_TOKENS, rows]], **attributes)[0]


def gather_4bit(packed: Tensor, ids: Tensor, scales: Tensor, columns: int, block: int) -> Tensor:
    """Rows of a table in MatMulNBits' own three-dimensional layout, so that a tied head can share its buffer."""
    attributes = {"bits": 4, "block_size": block, "gather_axis": 0, "quantize_axis": 2}
    shape = [*_TOKENS, columns // block, block]
    [blocks] = _node("com.microsoft::GatherBlockQuantized", [packed, ids, scales], [shape], **attributes)
    return blocks.reshape(1, -1, columns)


def rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    return _node("SimplifiedLayerNormalization", [x, weight], [_shape(x)], epsilon=epsilon, axis=-1, stash_type=1)[0]


def add_rms_norm(residual: Tensor, update: Tensor, weight: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """The norm of `residual + update`, and that sum."""
    op = "com.microsoft::SkipSimplifiedLayerNormalization"
    normed, _, _, total = _node(op, [residual, update, weight], [_shape(residual)] * 4, epsilon=epsilon)
    return normed, total


def attention(
    qkv: Sequence[Tensor | None],
    past: Sequence[Tensor],
    lengths: Sequence[Tensor],
    rotary: Sequence[Tensor],
    heads: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """The attended values, and the key and value caches with the new tokens written in."""
    cache = _shape(past[0])
    _, kv_heads, _, head_dim = cache
    attended, keys, values = _node(
        "com.microsoft::GroupQueryAttention",
        [*qkv, *past, *lengths, *rotary],
        [[*_TOKENS, heads * head_dim], cache, cache],
        num_heads=heads,
        kv_num_heads=kv_heads,
        scale=head_dim**-0.5,
        do_rotary=int(bool(rotary)),
    )
    return attended, keys, values
