"""Reading a pull request's own diff, and commenting on its lines."""

import threading
from contextlib import suppress

from cachetools import LRUCache
from django.utils import timezone

from backlog import limits
from backlog.agents.errors import AgentError
from backlog.connections.forge import calling_forge, explain_unread
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.cleaning import clean_text
from backlog.core.lookups import find_pull
from backlog.core.refusals import AgentRefused, Conflict, Invalid, Missing
from backlog.core.workers import wake
from backlog.models import LineComment, PullRequest
from backlog.queries.changed_files import ChangedFile, Changes
from backlog.queries.forge import label
from backlog.text.highlighting import LONGEST_LINE, lines_of

# In characters.
LARGEST_DIFF = 8_000_000
NEWER_COMMIT = "The pull request has a newer commit. Read that first."


def _size(changes: Changes) -> int:
    return sum(len(file.diff.text) + 200 for file in changes.files) + 200


_diffs = LRUCache[tuple[str, str, str], Changes](2 * LARGEST_DIFF, getsizeof=_size)
_lock = threading.Lock()


def changes_in(pull: PullRequest, *, commit: str) -> Changes:
    """Asked of the forge once for a commit, since a page opens its files one by one."""
    key = (pull.url, commit, pull.base_branch)
    with _lock:
        if known := _diffs.get(key):
            return known
    try:
        with calling_forge() as forge:
            files = forge.read_diff(pull.repository.name, pull.number, commit=commit)
    except AgentError as error:
        raise AgentRefused(f"The diff could not be read. {explain_unread(pull, error)}") from error
    if files is None:
        PullRequest.objects.filter(pk=pull.pk).exclude(due_at=None).update(due_at=timezone.now())
        wake("follow")
        raise Conflict(NEWER_COMMIT)
    changes = Changes.of(files)
    if _size(changes) > LARGEST_DIFF:
        raise AgentRefused(f"The diff is too large to show here. Read it on {label()}.")
    with _lock:
        _diffs[key] = changes
    return changes


def file_in(pull: PullRequest, *, commit: str, key: str) -> ChangedFile:
    for file in changes_in(pull, commit=commit).files:
        if file.key == key:
            return file
    raise Missing("That file is not part of this commit's diff.")


def known_path(pull: PullRequest, *, commit: str, key: str) -> str:
    """Blank if the diff cannot be had now, which must not cost anyone what they typed."""
    with suppress(AgentRefused, Conflict):
        return file_in(pull, commit=commit, key=key).diff.path
    return ""


def comment_on_line(
    *, actor: Actor, pull_id: int, commit: str, key: str, line: int, on_removed: bool, text: str
) -> LineComment:
    """`commit` is the one that was read. A later one does not lose the comment."""
    actor.require_member()
    assert actor.user
    text = clean_text(text, field="text", limit=limits.LINE_COMMENT, required=True)
    pull = find_pull(pull_id)
    diff = file_in(pull, commit=commit, key=key).diff
    shown = (each for each in lines_of(diff) if (each.old if on_removed else each.new) == line)
    if (found := next(shown, None)) is None:
        raise Invalid(f"Line {line} is not among those that the diff shows.", field="line")
    with change():
        if pull.line_comments.filter(author=actor.user).count() >= limits.LINE_COMMENTS_COUNT:
            raise Conflict(
                f"You have {limits.LINE_COMMENTS_COUNT} unsent comments here. Send those first."
            )
        return pull.line_comments.create(
            author=actor.user,
            commit=commit,
            path=diff.path,
            line=line,
            on_removed=on_removed,
            code=found.code[:LONGEST_LINE],
            text=text,
        )


def remove_line_comment(*, actor: Actor, pull_id: int, comment_id: int) -> None:
    actor.require_member()
    with change():
        find_pull(pull_id).line_comments.filter(author=actor.user_id or 0, pk=comment_id).delete()
