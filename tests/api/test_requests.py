"""The request reader, with no server."""

import copy
import json
import random
import subprocess
import sys

import pytest

from tabmind.openai.embeddings import read_embedding_request
from tabmind.openai.errors import ApiError
from tabmind.openai.requests import read_chat_request, read_text_request

USER = {"role": "user", "content": "Hi"}
CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}}
SCHEMA = {"type": "object", "properties": {"x": {"type": "integer", "minimum": 0}}, "required": ["x"]}
TOOL = {"type": "function", "function": {"name": "f", "description": "Do.", "parameters": SCHEMA, "strict": True}}
SHARED = {
    "temperature": 1,
    "seed": 1,
    "max_tokens": 5,
    "logit_bias": {"1": 2},
    "stream_options": {"include_usage": True},
}
CHAT = SHARED | {
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": None, "reasoning_content": "So.", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "a", "content": "1"},
    ],
    "tools": [TOOL],
    "tool_choice": {"type": "function", "function": {"name": "f"}},
    "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}},
    "chat_template_kwargs": {"enable_thinking": True},
    "logprobs": True,
    "top_logprobs": 2,
}
JUNK = [None, True, 0, -1, 1.5, 10**30, "", "\0", "\ud800", "tool", "²", [], [[]], ["a"], {}, {"type": {}}, {"²": 1}]


def calling(arguments):
    return {"role": "assistant", "tool_calls": [CALL | {"function": {"name": "f", "arguments": arguments}}]}


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("changes", "param"),
    [
        ({"messages": None}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": [USER] * 10_001}, "messages"),
        ({"messages": [USER, {"role": "robot", "content": ""}]}, "messages[1].role"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content[0].type"),
        ({"messages": [USER, calling("{")]}, "messages[1].tool_calls[0].function.arguments"),
        ({"messages": [USER, calling("[" * 101 + "]" * 101)]}, "messages[1].tool_calls[0].function.arguments"),
        ({"messages": [USER, {"role": "tool", "tool_call_id": "a", "content": ""}]}, "messages[1].tool_call_id"),
        ({"max_completion_tokens": 0}, "max_completion_tokens"),
        ({"max_tokens": True}, "max_tokens"),
        ({"seed": 1.5}, "seed"),
        ({"stop": ["a"] * 33}, "stop"),
        ({"stop": "}", "response_format": {"type": "json_object"}}, "stop"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"logit_bias": {"cat": 1}}, "logit_bias"),
        ({"logit_bias": {"1": 101}}, "logit_bias.1"),
        ({"tools": [TOOL] * 129}, "tools"),
        ({"tools": [TOOL, TOOL]}, "tools"),
        (
            {"tools": [{"type": "function", "function": {"name": "f", "parameters": {"not": {}}}}]},
            "tools[0].function.parameters",
        ),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": [TOOL], "tool_choice": {"function": {"name": "g"}}}, "tool_choice"),
        ({"response_format": {"type": "yaml"}}, "response_format.type"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema.schema"),
        ({"response_format": {"type": "json_object", "schema": nested(90)}}, "response_format"),
        ({"response_format": {"type": "json_object"}, "grammar": 'root ::= "a"'}, "grammar"),
        ({"grammar": "root ::= missing"}, "grammar"),
        ({"grammar": "unnamed"}, "grammar"),
        ({"chat_template_kwargs": {"persona": "x"}}, "chat_template_kwargs.persona"),
        ({"mirostat": 2}, "mirostat"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"temprature": 1}, "temprature"),
    ],
)
def test_a_refusal_names_its_field(changes, param):
    with pytest.raises(ApiError) as refusal:
        read_chat_request({"messages": [USER]} | changes)
    assert refusal.value.body()["error"]["param"] == param


def test_what_cannot_change_the_answer_is_accepted():
    extras = {"user": "u", "store": False, "n": 1, "audio": None, "cache_prompt": True, "seed": -1, "max_tokens": -1}
    assert read_chat_request({"messages": [USER | {"name": "u"}]} | extras) == read_chat_request({"messages": [USER]})


def test_odd_text_is_read_unchanged():
    text = "\ud83d \0 😀 日本語 <|im_end|>"
    assert read_chat_request({"messages": [USER | {"content": text}]}).messages[0].content == text


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize(
    ("read", "valid"),
    [
        (read_chat_request, CHAT),
        (read_text_request, SHARED | {"prompt": [[1, 2]], "logprobs": 1, "stop": ["a"], "grammar": ""}),
        (read_embedding_request, {"input": ["a"], "encoding_format": "base64", "dimensions": 384}),
    ],
)
def test_a_damaged_request_is_read_or_refused_by_field(read, valid):
    read(valid)
    generator, refused = random.Random(0), 0
    for _ in range(1500):
        request = json.loads(json.dumps(valid))
        for holder, key in generator.sample(list(places(request)), generator.randint(1, 2)):
            holder[key] = copy.deepcopy(generator.choice(JUNK))
        try:
            read(request)
        except ApiError as error:
            assert error.param and error.status == 400
            refused += 1
    assert 500 < refused < 1500


def test_neither_this_layer_nor_an_idle_server_needs_what_it_would_wait_for():
    def imports(module):
        code = f"import sys, {module}; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert imports("tabmind.openai.answers").isdisjoint({"pydantic", "starlette", "tabmind_server"})
    assert imports("tabmind_server.serving").isdisjoint({"onnxruntime", "tokenizers"})
