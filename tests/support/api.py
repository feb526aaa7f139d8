"""A server with a tabmind.toml, and the official client for it."""

import json
import time

import openai

from support.servers import Server

# 2 ends the tiny model's replies, and a seed keeps drafts from hurrying them.
ENDLESS = {"max_tokens": 4000, "logit_bias": {"2": -100}, "seed": 1}


def configured(tables, home, *arguments, **options):
    lines = [f"{name} = {_toml(table)}" for name, table in tables.items()]
    (home / "tabmind.toml").write_text("\n".join(["[models]", *lines]), encoding="utf-8")
    return Server("--model", *tables, *arguments, home=home, **options)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def client_of(server, key="unused", **options):
    """Strict, so every response and chunk is checked against the package's own types."""
    return openai.OpenAI(
        base_url=f"{server.url}v1", api_key=key, max_retries=0, timeout=60, _strict_response_validation=True, **options
    )


def wait_for(client, model, **wanted):
    deadline = time.monotonic() + 30
    while not wanted.items() <= (status := client.models.retrieve(model).status).items():
        assert time.monotonic() < deadline, status
        time.sleep(0.01)
