"""Thoughts and calls, from a model that was trained to answer by its tools' results."""

import json

import pytest

from tabmind.tools.toolbox import built_in_definitions

QUESTION = [{"role": "user", "content": "Which colour, and how many?"}]
TOOLS = built_in_definitions()
SWITCH = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
LAMP = {"type": "function", "function": {"name": "lamp", "parameters": SWITCH | {"additionalProperties": False}}}


@pytest.fixture
def agent(ask):
    return lambda messages=QUESTION, **more: ask(
        messages, **{"model": "agent", "tools": TOOLS, "max_tokens": 200} | more
    )


def calls(message):
    return [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()]


def results(message, *contents):
    pairs = zip(message.tool_calls, contents, strict=True)
    return [{"role": "tool", "tool_call_id": call.id, "content": content} for call, content in pairs]


def test_a_reply_thinks_and_makes_parallel_calls(agent):
    choice = agent().choices[0]
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert choice.message.reasoning_content == "I need both files."
    assert [name for name, _ in calls(choice.message)] == ["read", "python"]
    assert calls(choice.message)[0][1] == {"path": "colour.txt"}


@pytest.mark.parametrize("order", [1, -1])
def test_results_reach_the_model_in_whatever_order_they_are_sent(agent, order):
    message = agent().choices[0].message
    choice = agent([*QUESTION, message, *results(message, "green", "3")[::order]]).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("There are 3 green items.", "stop")


def test_logprobs_leave_out_the_thought(agent):
    message = agent().choices[0].message
    choice = agent([*QUESTION, message, *results(message, "red", "2")], logprobs=True).choices[0]
    assert "".join(token.token for token in choice.logprobs.content) == choice.message.content != ""


def test_the_clients_accumulator_rebuilds_the_reply(client, agent):
    whole = agent().choices[0].message
    request = {"model": "agent", "temperature": 0, "tools": TOOLS, "stream_options": {"include_usage": True}}
    with client.chat.completions.stream(messages=QUESTION, **request) as stream:
        finished = [event.name for event in stream if event.type == "tool_calls.function.arguments.done"]
        message = stream.get_final_completion().choices[0].message
    assert finished == ["read", "python"]
    assert (message.role, message.reasoning_content, calls(message)) == (
        "assistant",
        whole.reasoning_content,
        calls(whole),
    )
    follow_up = [*QUESTION, message, *results(message, "blue", "4")]
    with client.chat.completions.stream(messages=follow_up, logprobs=True, **request) as stream:
        final = stream.get_final_completion()
    spelled = "".join(token.token for token in final.choices[0].logprobs.content)
    assert final.choices[0].message.content == spelled == "There are 4 blue items."
    assert final.usage.prompt_tokens_details.cached_tokens > 0


def test_parallel_calls_can_be_turned_off(agent):
    assert calls(agent(parallel_tool_calls=False).choices[0].message) == [("read", {"path": "colour.txt"})]


def test_tool_choice_none_allows_no_call(agent):
    choice = agent(tool_choice="none", max_tokens=40).choices[0]
    assert choice.message.tool_calls is None and choice.finish_reason != "tool_calls"


@pytest.mark.parametrize(
    ("tools", "choice"), [([LAMP], "required"), ([*TOOLS, LAMP], {"type": "function", "function": {"name": "lamp"}})]
)
def test_tool_choice_forces_a_valid_call(agent, tools, choice):
    [(name, arguments)] = calls(agent(tools=tools, tool_choice=choice, parallel_tool_calls=False).choices[0].message)
    assert name == "lamp" and arguments in [{"on": True}, {"on": False}]


def test_a_call_that_is_cut_off_is_never_streamed(agent):
    chunks = list(agent(max_tokens=agent().usage.completion_tokens - 4, stream=True))
    assert not any(chunk.choices[0].delta.tool_calls for chunk in chunks)
    assert chunks[-1].choices[0].finish_reason == "length"


@pytest.mark.parametrize("off", [{"chat_template_kwargs": {"enable_thinking": False}}, {"reasoning_effort": "none"}])
def test_thinking_can_be_turned_off(agent, off):
    assert "reasoning_content" not in agent(max_tokens=20, extra_body=off).choices[0].message.to_dict()
