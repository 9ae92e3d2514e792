import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, find_chromium, running_app
from tests.builders import need

expect.set_options(timeout=45_000)


@pytest.fixture(scope="session")
def browser():
    need(find_chromium(), "no Chromium on PATH or in RETRACE_CHROMIUM")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def url(browser, tmp_path_factory):
    with running_app(tmp_path_factory.mktemp("workspace")) as (url, _):
        yield url


@pytest.fixture
def page(browser):
    """Fails any test whose page asks another host for anything."""
    page = browser.new_page(viewport={"width": 1280, "height": 1100})
    page.set_default_timeout(45_000)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    yield page
    page.close()
    assert [
        url for url in requested if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))
    ] == []
