"""Giving an item a pull request that no agent named, so that it moves the card all the same."""

import re

from django.conf import settings
from django.utils import timezone

from backlog.agents.errors import AgentError, NotFound
from backlog.agents.registry import BY_HAND
from backlog.connections.forge import calling_forge
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_line
from backlog.core.lookups import find_item
from backlog.core.refusals import Conflict, Invalid
from backlog.core.workers import wake
from backlog.forge.types import PullState
from backlog.models import AgentAccount, AgentSession, BacklogItem, EventKind, Origin, PullRequest
from backlog.pulls import news
from backlog.queries import forge
from backlog.sessions.effects import follow_session
from backlog.states import COMPLETED, Phase, Status

LONGEST_URL = 500
# What a browser adds for a tab or a comment.
_TAIL = re.compile(r"(?<=\d)(/(files|changes|commits|checks)(/\w+)?)?/?([?#].*)?$")


def attach_pull_request(*, actor: Actor, item_id: int, url: str) -> BacklogItem:
    """It joins the work that is under way or in review. Otherwise it is an attempt of its own."""
    actor.require_member()
    url = _TAIL.sub("", clean_line(url, field="url", limit=LONGEST_URL, required=True))
    if (parsed := forge.parse_pull_request(url)) is None:
        raise Invalid(f"Give the address of a pull request at {settings.FORGE_URL}.", field="url")
    find_item(item_id)
    default_branch = _look_up(*parsed)
    with change():
        item, pull = find_item(item_id), PullRequest.objects.ensure(url)
        latest = item.latest_session
        if latest and pull in latest.pull_requests:
            return item
        _require_room(item)
        if not (pull.sessions.exists() or pull.other_sessions.exists()):
            pull.update(attached_by=actor.name)
        is_current = item.status in (Status.IN_PROGRESS, Status.REVIEW)
        if (
            latest
            and is_current
            and not latest.history
            and (latest.is_open or latest.phase in COMPLETED)
        ):
            session = latest
        else:
            session = _attempt(item, pull, actor, branch=item.branch or default_branch)
        news.put_in_front(session, pull)
        record(EventKind.SESSION, f"Attached pull request {url}", actor=actor, session=session)
        follow_session(session)
        pull.update(tend_at=timezone.now())
    wake("follow")
    return find_item(item_id)


def _look_up(repo: str, number: int) -> str:
    """Give the repository's default branch, if the forge can be asked."""
    try:
        with calling_forge() as client:
            if client.read_pull(repo, number).state == PullState.CLOSED:
                raise Invalid("That pull request is closed. Reopen it first.", field="url")
            return client.get_repository(repo).default_branch
    except NotFound:
        problem = f"{forge.label()} has no such pull request, or the token cannot see {repo}."
        raise Invalid(problem, field="url") from None
    except AgentError:
        return ""  # The item says why it cannot be read, and it is tried again.


def _require_room(item: BacklogItem) -> None:
    if item.status == Status.ARCHIVED:
        raise Conflict(f"#{item.pk} is archived. Restore it first.")
    if item.latest_session and item.latest_session.is_waiting:
        raise Conflict(f"#{item.pk} is in the queue. Cancel that, then attach the pull request.")


def _attempt(item: BacklogItem, pull: PullRequest, actor: Actor, *, branch: str) -> AgentSession:
    session = AgentSession.objects.create(
        account=AgentAccount.load(BY_HAND.name),
        item=item,
        origin=Origin.ELSEWHERE,
        repository=pull.repository,
        branch=branch,
        title=item.title,
        sender=actor.user,
        sent_by=actor.name,
        phase=Phase.NEEDS_REVIEW,
    )
    # An item that is done stays so: the pull request is then only its record.
    stays = item.status == Status.DONE
    BacklogItem.objects.filter(pk=item.pk).update(latest_session=session, moved_by_person=stays)
    return session
