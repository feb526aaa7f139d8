"""Adoption's work on the language-model head: logits for chosen positions, in float32."""

from onnx import NodeProto

from tabmind_export.rewrite.graph import Graph, attributes, input_at
from tabmind_export.rewrite.matrices import PROJECTIONS
from tabmind_export.rewrite.refusal import NotAdoptable
from tabmind_export.rewrite.symbolic import Value, numbers

_AFTER_PROJECTION = ("Add", "Cast", "Concat", "Div", "Identity", "Mul", "Tanh")
_INT32_MAX = 2**31 - 1


def select_positions(graph: Graph, logits: str, positions: str, values: dict[str, Value], fixed: set[str]) -> None:
    """Feed the head the hidden states at `positions`, in place of all of them or of the last."""
    projections = _projections(graph, logits, fixed)
    sources = {node.input[0] for node in projections}
    if len(sources) != 1:
        raise NotAdoptable("its logits don't come from one projection of the hidden state")
    chosen = graph.add("Gather", [_before_selection(graph, sources.pop(), values), positions], axis=1)
    for node in projections:
        node.input[0] = chosen


def _projections(graph: Graph, name: str, fixed: set[str]) -> list[NodeProto]:
    if node := graph.made_by(name, *PROJECTIONS):
        return [node]
    if node := graph.made_by(name, *_AFTER_PROJECTION):
        return [found for source in node.input if source not in fixed for found in _projections(graph, source, fixed)]
    raise NotAdoptable("its logits don't come straight from a projection")


def _before_selection(graph: Graph, name: str, values: dict[str, Value]) -> str:
    """What `name` is the last position of; `name` itself where it is no such selection."""

    def argument(node: NodeProto, index: int) -> list[int] | None:
        return numbers(values.get(input_at(node, index)))

    if (unsqueeze := graph.made_by(name, "Unsqueeze")) and argument(unsqueeze, 1) == [1]:
        gather = graph.made_by(unsqueeze.input[0], "Gather")
    else:
        gather = graph.made_by(name, "Gather")
    if gather and attributes(gather).get("axis") == 1 and argument(gather, 1) == [-1]:
        return str(gather.input[0])
    if cut := graph.made_by(name, "Slice"):
        to_end = (argument(cut, 2) or [0])[0] >= _INT32_MAX
        forwards = not input_at(cut, 4) or argument(cut, 4) == [1]
        if argument(cut, 1) == [-1] and argument(cut, 3) in ([1], [-2]) and to_end and forwards:
            return str(cut.input[0])
    return name
