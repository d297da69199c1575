"""Run every test, doctest and notebook offline, with a temporary cache."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    os.environ["GENEPANEL_OFFLINE"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark notebook and browser tests as slow, before ``-m`` selects the tests."""
    for item in items:
        uses_browser = "browser" in getattr(item, "fixturenames", [])
        if uses_browser or item.path.suffix == ".ipynb":
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session):
    """Use an empty cache directory. A fixture would not apply to the notebooks."""
    with TemporaryDirectory() as cache_directory:
        os.environ["GENEPANEL_CACHE"] = cache_directory
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fail a notebook that computes a run which is not among the stored runs."""
    cache_directory = Path(os.environ["GENEPANEL_CACHE"])
    initial_files = set(cache_directory.rglob("*.jsonl"))
    result = yield
    if item.path.suffix == ".ipynb":
        assert set(cache_directory.rglob("*.jsonl")) == initial_files, (
            "add these runs to the protocol"
        )
    return result


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Set GENEPANEL_CACHE to a per-test directory, and return its path."""
    monkeypatch.setenv("GENEPANEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the path")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def phone(browser):
    """Yield an offline mobile-sized page; fail on a script error, dialog or request."""
    page = browser.new_page(viewport={"width": 375, "height": 700}, offline=True)
    errors = []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("dialog", lambda dialog: (errors.append("dialog"), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith("http") and errors.append(r.url))
    yield page
    page.close()
    assert errors == []
