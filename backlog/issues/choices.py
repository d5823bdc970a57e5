"""What a person decides about an item's issue."""

from collections.abc import Iterable

from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.lookups import find_item
from backlog.core.refusals import Conflict
from backlog.models import BacklogItem, EventKind, LinkedIssue
from backlog.queries.forge import issue_key
from backlog.sessions import linked_issue
from backlog.sessions.queue import follow_edit

CHANGED = "Its text has changed again since you were shown it. Read it once more."


def note_read(*, actor: Actor, seen: Iterable[tuple[int, int]]) -> None:
    """A member has been shown these items, each at that version. No tool can say so."""
    actor.require_member()
    with change():
        for item_id, version in seen:
            item = find_item(item_id)
            if item.unread and item.version != version:
                raise Conflict(f"#{item.pk}: {CHANGED}")
            if BacklogItem.objects.filter(pk=item.pk, unread=True).update(unread=False):
                record(EventKind.SESSION, "Read the text from its issue", actor=actor, item=item)


def choose_text(*, actor: Actor, item_id: int, take_issues: bool, seen: str) -> None:
    """`seen` is the digest of the issue's text that was on show."""
    actor.require_member()
    with change():
        item = find_item(item_id)
        if not (hasattr(item, "issue") and item.issue.differs):
            raise Conflict("Someone has just chosen. The item shows the text that stands.")
        link = item.issue
        if link.digest != seen:
            raise Conflict(CHANGED)
        link.update(differs=False)
        if take_issues:
            text = {"title": link.title, "description": link.description}
            linked_issue.rewrite(item, text, because=f"{actor.name} took the text of its issue")
            follow_edit(find_item(item_id), text, actor=actor)
        else:
            record(EventKind.SESSION, "Kept this text over its issue's", actor=actor, item=item)


def unlink(*, actor: Actor, item_id: int) -> None:
    """For work that is still wanted though its issue is closed."""
    actor.require_member()
    with change():
        item = find_item(item_id)
        if item.issue_url:
            # Its key keeps the issue from arriving as a second item.
            key = item.import_key or issue_key(item.issue_url)
            BacklogItem.objects.filter(pk=item.pk).update(issue_url="", import_key=key)
            LinkedIssue.objects.filter(pk=item.pk).delete()
            record(EventKind.SESSION, f"Unlinked from {item.issue_url}", actor=actor, item=item)
