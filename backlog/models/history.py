from django.db import models
from django.db.models import Count, Q
from django.utils import timezone

from backlog.models.accounts import AgentAccount
from backlog.models.sessions import AgentSession


class CopyState(models.TextChoices):
    REMAINING = "remaining"
    COPIED = "copied"
    FAILED = "failed"


class HistorySync(models.Model):
    """The latest run that copies an account's history. It lists every session, then copies each."""

    account = models.OneToOneField(AgentAccount, models.CASCADE, primary_key=True, related_name="+")
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    listed = models.BooleanField(default=False)
    # The page tokens given so far. The last is the page to read next.
    tokens = models.JSONField(default=list)
    # Why each entry of the list that did not become a session was left out.
    left_out = models.JSONField(default=list)
    # Why the run could not see the whole account.
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"History of {self.account}"

    @property
    def copies(self) -> models.QuerySet["SessionCopy"]:
        """Newest first: those that this run has listed, and all that are safely here.

        A run that could not see the whole account also inherits what earlier ones left undone.
        """
        copies = SessionCopy.objects.filter(session__account=self.pk)
        if not self.problem:
            copies = copies.filter(Q(listed_at__gte=self.started_at) | Q(state=CopyState.COPIED))
        return copies.order_by("-session__created_at")

    def counts(self) -> dict[str, int]:
        found = dict(self.copies.order_by().values_list("state").annotate(Count("pk")))
        counts = {state: found.get(state, 0) for state in CopyState.values}
        counts[CopyState.FAILED] += len(self.left_out)
        return counts

    def failures(self) -> list[str]:
        failed = self.copies.filter(state=CopyState.FAILED)
        named = failed.values_list("session__remote_id", "problem")
        return [*(f"Session {name}: {problem}" for name, problem in named), *self.left_out]

    def update(self, **fields: object) -> None:
        """Write these fields, unless the run has been started afresh since it was loaded."""
        HistorySync.objects.filter(pk=self.pk, started_at=self.started_at).update(**fields)


class SessionCopy(models.Model):
    """How far one session's log and patch have been copied."""

    session = models.OneToOneField(AgentSession, models.CASCADE, primary_key=True, related_name="+")
    state = models.CharField(max_length=16, choices=CopyState)
    listed_at = models.DateTimeField()
    # What the list last said of a finished session. While that holds, a copy stays complete.
    stamp = models.TextField(blank=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Copy of session {self.pk}"
