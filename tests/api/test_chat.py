import json
import math

import jsonschema
import openai
import pydantic
import pytest

SCHEMA = {
    "type": "object",
    "properties": {"mood": {"enum": ["good", "bad"]}, "sure": {"type": "boolean"}},
    "required": ["mood", "sure"],
    "additionalProperties": False,
}


def text(response):
    return response.choices[0].message.content


def test_a_reply_that_is_cut_says_so_and_counts_its_tokens(ask):
    response = ask(max_tokens=5)
    assert (response.model, response.choices[0].finish_reason) == ("tiny", "length")
    assert response.usage.completion_tokens == 5
    assert response.usage.total_tokens == response.usage.prompt_tokens + 5
    assert ask(max_completion_tokens=3).usage.completion_tokens == 3


def test_a_stream_adds_up_to_the_whole_reply_and_ends_with_usage(ask):
    whole = ask()
    *chunks, last = ask(stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text(whole)
    assert [chunk.choices[0].delta.role for chunk in chunks] == ["assistant"] + [None] * (len(chunks) - 1)
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["length"]
    assert {(chunk.id, chunk.usage) for chunk in chunks} == {(last.id, None)}
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)


def test_a_stream_is_server_sent_events_with_no_usage_unless_asked(server):
    request = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 3, "stream": True}
    response = server.http.post("v1/chat/completions", json=request)
    assert response.headers["Content-Type"].startswith("text/event-stream")
    *events, done, rest = response.text.split("\n\n")
    assert (done, rest) == ("data: [DONE]", "")
    assert not any("usage" in json.loads(event.removeprefix("data: ")) for event in events)


def test_content_in_parts_and_the_developer_role_make_the_same_prompt(ask):
    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]
    plain = ask([{"role": "system", "content": "Be"}, {"role": "user", "content": "One\nTwo"}], logprobs=True)
    other = ask([{"role": "developer", "content": "Be"}, {"role": "user", "content": parts}], logprobs=True)
    assert other.choices == plain.choices


def test_a_stop_string_ends_the_reply_before_it(ask):
    whole = text(ask(max_tokens=30))
    response = ask(max_tokens=30, stop=[whole[8:12]])
    assert (text(response), response.choices[0].finish_reason) == (whole.partition(whole[8:12])[0], "stop")


def test_a_seed_repeats_a_sampled_reply(ask):
    first, again, other = (text(ask(temperature=1.5, seed=seed)) for seed in (7, 7, -7))
    assert first == again != other


def test_a_bias_forces_a_token(ask):
    tokens = ask(logit_bias={"70": 100}, logprobs=True).choices[0].logprobs.content
    assert len(tokens) == 12 and len({token.token for token in tokens}) == 1


@pytest.mark.parametrize(
    ("name", "low", "high"), [("presence_penalty", -2, 2), ("frequency_penalty", -2, 2), ("repeat_penalty", 0.5, 2)]
)
def test_a_penalty_brings_new_tokens(ask, name, low, high):
    def distinct(penalty):
        choice = ask(max_tokens=150, logprobs=True, logit_bias={"2": -100}, extra_body={name: penalty}).choices[0]
        return len({tuple(token.bytes) for token in choice.logprobs.content})

    assert distinct(high) > distinct(low)


def test_logprobs_spell_the_reply_and_rank_its_rivals(ask):
    response = ask(logprobs=True, top_logprobs=3)
    tokens = response.choices[0].logprobs.content
    assert len(tokens) == 12
    assert bytes(byte for token in tokens for byte in token.bytes).decode(errors="replace").startswith(text(response))
    for token in tokens:
        rivals = [rival.logprob for rival in token.top_logprobs]
        assert len(rivals) == 3 and rivals == sorted(rivals, reverse=True) and rivals[0] == token.logprob
        assert sum(map(math.exp, rivals)) <= 1


def test_a_follow_up_reuses_the_earlier_prompt(ask):
    question = [{"role": "user", "content": "Remember this rather long question."}]
    first = ask(question)
    second = ask([*question, first.choices[0].message, {"role": "user", "content": "And?"}])
    cached = second.usage.prompt_tokens_details.cached_tokens
    assert first.usage.prompt_tokens_details.cached_tokens < first.usage.prompt_tokens <= cached


def test_a_client_of_llama_server_works_unchanged(server):
    request = {
        "messages": [{"role": "system", "content": "Judge."}, {"role": "user", "content": "A fine day"}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "m", "strict": True, "schema": SCHEMA}},
        "chat_template_kwargs": {"enable_thinking": False},
        "temperature": 0,
        "max_tokens": 80,
    }
    response = server.http.post(server.url.replace("127.0.0.1", "localhost") + "v1/chat/completions", json=request)
    jsonschema.validate(json.loads(response.json()["choices"][0]["message"]["content"]), SCHEMA)


def test_the_client_parses_a_pydantic_model(client):
    class Verdict(pydantic.BaseModel):
        sure: bool

    messages = [{"role": "user", "content": "Hi"}]
    choice = client.chat.completions.parse(model="tiny", messages=messages, response_format=Verdict, seed=1).choices[0]
    assert isinstance(choice.message.parsed, Verdict) and choice.finish_reason == "stop"


def test_json_object_gives_an_object(ask, tiny):
    vocabulary = json.loads((tiny / "tokenizer.json").read_bytes())["model"]["vocab"]
    closers = {str(vocabulary[closer]): 50 for closer in '"}'}  # random weights would never finish
    response = ask(response_format={"type": "json_object"}, logit_bias=closers, max_tokens=300, frequency_penalty=1)
    assert isinstance(json.loads(text(response)), dict)


@pytest.mark.parametrize("grammar", ['root ::= "yes" | "no"', "answer"])
def test_a_grammar_holds_whether_given_or_named(ask, grammar):
    assert text(ask(extra_body={"grammar": grammar})) in {"yes", "no"}


@pytest.mark.parametrize(("rounds", "told"), [(10, "holds 4,096"), (200, "over twice the 4,096")])
def test_a_prompt_that_does_not_fit_is_refused_even_in_a_stream(ask, rounds, told):
    turns = [{"role": role, "content": "far too long " * 50} for role in ("user", "assistant") * rounds]
    with pytest.raises(openai.BadRequestError, match=told) as refusal:
        ask([*turns, {"role": "user", "content": "Hi"}], stream=True)
    assert (refusal.value.param, refusal.value.code) == ("messages", "context_length_exceeded")


@pytest.mark.parametrize(
    ("request_", "status", "param"),
    [
        ({"model": "gpt-4"}, 404, "model"),
        ({"model": "all-MiniLM-L6-v2"}, 404, "model"),
        ({"temperature": -1}, 400, "temperature"),
        ({"n": 2}, 400, "n"),
        ({"logit_bias": {"99999": 1}, "stream": True}, 400, "logit_bias"),
    ],
)
def test_the_client_is_told_the_field_at_fault(ask, request_, status, param):
    with pytest.raises(openai.APIStatusError) as refusal:
        ask(**request_)
    assert (refusal.value.status_code, refusal.value.param) == (status, param)
    assert refusal.value.type == "invalid_request_error"


def test_an_error_in_the_middle_of_a_stream_reaches_the_client(ask):
    too_deep = 'root ::= "abcdefghijkl" ' + '"x"? ' * 150
    stream = ask(stream=True, max_tokens=50, extra_body={"grammar": too_deep})
    with pytest.raises(openai.APIError, match="levels deep"):
        list(stream)
