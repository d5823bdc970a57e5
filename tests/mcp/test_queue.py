from unittest.mock import ANY

from backlog import limits
from backlog.models import AgentAccount, BacklogItem
from tests.conftest import REPO


def test_an_assistant_queues_a_chain_and_is_told_why_it_waits(assistant, jules, consent, item):
    second = assistant.call("create_item", title="Second", repo=REPO, blocked_by=[item.pk])["id"]

    assert f"blocked by #{item.pk}" in assistant.refusal("dispatch_item", item_id=second)
    assert "cycle" in assistant.refusal("update_item", item_id=item.pk, blocked_by=[second])
    session = assistant.call("dispatch_item", item_id=second, queue=True)

    assert (session["phase"], jules.sessions) == ("waiting", [])
    assert all(fact in session["waiting"]["text"] for fact in (f"#{item.pk}", "not queued"))
    assert session["waiting"] == {
        "place": 1,
        "reason": "blocked",
        "text": ANY,
        "starts_at": None,
        "blockers": [item.pk],
    }
    assert assistant.call("list_sessions")["sessions"][0]["waiting"] == session["waiting"]
    assert assistant.call("get_item", item_id=second)["blocked_by"] == [item.pk]
    assert assistant.call("stop_session", session_id=session["id"])["waiting"] is None


def test_a_queued_session_starts_at_once_when_there_is_room(assistant, jules, consent):
    AgentAccount.objects.update(max_concurrent=1)

    first, second = (
        assistant.call("create_session", prompt=prompt, repo=REPO, queue=True)
        for prompt in ("One", "Two")
    )

    assert (first["phase"], second["waiting"]["reason"]) == ("queued", "slots")


def test_a_misspelt_argument_is_refused(assistant):
    refusal = assistant.refusal("create_item", title="Late", repo=REPO, blockers=[1])

    assert "no argument “blockers”" in refusal
    assert "blocked_by" in refusal
    assert not BacklogItem.objects.exists()


def test_a_full_queue_takes_no_more(assistant, jules, consent, item, monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_COUNT", 1)
    AgentAccount.objects.update(max_concurrent=0)
    assistant.call("create_session", prompt="One", repo=REPO, queue=True)

    refusals = [
        assistant.refusal("dispatch_item", item_id=item.pk, queue=True),
        assistant.refusal("create_session", prompt="Two", repo=REPO, queue=True),
    ]

    assert all("The queue is full" in refusal for refusal in refusals)
    assert len(assistant.call("list_sessions")["sessions"]) == 1
