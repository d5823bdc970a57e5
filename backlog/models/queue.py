from django.db import models
from django.db.models import Q

from backlog.models.accounts import AgentAccount
from backlog.models.items import BacklogItem
from backlog.models.people import User
from backlog.models.repositories import Repository
from backlog.models.sessions import AgentSession

ORDER = ("priority", "position", "item_id")

Rank = tuple[int, float, int]


class QueueEntry(models.Model):
    """A waiting session, with all that orders it or holds it up, so that one index has the answer.

    Every field is a copy, which `core/line.py` keeps in step.
    """

    item = models.OneToOneField(BacklogItem, models.CASCADE, primary_key=True, related_name="+")
    priority = models.PositiveSmallIntegerField()
    position = models.FloatField()
    blocked = models.BooleanField()

    session = models.OneToOneField(AgentSession, models.CASCADE, related_name="+")
    account = models.ForeignKey(AgentAccount, models.PROTECT, related_name="+", db_index=False)
    repository = models.ForeignKey(
        Repository, models.PROTECT, null=True, related_name="+", db_index=False
    )
    sender = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    open_pull_request = models.BooleanField()

    class Meta:
        ordering = ORDER
        indexes = [
            models.Index(fields=["priority", "position", "item"], name="queue_order"),
            # The last three let held rows be passed over without leaving the index.
            models.Index(
                fields=[
                    *("account", "priority", "position", "item"),
                    *("repository", "open_pull_request", "sender"),
                ],
                condition=Q(blocked=False),
                name="queue_unblocked",
            ),
        ]

    def __str__(self) -> str:
        return f"#{self.item_id} in the queue"

    @property
    def rank(self) -> Rank:
        return self.priority, self.position, self.item_id

    @property
    def ahead(self) -> Q:
        """The entries before this one, written so that the index can stop early."""
        tied = Q(position=self.position, item__lt=self.item_id)
        earlier = Q(priority__lt=self.priority) | Q(position__lt=self.position) | tied
        return Q(priority__lte=self.priority) & earlier

    @property
    def behind(self) -> Q:
        tied = Q(position=self.position, item__gt=self.item_id)
        later = Q(priority__gt=self.priority) | Q(position__gt=self.position) | tied
        return Q(priority__gte=self.priority) & later
