import pytest

from backlog.agents.registry import PROFILES
from backlog.connections.sources import load_source, refresh_sources
from backlog.core.refusals import AgentRefused
from backlog.models import EgressConsent, Repository, Source
from backlog.simulator.faults import Drop, Html, Status
from tests.conftest import REPO


def load(name=REPO):
    return load_source(Repository.objects.ensure(name), PROFILES["jules"])


def test_refreshing_replaces_the_list_and_keeps_consent(admin, jules, consent):
    refresh_sources(actor=admin, agent="jules")
    del jules.sources[REPO]
    jules.add_source("acme/api", default_branch="develop")
    assert refresh_sources(actor=admin, agent="jules") == 1
    source = Source.objects.get()
    assert (source.repository.name, source.default_branch) == ("acme/api", "develop")
    assert EgressConsent.objects.filter(repository__name=REPO).exists()


def test_a_failed_refresh_keeps_the_list(admin, jules):
    refresh_sources(actor=admin, agent="jules")
    jules.inject(Status(500))
    with pytest.raises(AgentRefused, match="HTTP 500"):
        refresh_sources(actor=admin, agent="jules")
    assert Source.objects.count() == 1


def test_a_repository_takes_the_spelling_that_the_agent_knows(jules):
    assert load("ACME/Shop").branches == ["trunk", "dev"]
    assert Repository.objects.get().name == REPO


def test_a_disconnected_repository_is_forgotten_and_refused(jules):
    load()
    del jules.sources[REPO]
    with pytest.raises(AgentRefused, match=r"not connected.*jules\.google\.com") as refused:
        load()
    assert "shutting" not in str(refused.value)
    assert not Source.objects.exists()


@pytest.mark.parametrize("fault", [Status(500), Status(403), Html(), Drop()])
def test_an_agent_that_cannot_say_leaves_what_it_last_said(jules, fault):
    jules.inject(fault)
    assert load() is None
    stored = load()
    jules.inject(fault)
    assert load() == stored


def test_a_rejected_key_is_a_refusal(jules):
    jules.key = "another"
    with pytest.raises(AgentRefused, match="rejected the key"):
        load()


def test_an_agent_that_asked_us_to_wait_is_not_asked_again(jules):
    jules.inject(Status(429, retry_after=60))
    assert [load(), load()] == [None, None]
    assert jules.count() == 1
