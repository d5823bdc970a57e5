from datetime import timedelta

from django.utils import timezone

from backlog.models import AgentSession, PullRequest
from backlog.operations.busy import unless_busy

# How long after a look a session still counts as being watched.
ATTENTION_SPAN = timedelta(seconds=15)


def note_viewing(*, session_id: int) -> None:
    """Ask the poller to keep this session's activities and pull request fresh for a while."""
    now = timezone.now()
    unwatched = AgentSession.objects.filter(pk=session_id).exclude(
        viewed_at__gt=now - ATTENTION_SPAN / 2
    )
    # Reading first spares SQLite a write lock on most of a page's polls.
    if not unwatched.exists():
        return
    with unless_busy():
        unwatched.update(viewed_at=now)
        # The poller keeps only open sessions fresh, so a finished one's first read is asked for.
        unread = AgentSession.objects.filter(pk=session_id, activities_read_at=None, deleted=False)
        unread.exclude(remote_id="").update(activities_due=True)
        stale = PullRequest.objects.filter(sessions=session_id, tried_at__lt=now - ATTENTION_SPAN)
        stale.filter(merged_at=None).update(due_at=now)
