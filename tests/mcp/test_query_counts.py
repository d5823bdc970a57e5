"""A bigger board costs no more queries. Tools are called directly, on the counted connection."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from backlog.mcp.calls import caller
from backlog.mcp.tools import agents, items, sessions
from backlog.models import Activity, Source
from tests.samples import give_session

READS = {
    "list_items": lambda session: items.list_items(),
    "get_item": lambda session: items.get_item(session.item_id),
    "list_sessions": lambda session: sessions.list_sessions(),
    "get_session": lambda session: sessions.get_session(session.pk),
    "list_sources": lambda session: agents.list_sources(),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_read_takes_a_fixed_few_queries(read, member, session, make_item, clock):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            read(session)
        return len(captured)

    with_caller = caller.set(member)
    read(session)
    few = queries()
    for number in range(20):
        item = make_item(repo=f"acme/repo-{number}")
        give_session(item, repository=item.repository)
        Source.objects.create(repository=item.repository, agent="jules")
        Activity.objects.create(session=session, remote_id=number, created_at=timezone.now())
        session.events.create(item=session.item, kind="note", text="Noted")

    assert queries() == few < 10
    caller.reset(with_caller)
