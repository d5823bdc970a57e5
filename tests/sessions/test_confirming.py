"""A create with no clear answer, at agents that deduplicate and at those that hide the marker."""

import pytest

from backlog.core.lookups import find_session
from backlog.history import discovery
from backlog.models import AgentSession, EgressConsent, Origin
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop, Status


@pytest.fixture
def lose(member, consent, item, clock):
    def dispatch(simulator, *, arrived):
        simulator.inject(Drop(), on="create", after=arrived)
        return dispatch_item(actor=member, item_id=item.pk, branch="trunk")

    return dispatch


@pytest.mark.parametrize("arrived", [False, True])
def test_an_agent_that_deduplicates_ends_up_with_one_task(lose, cursor, tick, arrived):
    session = lose(cursor, arrived=arrived)
    tick(3)
    (remote,) = cursor.sessions
    assert AgentSession.objects.get(remote_id=remote.id) == session


def test_nothing_is_resent_after_a_stop(lose, cursor, member, tick):
    stop_session(actor=member, session_id=lose(cursor, arrived=False).pk)
    tick(3)
    assert not cursor.sessions


def test_nothing_is_resent_without_consent(lose, cursor, tick, clock, settings):
    session = lose(cursor, arrived=False)
    EgressConsent.objects.all().delete()
    tick(3)
    clock(settings.UNCONFIRMED_SECONDS)
    tick()
    assert not cursor.sessions
    assert find_session(session.pk).phase == "failed"


def test_a_refused_resend_fails_the_session_but_keeps_watch(lose, cursor, tick):
    session = lose(cursor, arrived=False)
    cursor.inject(Status(400), on="create")
    tick(3)
    assert not cursor.sessions
    assert AgentSession.objects.given_up().get(phase="failed") == session


def test_an_agent_that_does_not_deduplicate_is_never_sent_it_again(lose, copilot, tick):
    lose(copilot, arrived=False)
    tick(3)
    assert not copilot.sessions


def test_a_task_that_shows_no_marker_yet_is_not_called_foreign(lose, copilot, tick):
    copilot.session_delay = 3600
    session = lose(copilot, arrived=True)
    tick(14)
    assert AgentSession.objects.get().phase == "sending"
    copilot.sessions[0].work()
    tick(6)
    assert AgentSession.objects.get(remote_id=copilot.sessions[0].id) == session
    assert AgentSession.objects.count() == 1


def test_one_that_was_taken_for_foreign_is_claimed_once_its_marker_shows(
    lose, copilot, tick, clock
):
    session = lose(copilot, arrived=False)
    clock(11 * 60)
    copilot.session_delay = 3600
    late = copilot.add_session(session.prompt, str(session.repository), state="queued")
    discovery.scan("copilot")
    assert AgentSession.objects.get(remote_id=late.id).origin == Origin.ELSEWHERE
    late.work()
    tick(16)
    assert AgentSession.objects.open().get() == session
    assert find_session(session.pk).remote_id == late.id
