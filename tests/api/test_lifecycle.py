import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from support.api import ENDLESS, client_of, configured, wait_for
from support.servers import static_host

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client says so of text completions

MESSAGES = [{"role": "user", "content": "Hi"}]


def cached(response):
    return response.usage.prompt_tokens_details.cached_tokens


def test_initial_messages_are_read_before_the_first_request(ask):
    first, plain = ask(model="primed"), ask()
    assert cached(first) > first.usage.prompt_tokens - plain.usage.prompt_tokens > 10


def test_a_requests_system_prompt_replaces_the_models(ask):
    system = {"role": "system", "content": "Be long."}
    greeting = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello there."}]
    primed, spelled_out = ask([system, *MESSAGES], model="primed"), ask([system, *greeting, *MESSAGES])
    assert (primed.choices, primed.usage.prompt_tokens) == (spelled_out.choices, spelled_out.usage.prompt_tokens)


def test_a_prefix_precedes_text_completions_and_is_read_ahead(client):
    prefixed = client.completions.create(model="prefixed", prompt=" a king", temperature=0)
    whole = client.completions.create(
        model="tiny", prompt="Once upon a time, far away, there was a king", temperature=0
    )
    assert prefixed.choices == whole.choices
    assert cached(prefixed) > whole.usage.prompt_tokens / 2


def test_instances_come_with_load_and_go_when_idle_down_to_the_minimum(client, ask):
    wait_for(client, "fleeting", idle=1)
    with ask(model="fleeting", stream=True, **ENDLESS), ask(model="fleeting", stream=True, **ENDLESS):
        wait_for(client, "fleeting", busy=2)
    wait_for(client, "fleeting", busy=0, idle=1)
    time.sleep(0.5)
    assert client.models.retrieve("fleeting").status["idle"] == 1


def test_a_request_goes_to_the_instance_that_holds_its_prefix(client, ask):
    wait_for(client, "pair", idle=2)
    cats, dogs = ([{"role": "user", "content": f"{animal} " * 30}] for animal in ("cats", "dogs"))
    sizes = [ask(messages, model="pair").usage.prompt_tokens for messages in (cats, dogs)]
    for messages, size in [(dogs, sizes[1]), (dogs, sizes[1]), (cats, sizes[0]), (cats, sizes[0])]:
        assert cached(ask([*messages, {"role": "assistant", "content": "Yes."}, *MESSAGES], model="pair")) >= size


def test_the_queue_is_served_in_order_and_refuses_when_full(client, ask):
    with ThreadPoolExecutor(3) as threads:
        with ask(model="narrow", stream=True, **ENDLESS):
            waiting = []
            for place in range(1, 4):
                waiting.append(threads.submit(ask, "word " * 20 * place, model="narrow"))
                wait_for(client, "narrow", queued=place)
            with pytest.raises(openai.RateLimitError) as refusal:
                ask(model="narrow")
        first, second, third = (cached(future.result()) for future in waiting)
    assert refusal.value.response.headers["Retry-After"] == "1"
    assert first < second < third  # each found the one before it in the cache


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_stops_its_generation(server, client, stream):
    def held_after(prompt):
        return cached(client.completions.create(model="narrow", prompt=prompt, max_tokens=1))

    # The reply is all of one token, so the cache tells how far it got.
    request = {
        "model": "narrow",
        "prompt": [70],
        "max_tokens": 4000,
        "logit_bias": {"70": 100},
        "stream": stream,
        "seed": 1,
    }
    held_after([71])
    with (
        pytest.raises(httpx.ReadTimeout),
        server.http.stream("POST", "v1/completions", json=request, timeout=0.1 + 60 * stream),
    ):
        raise httpx.ReadTimeout("left after the first chunk")
    wait_for(client, "narrow", busy=0)
    assert held_after([70] * 4000) < 3000


def test_a_client_that_leaves_the_queue_gives_up_its_place(client, ask):
    with ask(model="narrow", stream=True, **ENDLESS):
        with pytest.raises(openai.APITimeoutError):
            ask(model="narrow", timeout=0.2)
        wait_for(client, "narrow", busy=1, queued=0)


def test_files_and_health_are_served_while_generating(server, client, ask):
    with ask(stream=True, **ENDLESS):
        assert [server.http.get(path).status_code for path in ("health", "models/tiny/config.json", "")] == [200] * 3
        assert client.models.retrieve("tiny").status["busy"] == 1


def test_fifty_clients_at_once_get_what_they_get_alone(ask):
    def converse(number):
        schema = {"type": "object", "properties": {f"k{number}": {"type": "integer"}}, "required": [f"k{number}"]}
        kinds = [{}, {"temperature": 1, "seed": number}, {"extra_body": {"json_schema": schema}}]
        request = {"model": "crowd", "logprobs": True} | kinds[number % 3]
        question = [{"role": "user", "content": f"A shared start, then {number % 20}"}]
        first = ask(question, **request).choices[0]
        return first, ask([*question, first.message, *MESSAGES], **request).choices[0]

    with ThreadPoolExecutor(50) as threads:
        together = list(threads.map(converse, range(50)))
    assert together == [converse(number) for number in range(50)]


def test_a_model_is_fetched_by_its_first_request_and_a_failed_load_is_tried_again(tiny, new_home, tmp_path):
    shutil.copytree(tiny, tmp_path / "far")
    graph = tmp_path / "far/onnx/model_q4f16.onnx"
    with static_host(tmp_path) as url, configured({"far": {"source": f"{url}far"}}, new_home()) as server:
        create = client_of(server).chat.completions.create
        graph.rename(tmp_path / "hidden")
        with pytest.raises(openai.InternalServerError, match=r"far can't be loaded.*404") as refusal:
            create(model="far", messages=MESSAGES)
        assert refusal.value.status_code == 503
        (tmp_path / "hidden").rename(graph)
        assert create(model="far", messages=MESSAGES, max_tokens=2, temperature=0).usage.completion_tokens == 2
