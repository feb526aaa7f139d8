import pytest
from onnx import TensorProto, helper

from published import GRAPH, write_published
from tabmind.errors import TabmindError
from tabmind_export.rewrite import external_files


def stored_at(location):
    tensor = TensorProto(name="weight", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return tensor


def graph_of(nodes=(), initializers=()):
    return helper.make_graph(nodes, "graph", [], [helper.make_empty_tensor_value_info("weight")], initializers)


def test_every_shard_is_listed_once(tmp_path):
    graph = write_published(tmp_path, "like-minicpm") / GRAPH
    shards = sorted(path.name for path in graph.parent.iterdir() if path != graph)
    assert len(shards) > 1
    assert external_files(graph.read_bytes()) == shards


def test_weights_inside_nodes_and_branches_are_found():
    constant = helper.make_node("Constant", [], ["a"], value=stored_at("one"))
    branch = helper.make_node("If", ["a"], ["weight"], then_branch=graph_of(initializers=[stored_at("two")]))
    assert external_files(helper.make_model(graph_of([constant, branch])).SerializeToString()) == ["one", "two"]


@pytest.mark.parametrize("location", ["../weights", "/weights", "..\\weights", "C:weights", "sub/weights", "..", ""])
def test_a_location_outside_the_folder_is_refused(location):
    graph = helper.make_model(graph_of(initializers=[stored_at(location)])).SerializeToString()
    with pytest.raises(TabmindError, match="not a file in the graph's folder"):
        external_files(graph)
