from backlog.models import AgentAccount
from tests.conftest import REPO


def test_sources_are_listed_with_their_consent(assistant, jules, consent):
    jules.add_source("acme/blog", private=False)

    pages = assistant.pages("list_sources", page_size=1)

    assert len(pages) == 2
    assert {
        (source["repo"], source["default_branch"], source["consent"])
        for page in pages
        for source in page["sources"]
    } == {(REPO, "trunk", True), ("acme/blog", "main", False)}
    [found] = assistant.call("list_sources", agent="jules", query="BLOG")["sources"]
    assert found["repo"] == "acme/blog"


def test_a_source_has_its_branches_and_visibility(assistant, jules):
    source = assistant.call("get_source", repo=f"sources/github/{REPO}")

    assert (source["branches"], source["visibility"]) == (["trunk", "dev"], "private")
    assert "Connect it at" in assistant.refusal("get_source", repo="acme/unknown")
    assert "Choose from" in assistant.refusal("get_source", repo=REPO, agent="nobody")


def test_an_agent_that_is_off_is_not_asked(assistant, jules):
    AgentAccount.objects.update(enabled=False)

    assert "An admin can turn" in assistant.refusal("list_sources")
    assert "An admin can turn" in assistant.refusal("get_source", repo=REPO, agent="jules")
    assert jules.count() == 0


def test_usage_counts_slots_quota_and_outcomes(assistant, jules, dispatch, make_item, tick):
    def usage():
        return {each["agent"]: each for each in assistant.call("get_usage")["agents"]}["jules"]

    for _ in range(3):
        dispatch(make_item())
    jules.sessions[0].complete()
    jules.sessions[1].fail()
    tick(2)

    assert usage()["connection"] == "connected"
    assert usage().items() >= {"slots": 3, "slots_used": 1, "daily": 15, "daily_used": 3}.items()
    assert usage()["counters"] == {
        "session.dispatched": 3,
        "session.completed": 1,
        "session.failed": 1,
    }

    jules.key = "another"
    tick(2)
    assert usage()["connection"] == "reconnect_required"
    AgentAccount.objects.update(enabled=False)
    assert usage()["connection"] == "off"
