from tabmind.loading.shape import Shape
from tabmind_bench.native_bare import bare_ms_per_token
from tabmind_bench.native_servers import tabmind_server
from tabmind_export.progress import ignore
from tabmind_server.library import load
from tabmind_server.models.entries import Entry
from tabmind_server.models.store import StoredModel
from tabmind_server.native.loading import open_chat


def test_the_benchmarks_client_times_the_reply_that_the_library_gives(tiny, home):
    with tabmind_server(StoredModel("tiny", Entry(source=str(tiny))), threads=1) as server:
        answer = server.ask(["Hello"], 20)
    assert (answer.text, answer.tokens) == (load(tiny).generate("Hello", temperature=0, max_tokens=20).text, 20)
    assert answer.first_token_ms > 0 and answer.later_ms > 0


def test_the_bare_loop_runs_the_graph_once_a_token(tiny, home, monkeypatch):
    chat = open_chat(StoredModel("tiny", Entry(source=str(tiny))), ignore, threads=1)
    session, runs = chat.cache.backend.session.runtime, []
    run = session.run_with_iobinding
    monkeypatch.setattr(session, "run_with_iobinding", lambda binding: runs.append(run(binding)))
    assert bare_ms_per_token(session, Shape.from_config(chat.model.config), [5, 6, 7], 12, 2) > 0
    assert len(runs) == 12
