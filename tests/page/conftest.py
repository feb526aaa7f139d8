import os

import pytest
from playwright.sync_api import sync_playwright

from support import software_gpu
from support.app import App
from support.servers import Server
from tabmind_bench.browser import find_browser, has_gpu, launch_options


@pytest.fixture(scope="session")
def executable():
    return find_browser() if os.environ.get("TABMIND_BROWSER") or has_gpu() else software_gpu.launcher()


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright, executable):
    with playwright.chromium.launch(**launch_options(executable)) as launched:
        yield launched


@pytest.fixture
def context(browser):
    with browser.new_context(ignore_https_errors=True) as fresh:
        yield fresh


@pytest.fixture(scope="module")
def server(tiny, new_home):
    with Server("--model", tiny, home=new_home()) as running:
        yield running


@pytest.fixture(scope="module")
def loaded(browser, server):
    with browser.new_context() as context:
        yield App(context, server.url).load()


@pytest.fixture
def app(loaded):
    """A page with the tiny model loaded. It is shared, as booting takes seconds."""
    loaded.new_chat()
    yield loaded
    assert loaded.errors == []
