import json

import pytest

from support.servers import ROOT
from tabmind.errors import TabmindError
from tabmind.loading.shape import Shape
from tabmind_server.models.config import choose, load_config


def configured(home, text):
    (home / "tabmind.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config()


def test_the_catalogue_agrees_with_the_publishers_files(home):
    shared = ROOT.parent / "shared" / "models"
    if not shared.exists():
        pytest.skip("the publishers' files are not part of the project")
    config = load_config()
    published, default = (
        json.loads((shared / "minicpm5-2b/onnx-export.json").read_bytes()),
        config.models[config.default],
    )
    assert (default.source, default.revision) == (published["repo"], published["revision"])
    assert default.sha256 == {file["path"]: file["sha256"] for file in published["files"]}
    for name in ("MiniCPM5-2B", "MiniCPM5-1B"):
        shape = Shape.from_config(json.loads((shared / name.lower() / "config.json").read_bytes()))
        assert config.models[name].facts.shape == shape


def test_an_override_keeps_the_rest_of_a_built_in_model(home):
    entry = configured(home, "[models.MiniCPM5-2B]\ncontext = 4096\nsampling.temperature = 0.5").models["MiniCPM5-2B"]
    assert entry.context == 4096
    assert entry.sampling == {"temperature": 0.5, "repetition_penalty": 1.15, "penalty_window": 256}
    assert entry.sha256 and entry.facts


def test_another_source_drops_the_built_in_pins(home):
    entry = configured(home, '[models.MiniCPM5-2B]\nsource = "./mine"').models["MiniCPM5-2B"]
    assert (entry.source, entry.revision, entry.sha256, entry.facts) == (str(home / "mine"), None, {}, None)


def test_a_file_from_notepad_reads_the_same(home):
    text = 'default = "a"\n[models.a]\nsource = "o/a"\nsystem_prompt = "Sei höflich"\n'
    assert configured(home, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()) == configured(home, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[models.a]\nsource = "o/a"\ncontxt = 1', r"models\.a\.contxt: unknown key\. Did you mean context\?"),
        ("[models.a]\ncontext = 512", r"models\.a\.source: this key is required\. Give a hub id"),
        ('[models.a]\nsource = "o/a"\nprepare = "now"', r"models\.a\.prepare: .*'blocking', 'async' or 'on-demand'"),
        ('[models.a]\nsource = "o/a"\nsampling.top_p = 2', r"models\.a\.sampling: top_p must be a number from 0 to 1"),
        ('[models.a]\nsource = "o/a"\nsha256 = "abc"', r"models\.a\.sha256.*64 hexadecimal"),
        ('[models.a]\nsource = "o/a"\ncontext = "big"', r"models\.a\.context: .*integer"),
        ('[models.a]\nsource = "o/a"\nmin_instances = 2', r"models\.a: min_instances is over max_instances"),
        ('[models.a]\nsource = "o/a"\nidle_seconds = -1', r"models\.a\.idle_seconds: .*greater"),
        ('[models.a]\nsource = "o/a"\ngrammars.g = "root ::= x"', r"models\.a\.grammars\.g: The grammar can't"),
        ("[models.Qwen3-0.6B]\ncontext = 512", r'in quotes: \[models\."Qwen3-0\.6B"\]'),
        ('[models."../a"]\nsource = "o/a"', "use letters"),
        ('default = "b"', "default: 'b' is no model"),
        ('[[models]]\nsource = "o/a"', "a table of its own"),
        ("[models", "can't be read"),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(home, text, message):
    with pytest.raises(TabmindError, match=message):
        configured(home, text)


def test_models_are_chosen_by_name_hub_id_or_folder(home):
    (home / "My model").mkdir()
    chosen = choose(load_config(), ["qwen3-0.6b", "HuggingFaceTB/SmolLM3-3B", "My model", "someone/else"])
    assert list(chosen) == ["Qwen3-0.6B", "SmolLM3-3B", "My-model", "else"]
    assert next(iter(choose(load_config(), []))) == "MiniCPM5-2B"
