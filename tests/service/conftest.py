import shutil

import httpx2
import pytest
from serving import running
from starlette.testclient import TestClient

from logoseek import Index
from logoseek.server import Settings, create_app


@pytest.fixture(scope="module")
def served(small_index_path, tmp_path_factory):
    """A copy of the small index, which one module's tests share and may add to."""
    with Index.open(shutil.copytree(small_index_path, tmp_path_factory.mktemp("served") / "index")) as index:
        yield index


@pytest.fixture(scope="module")
def client(served):
    with running(served) as url, httpx2.Client(base_url=url, trust_env=False, timeout=600) as client:
        yield client


@pytest.fixture
def client_with(served):
    return lambda **settings: TestClient(create_app(served, Settings(**settings)), base_url="http://localhost")


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    import browsing

    downloads = tmp_path_factory.mktemp("downloads")
    with getattr(browsing, request.param)(downloads) as driver:
        yield driver, downloads


@pytest.fixture
def page(browser, url, tmp_path):
    """The page at the module's `url`. It fails its test on a script error, or on a request that the policy blocks."""
    from browsing import Page

    page = Page(*browser, tmp_path)
    page.resize(1280, 800)
    page.open(url)
    yield page
    assert page.run("const { faults } = sessionStorage; sessionStorage.clear(); return faults ?? null") is None
