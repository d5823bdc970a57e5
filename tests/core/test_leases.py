from django.db import connection
from django.test.utils import CaptureQueriesContext

from backlog.core import workers
from backlog.core.workers import lease
from backlog.models import Lease
from backlog.sessions import log as activities
from backlog.sessions.log import fetch_activities


def test_asking_for_a_lease_that_is_taken_only_reads(db):
    with lease("poll") as first, CaptureQueriesContext(connection) as queries:
        with lease("poll") as second:
            assert (first, second) == (True, False)
        assert [query["sql"].split()[0] for query in queries] == ["SELECT"]


def test_a_lapsed_lease_passes_on_and_its_old_holder_cannot_end_it(db, clock):
    old, new = lease("poll"), lease("poll")
    assert old.__enter__()
    clock(workers.TERM)

    with new as taken:
        old.__exit__(None, None, None)
        assert taken
        assert Lease.objects.count() == 1
    assert not Lease.objects.exists()


def test_two_readers_of_one_log_store_it_once(session, remote, monkeypatch):
    """As when a lease lapses under a worker that is waiting for the write lock."""
    session.refresh_from_db()
    remote.work("Ran the tests")
    take_lock = activities.change

    def be_overtaken():
        monkeypatch.setattr(activities, "change", take_lock)
        fetch_activities(session)
        return take_lock()

    monkeypatch.setattr(activities, "change", be_overtaken)
    fetch_activities(session)

    assert [activity.title for activity in session.activities.all()] == ["Ran the tests"]
