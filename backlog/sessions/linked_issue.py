"""Bringing an item into line with its issue, as is done just before it is sent.

Text that was edited here is never overwritten. The item then says that the two differ.
"""

from collections.abc import Sequence

from django.conf import settings
from django.db.models import F, Q
from django.utils.text import Truncator

from backlog import limits
from backlog.agents.errors import AgentError, Delivery
from backlog.connections.agents import NoKey
from backlog.connections.forge import calling_forge
from backlog.core.changes import change, record
from backlog.core.lookups import find_item
from backlog.core.refusals import AgentRefused
from backlog.core.status import set_status
from backlog.forge.types import Issue
from backlog.formats.checklist import criteria_in
from backlog.models import AgentSession, BacklogItem, EventKind, LinkedIssue, Repository
from backlog.queries.forge import parse_issue
from backlog.sessions.stop import call_off
from backlog.states import Status
from backlog.text.direction import without_controls

# Our own comment on an issue starts with this.
MARK = "<!-- backlog-dispatcher"
MOST_COMMENTS, LONGEST_COMMENT = 30, 2_000


def look(item: BacklogItem) -> bool:
    """Say whether it, or its plan, has an issue that could be read."""
    were_read = [_look(each) for each in (item, item.parent) if each]
    return any(were_read)


def _look(item: BacklogItem) -> bool:
    """One that the token cannot see is let be."""
    if (address := parse_issue(item.issue_url)) is None:
        return False
    try:
        with calling_forge() as forge:
            issue = forge.read_issue(*address)
            said = [each for each in forge.list_comments(*address) if MARK not in each.text]
            said = [each for each in said if each.text and each.author and not each.is_bot]
            people = {issue.author, *(each.author for each in said[-MOST_COMMENTS:])} - {""}
            writers = forge.writers(*address, people)
    except AgentError as error:
        if isinstance(error, NoKey) or error.delivery == Delivery.REFUSED:
            return False
        raise AgentRefused(
            f"#{item.pk} was not sent, since we could not check that its issue is open. {error}"
        ) from error
    comments = [
        f"{each.author}: {Truncator(each.text).chars(LONGEST_COMMENT)}"
        for each in said[-MOST_COMMENTS:]
        if each.author in writers
    ]
    take(item.pk, issue, is_trusted=issue.author in writers, comments=comments)
    return True


def text_of(issue: Issue) -> dict[str, str]:
    """As an item can hold it."""
    title = " ".join(without_controls(issue.title).split()) or f"Issue {issue.number}"
    description = issue.body.replace("\r\n", "\n").strip()
    return {
        "title": Truncator(title).chars(limits.TITLE),
        "description": Truncator(description).chars(limits.DESCRIPTION, "… (see the issue)"),
    }


def criteria_of(description: str) -> list[str]:
    criteria = criteria_in(description)[: limits.CRITERIA_COUNT]
    return [" ".join(without_controls(each).split())[: limits.CRITERION] for each in criteria]


def is_news(link: LinkedIssue, issue: Issue) -> bool:
    known = {"title": link.title, "description": link.description}
    return (known, link.is_closed) != (text_of(issue), issue.is_closed)


def take(
    item_id: int, issue: Issue, *, is_trusted: bool, comments: Sequence[str] | None = None
) -> None:
    told: dict[str, object] = {"is_trusted": is_trusted}
    if comments is not None:
        told["comments"] = list(comments)
    known = LinkedIssue.objects.filter(pk=item_id).first()
    if known and not is_news(known, issue) and all(getattr(known, k) == told[k] for k in told):
        return
    with change():
        item = find_item(item_id)
        if (link := _link_of(item, issue)) is None:
            return
        link.update(**told)
        _follow_text(item, link, text_of(issue))
        if issue.is_closed != link.is_closed:
            link.update(is_closed=issue.is_closed)
            (_after_closing if issue.is_closed else _after_reopening)(item, link)


def rewrite(item: BacklogItem, text: dict[str, str], *, because: str) -> None:
    """Inside `change()`. Criteria that came from the description follow it."""
    fields: dict[str, object] = {k: v for k, v in text.items() if getattr(item, k) != v}
    if not fields:
        return
    replaced = {name: getattr(item, name) for name in fields}
    if "description" in fields and item.acceptance_criteria == criteria_of(item.description):
        fields["acceptance_criteria"] = criteria_of(text["description"])
    BacklogItem.objects.filter(pk=item.pk).update(**fields, version=F("version") + 1)
    record(EventKind.EDITED, because, item=item, replaced=replaced)


def _link_of(item: BacklogItem, issue: Issue) -> LinkedIssue | None:
    """A first read takes the issue to have said what the item says, unless that is our own text."""
    if hasattr(item, "issue"):
        return item.issue
    if (address := parse_issue(item.issue_url)) is None:
        return None
    from_issue = item.events.filter(kind=EventKind.CREATED, text__regex=r"\((GitHub|Gitea) issues")
    edits = item.events.filter(kind=EventKind.EDITED, text__regex="title|description")
    is_ours = not from_issue.exists() or edits.exists()
    text = text_of(issue) if is_ours else {"title": item.title, "description": item.description}
    repository = Repository.objects.ensure(address[0])
    return LinkedIssue.objects.create(
        item=item, forge=settings.FORGE, repository=repository, number=address[1], **text
    )


def _follow_text(item: BacklogItem, link: LinkedIssue, text: dict[str, str]) -> None:
    changed = {name: new for name, new in text.items() if new != getattr(link, name)}
    taken = {k: new for k, new in changed.items() if getattr(item, k) == getattr(link, k)}
    differs = any(getattr(item, name) != changed[name] for name in changed.keys() - taken.keys())
    link.update(**text, differs=link.differs or differs)
    if differs:
        record(EventKind.SESSION, "Its issue has changed. The text edited here is kept", item=item)
    if taken:
        rewrite(item, taken, because=f"Took the new {' and '.join(taken)} from its issue")
        if not link.is_trusted:
            BacklogItem.objects.filter(pk=item.pk).update(unread=True)


def _after_closing(item: BacklogItem, link: LinkedIssue) -> None:
    if item.status in (Status.DONE, Status.ARCHIVED):
        return
    for waiting in AgentSession.objects.waiting().filter(Q(item=item) | Q(item__parent=item)):
        whose = "its" if waiting.item_id == item.pk else "its plan's"
        call_off(waiting, because=f"Taken out of the queue: {whose} issue was closed.", actor=None)
    item = find_item(item.pk)
    if item.status in (Status.IDEA, Status.READY) and set_status(item, Status.ARCHIVED):
        # As a person's move would, this stands against any later news of an old session.
        BacklogItem.objects.filter(pk=item.pk).update(moved_by_person=True)
        link.update(archived_item=True)
        record(EventKind.MOVED, "Archived, since its issue was closed", item=item)
    else:
        record(EventKind.SESSION, "Its issue was closed", item=item)


def _after_reopening(item: BacklogItem, link: LinkedIssue) -> None:
    if link.archived_item and item.status == Status.ARCHIVED:
        set_status(item, Status(item.previous_status))
        record(EventKind.MOVED, "Restored, since its issue was reopened", item=item)
    else:
        record(EventKind.SESSION, "Its issue was reopened", item=item)
    link.update(archived_item=False)
