import os

import pytest

from backlog.agents.http import client
from tests.agents.servers import ScriptedServer


@pytest.fixture(autouse=True)
def direct_and_impatient(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.001)


@pytest.fixture
def server():
    with ScriptedServer().running() as server:
        yield server
