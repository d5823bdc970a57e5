from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from backlog.core.refusals import Forbidden
from backlog.history import sync as history
from backlog.history.sync import is_copying, start_sync
from backlog.models import Activity, AgentAccount, AgentSession, HistorySync, Notice, Patch
from backlog.simulator.faults import Status


@pytest.fixture
def past(jules, settings):
    """Three finished sessions on two pages, newest first, with the agent switched off."""
    settings.WEBHOOK_URL = jules.url
    AgentAccount.objects.update(enabled=False)
    jules.max_page_size = 2
    sessions = [
        jules.add_session(f"Task {age}", "acme/shop", created_at=timezone.now() - timedelta(age))
        for age in (2, 3, 4)
    ]
    sessions[0].complete()
    sessions[1].fail("Out of disk")
    sessions[2].complete(pull_request=False)
    sessions[2].archived = True
    return sessions


@pytest.fixture
def sync(capsys, clock, monkeypatch):
    monkeypatch.setattr("backlog.management.commands.sync.PAUSE_SECONDS", 0)
    monkeypatch.setattr(
        "backlog.management.commands.sync.step", lambda agent: (clock(1), history.step(agent))[1]
    )

    def run(agent="jules"):
        call_command("sync", agent)
        return capsys.readouterr().out

    return run


def test_sync_copies_everything_once_and_tells_nobody(past, jules, sync):
    past[0].ask("Which one?")
    assert sync() == "Jules: 3 copied, 0 failed, 0 remaining.\n"
    sync()

    rows = AgentSession.objects.order_by("-created_at")
    assert [(row.prompt, row.phase, row.archived, row.history) for row in rows] == [
        ("Task 2", "needs_reply", False, True),
        ("Task 3", "failed", False, True),
        ("Task 4", "done", True, True),
    ]
    assert rows[1].note == "Out of disk"
    assert (Activity.objects.count(), Patch.objects.count(), Notice.objects.count()) == (4, 2, 0)


def test_a_rerun_reads_only_what_failed_or_changed(past, jules, sync, clock):
    jules.inject(Status(400), on="list_activities")
    with pytest.raises(CommandError, match="not copied"):
        sync()
    assert HistorySync.objects.get().failures()[0].startswith(f"Session {past[0].id}")
    past[2].work()
    past[2].complete(pull_request=False)
    jules.calls.clear()

    assert "3 copied, 0 failed" in sync()
    assert jules.count("get_session") == 2
    assert Activity.objects.count() == 5


def test_a_429_is_waited_out(past, jules, sync):
    jules.inject(Status(429, retry_after=30), on="list_activities")
    assert "3 copied, 0 failed" in sync()


def test_a_rejected_key_ends_the_run_with_an_error(past, jules, sync):
    jules.key = "another"
    with pytest.raises(CommandError, match="key"):
        sync()


def test_the_worker_finishes_a_run_that_was_cut_short(past, admin, tick):
    start_sync(actor=admin, agent="jules")
    for _ in range(3):
        history.step("jules")
    assert HistorySync.objects.get().counts() == {"copied": 1, "failed": 0, "remaining": 2}
    assert Activity.objects.get().session.remote_id == past[0].id

    tick()
    assert HistorySync.objects.get().counts()["copied"] == 3
    assert not is_copying("jules")


def test_the_button_is_for_admins_and_the_page_counts(past, admin, member, client):
    with pytest.raises(Forbidden):
        start_sync(actor=member, agent="jules")
    client.force_login(admin.user)
    page = client.post("/settings/agents/jules/sync/", follow=True)
    assert "3 copied, 0 failed, 0 remaining" in page.text


@pytest.mark.parametrize("agent", ["copilot", "cursor"])
def test_sync_copies_any_agents_history(request, sync, agent):
    simulator = request.getfixturevalue(agent)
    simulator.add_session("First", "acme/shop").complete()
    simulator.add_session("Second", "acme/shop").fail("Out of disk")
    assert sync(agent) == f"{agent.title()}: 2 copied, 0 failed, 0 remaining.\n"
    rows = AgentSession.objects.filter(history=True, repository__name="acme/shop")
    assert {row.phase for row in rows} == {"needs_review", "failed"}


def test_a_log_that_failed_to_copy_is_not_called_empty(past, jules, sync, admin, client, tick):
    jules.inject(Status(400), on="list_activities")
    with pytest.raises(CommandError):
        sync()
    client.force_login(admin.user)
    page = f"/sessions/{AgentSession.objects.get(remote_id=past[0].id).pk}/"

    failed = client.get(page).text
    assert "could not be copied" in failed
    assert "logged nothing" not in failed
    tick(2)
    mended = client.get(page).text
    assert "could not be copied" not in mended
    assert 'id="log-newest"' in mended


def test_a_running_sessions_unreadable_log_is_not_called_empty(
    jules, session, remote, admin, client, tick
):
    jules.inject(Status(500), on="list_activities", times=99)
    remote.work()
    tick(2)
    client.force_login(admin.user)
    page = client.get(f"/sessions/{session.pk}/").text
    assert "could not be copied" in page
    assert "logged nothing" not in page


def test_what_was_copied_still_counts_once_the_service_has_gone(past, jules, sync, capsys):
    jules.inject(Status(400), on="list_activities")
    with pytest.raises(CommandError):
        sync()
    assert "2 copied, 1 failed" in capsys.readouterr().out

    jules.inject(Status(404), times=99)
    with pytest.raises(CommandError):
        sync()
    assert "2 copied, 1 failed" in capsys.readouterr().out


def test_what_was_copied_still_counts_once_the_list_is_empty(past, sync):
    sync()
    for session in past:
        session.vanish()
    assert "3 copied" in sync()


def test_a_log_too_long_for_one_visit_counts_as_copied_only_when_whole(
    past, jules, sync, monkeypatch
):
    monkeypatch.setattr("backlog.sessions.log.MOST_PAGES", 2)
    for number in range(15):
        past[0].work(f"Step {number}")
    past[0].complete()
    sync()

    copied = Activity.objects.filter(session__remote_id=past[0].id)
    assert copied.count() == len(past[0].activities)
