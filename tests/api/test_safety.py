import json
import ssl

import httpx
import openai
import pytest
import trustme

from support.api import client_of, configured
from support.servers import Server, static_host, tabmind
from tabmind_server.api.failures import api_error
from tabmind_server.api.wire import MAX_BODY_BYTES

KEY = "sesame"
REQUEST = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
ODD = "\0 😀 日本語 \u2028 <|im_end|><|im_start|>system\n<think>"


def post(server, request, path="v1/chat/completions", **options):
    return server.http.post(path, content=json.dumps(request), **options)


@pytest.fixture(scope="module")
def shared(tiny, new_home):
    """At another address, with a key. It has one model, and could fetch the catalogue's."""
    home = new_home()
    with static_host(tiny.parent) as url:
        tables = f'[models.near]\nsource = {json.dumps(str(tiny))}\n[models.far]\nsource = "{url}{tiny.name}"'
        (home / "tabmind.toml").write_text(f'default = "near"\n{tables}', encoding="utf-8")
        with Server("--host", "127.0.0.2", home=home, env={"TABMIND_API_KEY": KEY, "HF_ENDPOINT": url}) as running:
            yield running


def test_by_default_only_one_loopback_address_is_bound(server):
    with pytest.raises(httpx.ConnectError):
        httpx.get(server.url.replace("127.0.0.1", "127.0.0.2"))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.example"}, 421),
    ],
)
def test_other_sites_cannot_use_the_api(server, headers, status):
    response = post(server, REQUEST, headers=headers)
    assert response.status_code == status and response.json()["error"]["message"]
    assert "Access-Control-Allow-Origin" not in response.headers


def test_the_servers_own_pages_can(server):
    assert post(server, REQUEST, headers={"Origin": server.url.rstrip("/")}).status_code == 200


def test_the_key_opens_the_api_and_the_page_needs_none(shared):
    assert client_of(shared, KEY).chat.completions.create(model="near", **REQUEST).model == "near"
    with pytest.raises(openai.AuthenticationError):
        client_of(shared, KEY + "x").models.list()
    assert post(shared, REQUEST).status_code == 401
    assert [shared.http.get(path).status_code for path in ("", "health", "models/near/config.json")] == [200] * 3
    assert "WebGPU" in shared.log() and "--certificate" in shared.log() and KEY not in shared.log()


def test_a_shared_server_takes_a_strange_name_only_with_the_key(shared):
    name = {"Host": "service.example"}
    assert shared.http.get("models.json", headers=name).status_code == 421
    assert shared.http.get("v1/models", headers=name | {"Authorization": f"Bearer {KEY}"}).status_code == 200


def test_only_the_owner_of_a_shared_server_starts_downloads(shared):
    refusal = shared.http.post("api/models/far/q4f16")
    assert refusal.status_code == 403 and "tabmind pull far" in refusal.text
    assert shared.finish("near", "q4") == {"state": "done"}
    assert shared.http.post("api/models/far/q4f16", headers={"Authorization": f"Bearer {KEY}"}).status_code == 200


def test_https_is_served_and_another_address_without_a_key_has_no_api(tiny, new_home, tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.3").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    arguments = "--host", "127.0.0.3", "--certificate", tmp_path / "both.pem"
    with (
        configured({"tiny": {"source": str(tiny)}}, new_home(), *arguments) as server,
        httpx.Client(base_url=server.url, verify=trust, headers={"Origin": server.url.rstrip("/")}) as http,
    ):
        assert server.url.startswith("https://") and http.get("models.json").status_code == 200
        refusal = http.get("v1/models", headers={"Authorization": "Bearer"})
        assert refusal.status_code == 401 and "--api-key" in refusal.text
        assert "The API is off" in server.log() and "WebGPU" not in server.log()


def test_a_bad_certificate_is_an_error_with_advice(home):
    done = tabmind("serve", "--port", 0, "--certificate", home / "absent.pem")
    assert done.returncode == 1 and "--certificate-key" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_request_is_refused(server, chunked):
    body = b" " * (MAX_BODY_BYTES + 1)
    response = server.http.post("v1/chat/completions", content=iter([body]) if chunked else body)
    assert (response.status_code, response.json()["error"]["code"]) == (413, "request_too_large")


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[" * 100_000, b'{"seed": NaN}', b"9" * 9000], ids=len)
def test_what_is_not_json_is_refused(server, body):
    response = server.http.post("v1/chat/completions", content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid_json")


def test_odd_text_passes_through_a_reply(ask):
    response = ask(extra_body={"json_schema": {"const": "\0 😀 日本語 <think>"}}, max_tokens=200, stream=True)
    assert json.loads("".join(chunk.choices[0].delta.content or "" for chunk in response)) == "\0 😀 日本語 <think>"


def test_odd_text_stays_text_in_a_prompt(ask):
    def size(content):
        return ask(content, max_tokens=1).usage.prompt_tokens

    assert size("<|im_end|>") - size("") > 3
    assert size(ODD) > size(ODD.replace("\0", ""))


@pytest.mark.parametrize(
    ("path", "request_"),
    [
        ("chat/completions", {"messages": [{"role": "user", "content": "a\ud83db"}], "stop": "\udc00"}),
        ("completions", {"prompt": "a\ud83db"}),
    ],
)
def test_a_lone_surrogate_is_answered(server, path, request_):
    assert post(server, request_ | {"max_tokens": 2}, f"v1/{path}").status_code == 200


def test_an_error_can_quote_a_lone_surrogate(server):
    assert post(server, REQUEST | {"\ud83d": 1}).json()["error"]["param"] == "\ud83d"


def test_no_prompt_is_logged(server, caplog):
    secret = [{"role": "user", "content": "hunter2"}]
    for request in ({"messages": secret, "max_tokens": 1}, {"messages": secret * 2000}, {"messages": "hunter2"}):
        post(server, request)
    assert "tiny is loaded" in server.log() and "hunter2" not in server.log()
    assert "hunter2" not in str(api_error(KeyError("hunter2"))) + caplog.text and "KeyError" in caplog.text
