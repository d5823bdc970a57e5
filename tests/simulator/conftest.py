from datetime import UTC, datetime

import httpx
import pytest
import time_machine

from backlog.simulator.jules import JulesSimulator


@pytest.fixture
def sim():
    with JulesSimulator() as simulator:
        simulator.add_source("acme/shop", default_branch="trunk", branches=["trunk", "dev"])
        yield simulator


@pytest.fixture
def http(sim):
    headers = {"X-Goog-Api-Key": sim.key}
    # Plain HTTP needs no certificates, and loading them would take longer than most tests.
    with httpx.Client(base_url=sim.url, headers=headers, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def create(http):
    def create(prompt="Fix the cart", repo="acme/shop", branch="trunk", **fields):
        source = f"sources/github/{repo}"
        context = {"source": source, "githubRepoContext": {"startingBranch": branch}}
        return http.post("/sessions", json={"prompt": prompt, "sourceContext": context, **fields})

    return create


@pytest.fixture
def clock():
    with time_machine.travel(datetime(2026, 10, 1, 9, tzinfo=UTC), tick=False) as traveller:
        yield traveller
