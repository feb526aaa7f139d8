import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
import transformers
from onnx import TensorProto

from published import ADOPTABLE, GRAPH, KINDS, write_published
from rewrite.running import TOKENS, SharedCache, growing_cache_logits, mean_kl
from tabmind.errors import TabmindError
from tabmind.manifest import Manifest
from tabmind_export.folder import describe, read_manifest
from tabmind_export.progress import ignore
from tabmind_export.rewrite import external_files
from tabmind_export.rewrite.adoption import adopt
from tabmind_export.rewrite.graph import Graph, set_attribute
from tabmind_export.rewrite.variants import derive
from tabmind_export.rewrite.weights import byte_size
from tabmind_export.source.pipeline import export_model
from tiny_model import write_tiny_source

VARIANTS = ("q4", "cpu")
# What 8-bit weights cost a model with logits as spread as the tiny one's. A misread matrix gives more than 1.
CLOSE = 0.02


def derived(folder, manifest, precision, report=ignore, **options):
    """The variant's manifest, and its graph in a folder that holds nothing but what that lists."""
    out = folder.with_name(precision)
    out.mkdir()
    variant = derive(manifest, folder.joinpath, precision, out, report, **options)
    for file in variant.files:
        assert (out / file.path).exists() != (file in manifest.files)
        if file in manifest.files:
            shutil.copyfile(folder / file.path, out / file.path)
    assert {describe(out, p.relative_to(out).as_posix()) for p in out.rglob("*.*")} == set(variant.files)
    return variant, out / variant.graph


