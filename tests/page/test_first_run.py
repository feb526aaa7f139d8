"""The README's command with a real model: it installs the exporter, exports SmolLM2 and ends in a chat."""

import sys

import pytest

from support.app import App
from support.reference import greedy_reply
from support.servers import ROOT, Server

QUESTION = "What is the capital of France?"


@pytest.mark.thorough
def test_the_readme_command_ends_in_a_real_chat_with_native_tokens(context, home):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with Server("--model", model, home=home, command=[sys.executable, ROOT / "run.py"]) as server:
        app = App(context, server.url)
        app.page.set_default_timeout(900_000)
        reply = app.load().say(QUESTION, max_tokens=12)
    [folder] = home.glob("models/*/*/q4f16")
    expected = greedy_reply(folder, QUESTION, 12, ties_towards=reply["content"])
    assert (reply["stats"]["input_tokens"], reply["content"]) == expected
    assert "Paris" in reply["content"] and app.text("remark") == ""
