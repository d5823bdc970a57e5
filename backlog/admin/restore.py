"""A restored board knows nothing of what happened after its backup was made."""

from django.db.models import F
from django.utils import timezone

from backlog.connections import jobs
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.models import AgentSession, EventKind, Job
from backlog.sessions.queue import set_paused
from backlog.states import NOT_ACCEPTED


def allow_for_lost_time(*, actor: Actor) -> None:
    with change():
        record(EventKind.SETTINGS, "Restored the board from a backup", actor=actor)
        # What had not been sent then may have been since, so it is searched for first.
        unsent = AgentSession.objects.open().filter(phase__in=NOT_ACCEPTED, attempted_at=None)
        unsent.polls().update(read_due_at=timezone.now())
        unsent.update(attempted_at=F("phase_since"))
        why = "The board was restored from a backup, and a runner may have done this since."
        jobs.fail(Job.objects.offered(), f"{why} Look for its branch before dispatching again.")
        # Someone may since have cancelled it, or revoked consent. Only a person can know.
        if AgentSession.objects.waiting().exists():
            set_paused(actor=actor, paused=True)
