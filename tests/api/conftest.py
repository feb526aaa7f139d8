import pytest

from support.api import client_of, configured


@pytest.fixture(scope="session")
def server(tiny, agent_model, new_home):
    """Each lifecycle test has a model of its own, so none sees another's instances."""
    greeting = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello there."}]
    tables = {
        "tiny": {"grammars": {"answer": 'root ::= "yes" | "no"'}},
        "agent": {"source": str(agent_model)},
        "primed": {"min_instances": 1, "system_prompt": "Be brief and kind.", "initial_messages": greeting},
        "prefixed": {"prefix": "Once upon a time, far away, there was"},
        "fleeting": {"min_instances": 1, "max_instances": 2, "idle_seconds": 0.2},
        "pair": {"min_instances": 2, "max_instances": 2},
        "crowd": {"max_instances": 3},
        "narrow": {"max_queue": 3},
    }
    with configured({name: {"source": str(tiny)} | table for name, table in tables.items()}, new_home()) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return client_of(server)


@pytest.fixture
def ask(client):
    def create(content="Hi", **request):
        messages = [{"role": "user", "content": content}] if isinstance(content, str) else content
        defaults = {"model": "tiny", "temperature": 0, "max_tokens": 12}
        return client.chat.completions.create(messages=messages, **defaults | request)

    return create
