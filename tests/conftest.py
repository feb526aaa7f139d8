import os
import tempfile
from pathlib import Path

import platformdirs
import pytest
from filelock import FileLock
from hypothesis import settings

# Tools and browser packages are kept between runs, apart from the user's own home. Each test's models are its own.
TOOLS = platformdirs.user_cache_path("tabmind-tests")
os.environ["TABMIND_HOME"] = str(TOOLS)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The page's tests take longest, so they start first and the short ones fill the gaps."""
    items.sort(key=lambda item: item.path.parent.name != "page")


@pytest.fixture(scope="session")
def new_home(tmp_path_factory):
    def make():
        folder = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp(), prefix="home"))
        for name in ("cache", "environments"):
            (TOOLS / name).mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(TOOLS / name, target_is_directory=True)
        return folder

    return make


@pytest.fixture
def home(new_home, monkeypatch):
    folder = new_home()
    monkeypatch.setenv("TABMIND_HOME", str(folder))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_source(tmp_path_factory):
    from tiny_model import write_tiny_source

    return write_tiny_source(tmp_path_factory.mktemp("source") / "tiny-source")


def exported_once(tmp_path_factory, name, write_source):
    """By the real command, and by only one of the processes that run the tests."""
    from support.servers import tabmind

    base = tmp_path_factory.getbasetemp()
    out = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{out}.lock"):
        if not out.exists():
            done = tabmind("export", write_source(), "--out", out, "--fast")
            assert done.returncode == 0, done.stderr
            assert "mean KL" in done.stdout
    return out


@pytest.fixture(scope="session")
def tiny(tiny_source, tmp_path_factory):
    """A tiny random model."""
    return exported_once(tmp_path_factory, "tiny", lambda: tiny_source)


@pytest.fixture(scope="session")
def agent_model(tmp_path_factory):
    """A tiny trained model that thinks and calls tools."""
    from support.agent_model import write_agent_source

    return exported_once(
        tmp_path_factory, "agent", lambda: write_agent_source(tmp_path_factory.mktemp("agent") / "source")
    )


@pytest.fixture
def hub(tmp_path):
    from support.hub import StandInHub

    with StandInHub(tmp_path / "hub") as running:
        yield running
