import pytest

from tests.looks import fresh


@pytest.fixture
def long_log(jules, remote, tick, clock, monkeypatch):
    """Thirty entries, of which one visit copies six."""
    monkeypatch.setattr("backlog.sessions.log.MOST_PAGES", 2)
    jules.max_page_size = 3
    tick()
    for number in range(30):
        clock(1)
        remote.work(f"Step {number}")
    return remote


def test_an_ending_waits_for_the_last_of_the_log(long_log, session, tick):
    long_log.fail("Out of disk")
    tick()
    assert fresh(session).is_open
    tick(8)

    session = fresh(session)
    assert session.phase == "failed"
    assert "Out of disk" in session.note
    assert session.activities.count() == len(long_log.activities)
    assert not session.poll.log_problem


def test_a_log_past_the_limit_says_so_and_its_session_still_ends(
    long_log, session, tick, monkeypatch, client, member
):
    monkeypatch.setattr("backlog.sessions.log.MOST_ENTRIES", 10)
    long_log.complete()
    tick(3)

    assert fresh(session).phase == "needs_review"
    client.force_login(member.user)
    page = client.get(f"/sessions/{session.pk}/").text
    assert f"Jules still has more pages after {session.activities.count()} entries." in page
