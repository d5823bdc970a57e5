"""Finding, reading and steering sessions."""

import pytest

from backlog.models import EgressConsent
from backlog.simulator import samples
from tests.conftest import REPO


@pytest.fixture
def ours(session):
    return {"session_id": session.pk}


def test_a_session_answers_to_any_of_its_names(assistant, session, remote):
    page = assistant.call("get_session", session_id=session.pk)["board_url"]

    for name in (str(session.pk), page, remote.id, int(remote.id), remote.name, remote.url):
        assert assistant.call("get_session", session_id=name)["id"] == session.pk
    for unknown in ("", 0, "sessions/", f"sessions/{session.pk}", "http://[", "9" * 40):
        assert "list_sessions" in assistant.refusal("get_session", session_id=unknown)
    assert "the limit is 500" in assistant.refusal("get_session", session_id="9" * 5000)


def test_lists_include_sessions_started_elsewhere(assistant, jules, remote, clock, tick, settings):
    def listed(tool="list_sessions", **filters):
        pages = assistant.pages(tool, page_size=1, **filters)
        return [row for page in pages for row in page["sessions"]]

    remote.complete()
    elsewhere = jules.add_session(repo="acme/blog")
    elsewhere.ask("Which theme?")
    clock(settings.IDLE_POLL_SECONDS)
    tick(3)

    for filters, expected in [
        ({}, [elsewhere.id, remote.id]),
        ({"agent": "jules"}, [elsewhere.id, remote.id]),
        ({"active_only": True}, [elsewhere.id]),
        ({"repo": f"https://github.com/{REPO}"}, [remote.id]),
    ]:
        assert [row["remote_id"] for row in listed(**filters)] == expected
    [stuck] = listed("list_stuck_sessions")
    assert (stuck["item_id"], stuck["question"], stuck["plan"]) == (None, "Which theme?", None)


def test_a_finished_session_shows_its_output_and_latest_activities(assistant, ours, remote, tick):
    for number in range(15):
        remote.work(f"Step {number}", description="x" * 200)
    remote.complete()
    tick(2)

    session = assistant.call("get_session", **ours)

    assert session["pull_request_url"] == remote.pull_request_url
    output, sent = session["output"], remote.outputs[-1]["pullRequest"]
    assert output["pull_request_title"] == sent["title"]
    assert output["pull_request_description"] == sent["description"]
    notice = "… [cut; see get_patch]"
    assert output["patch_preview"] == samples.FULL_PATCH[: 300 - len(notice)] + notice
    assert session["activity_count"] == 16
    assert [each["id"] for each in session["activities"]] == [a.id for a in remote.activities[-10:]]
    digest = session["activities"][0]["text"]
    assert len(digest) == 100
    assert digest.endswith("[cut; see get_activity]")


def test_a_plan_is_read_and_approved_once(assistant, ours, session, remote, tick):
    assert "No plan is waiting" in assistant.refusal("approve_plan", **ours)
    remote.propose_plan(["Round each line", "x" * 1000])
    tick(2)

    [stuck] = assistant.call("list_stuck_sessions")["sessions"]
    whole = assistant.call("get_activity", activity_id=stuck["activity_id"], **ours)["text"]
    assert stuck["plan"].endswith("[cut; see get_activity]")
    assert whole.endswith(f"1. Round each line\n2. {'x' * 1000}")
    assert assistant.call("get_session", **ours)["plan"] == whole

    assert assistant.call("approve_plan", **ours)["phase"] == "running"
    assert remote.state == "IN_PROGRESS"
    assert session.events.get(kind="approved").actor == "member via assistant"
    assert "No plan is waiting" in assistant.refusal("approve_plan", **ours)
    assert assistant.call("list_stuck_sessions")["sessions"] == []


def test_a_message_answers_or_follows_up_while_there_is_consent(assistant, ours, remote, tick):
    remote.ask("Half up, or half even?")
    tick(2)
    assert "cannot be empty" in assistant.refusal("send_message", message=" ", **ours)
    assert assistant.call("send_message", message="Half even.", **ours)["phase"] == "running"

    tick()
    remote.complete()
    tick(2)
    assert assistant.call("get_session", **ours)["phase"] == "needs_review"
    assert assistant.call("send_message", message="Add a test.", **ours)["phase"] == "running"

    EgressConsent.objects.all().delete()
    assert "/consent/" in assistant.refusal("send_message", message="And docs.", **ours)
    assert remote.messages == ["Half even.", "Add a test."]


def test_stopping_frees_the_item_and_can_be_repeated(assistant, ours, item):
    for _ in range(2):
        stopped = assistant.call("stop_session", **ours)
        assert stopped["phase"] == "stopped"
    assert "was told to stop" in stopped["note"]
    assert assistant.call("get_item", item_id=item.pk)["status"] == "ready"


def test_a_finished_session_is_archived_and_brought_back(assistant, ours, remote, tick):
    remote.complete()
    tick(2)

    assert "already ended" in assistant.refusal("stop_session", **ours)
    assert assistant.call("archive_session", **ours)["archived"]
    assert remote.archived
    assert not assistant.call("unarchive_session", **ours)["archived"]
    assert not remote.archived


def test_deleting_takes_an_admin_who_confirms_and_keeps_our_history(
    assistant, assistant_of, admin, ours, jules, remote, tick
):
    remote.complete()
    tick(2)
    admins = assistant_of(admin)

    assert "Only an admin" in assistant.refusal("delete_session", confirm=True, **ours)
    assert "cannot be undone" in admins.refusal("delete_session", confirm=False, **ours)
    assert jules.sessions == [remote]

    assert admins.call("delete_session", confirm=True, **ours)["deleted"]
    assert jules.sessions == []
    assert assistant.call("get_patch", **ours)["patch"] == samples.FULL_PATCH
