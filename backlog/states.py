"""Item statuses, session phases and how the two move together."""

from django.db.models import IntegerChoices, TextChoices


class Status(TextChoices):
    IDEA = "idea", "Idea"
    READY = "ready", "Ready"
    IN_PROGRESS = "in_progress", "In progress"
    REVIEW = "review", "Review"
    DONE = "done", "Done"
    ARCHIVED = "archived", "Archived"


COLUMNS = (Status.IDEA, Status.READY, Status.IN_PROGRESS, Status.REVIEW, Status.DONE)


class Priority(IntegerChoices):
    """Ascending order puts the most pressing first."""

    URGENT = 1, "Urgent"
    HIGH = 2, "High"
    MEDIUM = 3, "Medium"
    LOW = 4, "Low"
    NONE = 5, "No priority"


class Phase(TextChoices):
    """Where a session stands. The label is the wording on its badge."""

    WAITING = "waiting", "Waiting"
    SENDING = "sending", "Sending"
    QUEUED = "queued", "Queued"
    RUNNING = "running", "Running"
    NEEDS_APPROVAL = "needs_approval", "Plan approval needed"
    NEEDS_REPLY = "needs_reply", "Reply needed"
    PAUSED = "paused", "Paused"
    NEEDS_REVIEW = "needs_review", "Needs Review"
    DONE = "done", "Done"
    MERGED = "merged", "Merged"
    CLOSED = "closed", "PR closed"
    FAILED = "failed", "Failed"
    STOPPED = "stopped", "Stopped"


RECONNECT_REQUIRED = "Reconnect required"

# Tuples rather than sets: constraints are built from these, and migrations need a fixed order.
WORKING = (Phase.QUEUED, Phase.RUNNING)
WAITS_ON_PERSON = (Phase.NEEDS_APPROVAL, Phase.NEEDS_REPLY, Phase.PAUSED)
AT_AGENT = (*WORKING, *WAITS_ON_PERSON)
NOT_ACCEPTED = (Phase.WAITING, Phase.SENDING)
HOLDS_SLOT = (Phase.SENDING, *AT_AGENT)
OPEN = (Phase.WAITING, *HOLDS_SLOT)
COMPLETED = (Phase.NEEDS_REVIEW, Phase.DONE)
DELIVERED = (*COMPLETED, Phase.MERGED, Phase.CLOSED)
CUT_SHORT = (Phase.FAILED, Phase.STOPPED)
ENDED = (*DELIVERED, *CUT_SHORT)

# The status that an item takes when its latest session enters a phase.
STATUS_FOR: dict[Phase, Status] = {
    Phase.WAITING: Status.READY,
    **dict.fromkeys(HOLDS_SLOT, Status.IN_PROGRESS),
    **dict.fromkeys(COMPLETED, Status.REVIEW),
    Phase.MERGED: Status.DONE,
    Phase.CLOSED: Status.READY,
    Phase.FAILED: Status.READY,
    Phase.STOPPED: Status.READY,
}
