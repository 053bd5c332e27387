import asyncio
import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.store.database import Store
from tests.support.bench import Bench
from tests.support.google import FakeGoogle
from tests.support.server import Server
from tests.support.stylesheets import share_parsed_css

# These are the thresholds that the command sets for itself. With Python's own, tests spend long looking for cycles.
gc.set_threshold(50_000, 20, 100)
share_parsed_css()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Marks the tests that use PostgreSQL, directly or through the `shop` fixture, and starts the longest first."""
    # If these came last, one worker would still be running them after the others had finished.
    items.sort(key=lambda item: item.path.name not in ("test_doc_examples.py", "test_installed.py", "test_tutorial.py"))
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "postgres" in item.fixturenames or parameters.get("shop") in ("duckdb", "postgresql"):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """What has been imported stays to the end, so the garbage collector need not walk it again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_keys_or_settings_of_the_developer(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # The screens would ask before they ran a test's agent. The tests of that question remove this variable.
    monkeypatch.setenv("RUBYLAB_TRUST", "1")
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name.lower().endswith("_proxy") or name in ("RUBYLAB_WORKSPACE", "COLUMNS"):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with Server().serving() as running:
        yield running


@pytest.fixture
def bench(tmp_path, server):
    return Bench(tmp_path / "workspace", server)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """The file of a store in the current format. Copying it is quicker than running the migrations for each test."""
    store = Store(tmp_path_factory.mktemp("store"))

    async def create():
        await store.open()
        await store.close()

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(create())
    return store.folder / "store.sqlite"


@pytest.fixture
async def lab(bench, empty_store):
    if not (path := bench.workspace.private / empty_store.name).exists():
        shutil.copy(empty_store, path)
    async with open_lab(bench.workspace) as opened:
        yield opened


@pytest.fixture
def data():
    if not os.environ.get("RUBYLAB_TEST_DATA"):
        pytest.skip("RUBYLAB_TEST_DATA does not name the folder of public data")
    return Path(os.environ["RUBYLAB_TEST_DATA"])


@pytest.fixture
def google(monkeypatch):
    with FakeGoogle().in_place_of_google(monkeypatch) as fake:
        yield fake
