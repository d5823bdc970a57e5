"""All that the board has shown, so that someone can act from a page that they left open."""

from collections import defaultdict
from typing import NamedTuple

from backlog.mcp.excerpts import spelled_out
from backlog.models import AgentSession, BacklogItem
from backlog.queries.listings import awaited_activity
from backlog.sessions.seen import Seen
from backlog.states import Phase

BUSY = {Phase.QUEUED, Phase.RUNNING}


class Page(NamedTuple):
    seen: Seen
    # The plan or question.
    text: str

    def differs_from(self, other):
        return self.seen != other.seen and not {self.seen.phase, other.seen.phase} <= BUSY


class Pages:
    """`age` counts the versions of a page back from the one that it would show now."""

    def __init__(self):
        self._sessions, self._items = defaultdict(list), defaultdict(list)

    def look(self):
        for session in AgentSession.objects.all():
            awaited = awaited_activity(session)
            page = Page(Seen.of(session), spelled_out(awaited) if awaited else "")
            _add(self._sessions[session.pk], page)
        for item, latest in BacklogItem.objects.values_list("pk", "latest_session"):
            _add(self._items[item], latest or 0)

    def of_session(self, pk, age=0):
        return _back(self._sessions[pk], age)

    def of_plan(self, pk, age):
        """The last that had an Approve button, if any had."""
        plans = [page for page in self._sessions[pk] if page.seen.phase == Phase.NEEDS_APPROVAL]
        return _back(plans or self._sessions[pk], age)

    def latest_session_of(self, item, age=0):
        return _back(self._items[item], age)


def _add(versions, version):
    if versions[-1:] != [version]:
        versions.append(version)


def _back(versions, age):
    return versions[-min(age + 1, len(versions))]
