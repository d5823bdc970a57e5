from queue import Queue

import pytest

from backlog.mcp import waiting
from tests.conftest import REPO
from tests.mcp.harness import content_of
from tests.processes import PATIENCE_SECONDS, wait_until


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(waiting, "CHECK_SECONDS", 0.05)


def begin_waiting(assistant, tool="wait_for_session", **arguments):
    """The call's future, and a queue of the progress that it reports."""
    reports = Queue()

    async def note(progress, total, message):
        reports.put((progress, total, message))

    return assistant.start(tool, on_progress=note, **arguments), reports


def next_of(reports):
    return reports.get(timeout=PATIENCE_SECONDS)


@pytest.mark.parametrize(
    ("move", "expected"),
    [
        (lambda remote: remote.ask("Why?"), {"phase": "needs_reply", "question": "Why?"}),
        (lambda remote: remote.fail("No disk"), {"phase": "failed"}),
        (lambda remote: remote.complete(pull_request=False), {"phase": "done"}),
    ],
    ids=["question", "failure", "patch"],
)
def test_a_wait_ends_when_there_is_news(assistant, session, remote, tick, move, expected):
    wait, reports = begin_waiting(assistant, session_id=session.pk)
    assert next_of(reports) == (0, 45, "Jules: Queued")

    move(remote)
    tick(2)

    assert content_of(wait.result(30)).items() >= expected.items()
    again, reports = begin_waiting(assistant, session_id=session.pk)
    assert content_of(again.result(30)).items() >= expected.items()
    assert reports.empty()


def test_progress_follows_the_session_until_its_key_is_rejected(
    assistant, jules, consent, tick, monkeypatch
):
    monkeypatch.setattr(waiting, "PROGRESS_SECONDS", 0.1)
    wait, reports = begin_waiting(
        assistant, "create_session", prompt="Fix it", repo=REPO, wait_seconds=300
    )
    seen = [next_of(reports)]

    jules.sessions[0].work()
    tick()
    while seen[-1][2] != "Jules: Running":
        seen.append(next_of(reports))
    jules.key = "another"
    tick(2)

    assert content_of(wait.result(30))["badge"] == "Jules: Reconnect required"
    progress = [report[0] for report in seen]
    assert progress == sorted(set(progress))


def test_running_out_of_time_is_no_error(assistant, session):
    ours = {"session_id": session.pk}

    for seconds in (0, 0.1):
        assert assistant.call("wait_for_session", wait_seconds=seconds, **ours)["phase"] == "queued"
    assert "300" in assistant.refusal("wait_for_session", wait_seconds=301, **ours)
    assert "list_sessions" in assistant.refusal("wait_for_session", session_id="absent")


def test_cancelling_ends_the_wait_and_not_the_session(assistant, session):
    wait, reports = begin_waiting(assistant, session_id=session.pk, wait_seconds=300)
    next_of(reports)
    assert session.pk in waiting._watcher._watched

    wait.cancel()

    wait_until(lambda: session.pk not in waiting._watcher._watched)
    assert assistant.call("get_session", session_id=session.pk)["phase"] == "queued"


def test_a_client_of_an_older_protocol_gets_progress_and_ends_its_wait_by_leaving(
    assistant_of, member, session
):
    assistant = assistant_of(member, mode="legacy")
    wait, reports = begin_waiting(assistant, session_id=session.pk, wait_seconds=300)
    assert next_of(reports) == (0, 300, "Jules: Queued")

    wait.cancel()
    assistant.close()

    wait_until(lambda: session.pk not in waiting._watcher._watched)


def test_fifty_waiters_add_no_calls_to_the_agent_and_block_nobody(
    assistant, jules, session, remote, tick
):
    def calls_in_a_minute():
        before = jules.count()
        tick(12)
        return jules.count() - before

    tick(12)
    alone, before = calls_in_a_minute(), jules.count()
    waits = [begin_waiting(assistant, session_id=session.pk) for _ in range(50)]
    for _, reports in waits:
        next_of(reports)

    assert assistant.call("list_items")["items"]
    assert jules.count() == before
    assert calls_in_a_minute() == alone
    assert not any(wait.done() for wait, _ in waits)

    remote.complete()
    tick(2)
    results = {content_of(wait.result())["pull_request_url"] for wait, _ in waits}
    assert results == {remote.pull_request_url}
