"""Templates and control tokens, against transformers."""

import json
from pathlib import Path

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from support.reference import model_of
from support.servers import ROOT
from tabmind.errors import TabmindError
from tabmind.manifest import TEXT_FILES
from tabmind.messages import Message
from tabmind.prompt.template import ChatTemplate
from tabmind_server.native.tokenizer import vocabulary_of

SHARED = ROOT.parent / "shared" / "models"
CONTROL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "/think", "<param", "<think>", "</think>"]
CHAT = [
    Message("system", "Be brief."),
    Message("user", " Héllo 世界 🌍\n\n1 < 2 & 3"),
    Message("assistant", "Hi.", "They greet me."),
    Message("user", "And now?"),
]


def as_dicts(messages):
    return [
        {"role": m.role, "content": m.content} | ({"reasoning_content": m.reasoning} if m.reasoning else {})
        for m in messages
    ]


@pytest.fixture(scope="module")
def smol():
    from huggingface_hub import snapshot_download

    return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=list(TEXT_FILES)))


@pytest.fixture(scope="module")
def with_many_controls(smol, tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls")
    tokenizer = AutoTokenizer.from_pretrained(smol)
    tokenizer.add_tokens(CONTROL[:-2], special_tokens=True)
    tokenizer.add_tokens(CONTROL[-2:])
    tokenizer.save_pretrained(folder)
    (folder / "config.json").write_bytes((smol / "config.json").read_bytes())
    return folder


def test_ids_equal_transformers(smol):
    for messages in (CHAT, CHAT[1:2]):
        expected = AutoTokenizer.from_pretrained(smol).apply_chat_template(
            as_dicts(messages), add_generation_prompt=True
        )
        assert model_of(smol).encode(messages) == expected


@pytest.mark.parametrize("thinking", [True, False])
@pytest.mark.parametrize(
    "name",
    [f"{model}/chat_template.jinja" for model in ("minicpm5-1b", "minicpm5-2b", "qwen3", "smollm3")]
    + ["minicpm5-2b/chat_template.onnx-export.jinja"],
)
def test_the_catalogues_templates_give_transformers_ids(with_many_controls, name, thinking):
    if not SHARED.exists():
        pytest.skip("the models' templates are not part of the project")
    template = (SHARED / name).read_text(encoding="utf-8")
    expected = AutoTokenizer.from_pretrained(with_many_controls).apply_chat_template(
        as_dicts(CHAT), chat_template=template, add_generation_prompt=True, enable_thinking=thinking
    )
    assert model_of(with_many_controls, **{"chat_template.jinja": template}).encode(CHAT, thinking=thinking) == expected


@pytest.fixture(scope="module")
def guarded(with_many_controls):
    return model_of(with_many_controls)


@given(st.lists(st.sampled_from([*CONTROL, "<", "|>", "src", "ing.ts", " ", "\n", "\ufdd0", "é"])).map("".join))
def test_content_never_becomes_control_tokens(guarded, content):
    controls = {guarded.vocabulary.id_of(token) for token in CONTROL}
    ids, plain = guarded.encode([Message("user", content)]), guarded.encode([Message("user", "x")])
    assert [token for token in ids if token in controls] == [token for token in plain if token in controls]
    assert f"user\n{content}<|im_end|>" in guarded.vocabulary.decode(ids)


def test_a_control_token_that_merges_can_reach_is_spelled_out():
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({"/": 0, "t": 1, "/t": 2}, [("/", "t")]))
    tokenizer.add_special_tokens(["/t"])
    vocabulary = vocabulary_of(json.loads(tokenizer.to_str()))
    assert vocabulary.encode("/t" + vocabulary.escape("/t")) == [2, 0, 1]


@pytest.mark.parametrize("scheme", ["first", "always"])
@given(st.lists(st.sampled_from(["<s>", "<strip>", "a", "b", " ", "é"]), min_size=1).map("".join))
def test_sentencepiece_spaces_equal_transformers(scheme, rendered):
    pieces = ["▁", "a", "b", "▁a", "ab", "<0xC3>", "<0xA9>"]
    model = tokenizers.models.BPE({p: i for i, p in enumerate(pieces)}, [("▁", "a"), ("a", "b")], byte_fallback=True)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
    tokenizer.add_special_tokens(["<s>", tokenizers.AddedToken("<strip>", lstrip=True, rstrip=True)])
    expected = PreTrainedTokenizerFast(tokenizer_object=tokenizer).encode(rendered)
    assert vocabulary_of(json.loads(tokenizer.to_str())).encode(rendered) == expected


@pytest.mark.parametrize(
    "source", ["{{ messages.__class__.__mro__ }}", "{{ messages.append(1) }}", "{{ raise_exception('no') }}"]
)
def test_a_template_is_sandboxed(source):
    with pytest.raises(TabmindError, match="template refused"):
        ChatTemplate(source, {}).render([])


def test_defaults_come_from_the_model(tiny_source):
    generation = json.dumps({"temperature": 0.6, "top_k": 20, "eos_token_id": [5, 6]})
    model = model_of(tiny_source, **{"generation_config.json": generation})
    assert (model.defaults.temperature, model.defaults.top_k, model.defaults.top_p) == (0.6, 20, 1)
    assert model.stop_ids == {2, 5, 6}