class Model:
    """A published repository as the mirror holds it, less the option that makes native products inexact."""

    def __init__(self, root, kind, edit=None):
        self.folder = write_published(root / "q4f16", kind)
        graph = Graph((self.folder / GRAPH).read_bytes())
        for node in graph.nodes_of("MatMulNBits"):
            set_attribute(node, "accuracy_level", None)
        if edit:
            edit(graph)
        published = graph.serialize()
        (self.folder / GRAPH).write_bytes(published)
        self.manifest = self._describe(GRAPH, None)
        if kind != "unadoptable":
            (self.folder / "onnx/adopted.onnx").write_bytes(adopt(published))
            self.manifest = self._describe("onnx/adopted.onnx", GRAPH)

    def _describe(self, graph, published_graph):
        shards = tuple(f"onnx/{name}" for name in external_files((self.folder / graph).read_bytes()))
        paths = [path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*") if path.is_file()]
        files = tuple(describe(self.folder, path) for path in paths)
        return Manifest("someone/tiny", "abc", "q4f16", graph, shards, files, published_graph)

    def derive(self, precision, **options):
        return derived(self.folder, self.manifest, precision, **options)

    def logits(self):
        return growing_cache_logits(self.folder / GRAPH)


@pytest.mark.parametrize("precision", VARIANTS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_variant_gives_the_same_logits_without_float16(tmp_path, kind, precision):
    model = Model(tmp_path, kind)
    variant, path = model.derive(precision)

    assert mean_kl(model.logits(), growing_cache_logits(path)) < CLOSE
    assert (variant.precision, variant.graph) == (precision, f"onnx/model_{precision}.onnx")
    assert Manifest.from_json(variant.to_json()) == variant
    assert variant.file("tokenizer.json")
    assert variant.file(GRAPH) is None
    graph = onnx.load(path, load_external_data=False).graph
    types = {t.data_type for t in graph.initializer} | {v.type.tensor_type.elem_type for v in graph.input}
    assert TensorProto.FLOAT16 not in types


@pytest.mark.parametrize("precision", VARIANTS)
@pytest.mark.parametrize("kind", ADOPTABLE)
def test_how_a_prompt_is_chunked_does_not_change_its_logits(tmp_path, kind, precision):
    _, path = Model(tmp_path, kind).derive(precision)
    shared = SharedCache(path)
    chunked = np.concatenate([shared.run(TOKENS[:25]), shared.run(TOKENS[25:], past=25)])
    assert mean_kl(growing_cache_logits(path), chunked) < 1e-5


@pytest.mark.parametrize("architecture", ["qwen2", "qwen3", "smollm3"])
def test_the_exporters_own_graphs_have_both_variants(tmp_path, architecture):
    folder = tmp_path / "q4f16"
    export_model(str(write_tiny_source(tmp_path / "source", architecture=architecture)), folder, fast=True)
    manifest = read_manifest(folder)
    expected = SharedCache(folder / manifest.graph).run(TOKENS)
    for precision in VARIANTS:
        assert mean_kl(expected, SharedCache(derived(folder, manifest, precision)[1]).run(TOKENS)) < CLOSE


def test_q4_shares_the_packed_weights_and_cpu_needs_no_old_shard(tmp_path):
    model = Model(tmp_path, "genai-latest")
    (q4, path), (cpu, _) = model.derive("q4"), model.derive("cpu")

    before, after = (Graph(graph.read_bytes()).constants for graph in (model.folder / GRAPH, path))
    packed = [name for name, tensor in before.items() if tensor.data_type == TensorProto.UINT8]
    assert packed
    assert [after[name] for name in packed] == [before[name] for name in packed]
    assert set(model.manifest.shards) < set(q4.shards)
    assert set(model.manifest.shards).isdisjoint(cpu.shards)


def shorten_rotary_tables(graph):
    for name in graph.nodes_of("GroupQueryAttention")[0].input[7:9]:
        table = graph.constants[name]
        table.dims[0] = 64
        next(entry for entry in table.external_data if entry.key == "length").value = str(byte_size(table))


@pytest.mark.parametrize("precision", VARIANTS)
@pytest.mark.parametrize("kind", ["genai-latest", "like-minicpm"])
def test_matrices_above_the_limit_are_split(tmp_path, kind, precision):
    model = Model(tmp_path, kind, shorten_rotary_tables)
    _, path = model.derive(precision, max_bytes=20_000)

    assert max(map(byte_size, Graph(path.read_bytes()).constants.values())) <= 20_000
    assert mean_kl(model.logits(), growing_cache_logits(path)) < CLOSE


@pytest.mark.parametrize("max_bytes", [2**27, 20_000])
def test_the_cpu_variant_of_qwen3_matches_transformers(tmp_path, max_bytes):
    source = write_tiny_source(tmp_path / "source", architecture="qwen3", tie_word_embeddings=False)
    model = Model(tmp_path, "qwen3", shorten_rotary_tables)
    # The builder keeps every matrix exact but this one, which it rounds to a signed grid.
    table = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(model.folder / GRAPH).graph.initializer}
    levels, scales = (
        table[f"model.embed_tokens.weight_{part}"][TOKENS].astype(np.float32) for part in ("Q4", "scales")
    )
    embeddings = torch.from_numpy(levels * scales.repeat(32, axis=1))[None]
    expected = transformers.AutoModelForCausalLM.from_pretrained(source)(inputs_embeds=embeddings).logits[0]

    _, path = model.derive("cpu", max_bytes=max_bytes)
    assert mean_kl(expected.detach().numpy(), SharedCache(path).run(TOKENS)) < CLOSE


def tie_a_dense_head(graph):
    table = graph.constant(np.random.default_rng(1).normal(0, 0.05, (512, 128)), np.float16)
    graph.put("MatMul", [graph.producers["logits"].input[0], graph.add("Transpose", [table])], ["logits"])


def add_zero_points_and_bias(graph):
    random = np.random.default_rng(2)
    zero_points = graph.constant(random.integers(0, 256, (512, 2)), np.uint8)
    graph.producers["logits"].input.extend([zero_points, "", graph.constant(random.normal(0, 4, 512), np.float16)])


def add_outlier(graph):
    """One activation 200 times the rest, which its matrix ignores: a single byte would lose the others."""
    gains, table = np.ones(128), np.random.default_rng(3).normal(0, 0.05, (128, 512))
    gains[5], table[5] = 200, 0
    hidden = graph.add("Mul", [graph.producers["logits"].input[0], graph.constant(gains, np.float16)])
    graph.put("MatMul", [hidden, graph.constant(table, np.float16)], ["logits"])


@pytest.mark.parametrize("precision", VARIANTS)
@pytest.mark.parametrize("edit", [tie_a_dense_head, add_zero_points_and_bias, add_outlier])
def test_other_kinds_of_projection_are_converted(tmp_path, edit, precision):
    model = Model(tmp_path, "unadoptable", edit)
    assert mean_kl(model.logits(), growing_cache_logits(model.derive(precision)[1])) < CLOSE


def test_progress_runs_to_its_total(tmp_path):
    reports = []
    Model(tmp_path, "genai-latest").derive("cpu", report=reports.append)
    counted = [report for report in reports if report.total]
    assert counted[0].done < counted[-1].done == counted[-1].total


def test_a_cut_shard_is_reported(tmp_path):
    model = Model(tmp_path, "genai-latest")
    (model.folder / model.manifest.shards[0]).write_bytes(b"cut")
    with pytest.raises(TabmindError, match="Download the model again"):
        model.derive("cpu")


def test_a_variant_is_not_derived_from_another(tmp_path):
    model = Model(tmp_path, "genai-latest")
    model.manifest = replace(model.manifest, precision="q4")
    with pytest.raises(TabmindError, match="derived from a q4f16 graph"):
        model.derive("cpu")
