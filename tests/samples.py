"""Sessions in any phase, for tests of how they are shown."""

from backlog.core.line import line_up
from backlog.models import AgentAccount, AgentSession
from backlog.sessions.effects import follow_session
from backlog.states import Phase

PULL_REQUEST = "https://github.com/acme/shop/pull/42"


def give_session(item, phase=Phase.RUNNING, **fields):
    session = AgentSession.objects.create(
        account=AgentAccount.load("jules"), item=item, phase=phase, **fields
    )
    item.latest_session = session
    item.save()
    follow_session(session)
    line_up(session)
    item.refresh_from_db()
    return session
