import json
import re

import numpy as np
import openai
import pytest

from support.servers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client says so of text completions

EMBEDDER = "all-MiniLM-L6-v2"


@pytest.fixture
def complete(client):
    return lambda prompt, **more: client.completions.create(prompt=prompt, **{"model": "tiny", "temperature": 0} | more)


def test_health_and_the_models_are_told(server, client):
    assert server.http.get("health").json() == {"status": "ok"}
    names = [model.id for model in client.models.list()]
    assert names[:2] == ["tiny", "agent"] and names[-1] == EMBEDDER
    assert client.models.retrieve("TINY").id == "tiny"


@pytest.mark.parametrize(("path", "status"), [("v1/models/absent", 404), ("v1/images", 404), ("v1/completions", 405)])
def test_what_is_not_there_is_an_error_in_openais_shape(server, path, status):
    response = server.http.get(path)
    assert (response.status_code, set(response.json()["error"])) == (status, {"message", "type", "param", "code"})


def test_a_text_completion_has_no_template_and_16_tokens(complete, tiny):
    response = complete("a")
    assert (response.usage.prompt_tokens, response.usage.completion_tokens) == (1, 16)
    token = json.loads((tiny / "tokenizer.json").read_bytes())["model"]["vocab"]["a"]
    assert complete([token]).choices == complete(["a"]).choices == response.choices


def test_a_streamed_text_completion_adds_up(server, complete):
    # Not strict: the package's type lacks the null finish_reason of a chunk.
    client = openai.OpenAI(base_url=f"{server.url}v1", api_key="unused")
    *chunks, last = client.completions.create(
        model="tiny", prompt="Once", temperature=0, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(chunk.choices[0].text for chunk in chunks) == complete("Once").choices[0].text
    assert (chunks[-1].choices[0].finish_reason, last.usage.completion_tokens) == ("length", 16)


def test_a_text_completions_logprobs_point_into_the_text(complete):
    choice = complete("Once", logprobs=2, max_tokens=6, extra_body={"grammar": "root ::= [a-z]{99}"}).choices[0]
    told = choice.logprobs
    assert [
        ("Once" + choice.text)[at:][: len(token)] for at, token in zip(told.text_offset, told.tokens, strict=True)
    ] == told.tokens
    assert [top[token] for top, token in zip(told.top_logprobs, told.tokens, strict=True)] == told.token_logprobs
    assert len(told.tokens) == 6


@pytest.mark.parametrize(
    "prompt", ["", ["a", "b"], [10**6], [-1], "word " * 5000], ids=lambda prompt: repr(prompt)[:12]
)
def test_a_prompt_that_cannot_be_completed_is_refused(complete, prompt):
    with pytest.raises(openai.BadRequestError) as refusal:
        complete(prompt)
    assert refusal.value.param == "prompt"


def test_embeddings_are_unit_vectors_that_tell_meaning_in_both_encodings(server):
    client = openai.OpenAI(base_url=f"{server.url}v1", api_key="unused")  # its type is that of the decoded base64
    texts = ["A cat sleeps.", "The kitten is napping.", "Interest rates rose. \0 😀"]
    response = client.embeddings.create(model=EMBEDDER, input=texts)
    cat, kitten, rates = vectors = np.array([item.embedding for item in response.data])
    assert vectors.shape == (3, 384) and np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert cat @ kitten > 0.5 > 0.2 > cat @ rates
    alone = client.embeddings.create(model=EMBEDDER, input=texts[0], encoding_format="float")
    assert (alone.data[0].embedding, alone.usage.prompt_tokens) == (cat.tolist(), 6)


@pytest.mark.parametrize(
    ("request_", "param"),
    [({"input": ["a", "word " * 600]}, "input[1]"), ({"dimensions": 64}, "dimensions"), ({"model": "tiny"}, "model")],
)
def test_an_embedding_is_never_cut_or_made_by_another_model(client, request_, param):
    with pytest.raises(openai.APIStatusError) as refusal:
        client.embeddings.create(**{"model": EMBEDDER, "input": "a"} | request_)
    assert refusal.value.param == param


def test_the_manuals_examples_run(server, capsys):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    for example in examples:
        exec(example.replace("http://127.0.0.1:28227/", server.url).replace("MiniCPM5-2B", "tiny"), names)
        assert capsys.readouterr().out.strip()
    assert len(examples) == 4
