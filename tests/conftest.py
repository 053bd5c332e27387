import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rubylab_tui.core.lab.lab import open_lab
from tests.support.bench import Bench
from tests.support.google import FakeGoogle
from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_keys_or_settings_of_the_developer(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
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


@pytest.fixture
async def lab(bench):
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
