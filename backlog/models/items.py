import re

from django.db import models
from django.db.models import Q
from django.utils import timezone

from backlog import limits
from backlog.models.imports import ITEMS_ARRIVING
from backlog.models.people import User
from backlog.models.repositories import Repository
from backlog.states import Phase, Priority, Status


class LabelQuerySet(models.QuerySet["Label"]):
    def named(self, name: str) -> "LabelQuerySet":
        # Not iexact, which SQLite applies to ASCII only.
        return self.filter(name__iregex=f"^{re.escape(name)}$")


class Label(models.Model):
    name = models.CharField(max_length=limits.LABEL, unique=True)

    objects = LabelQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class ItemQuerySet(models.QuerySet["BacklogItem"]):
    def unfinished(self) -> "ItemQuerySet":
        """Those that still block others. Archiving what is done does not undo it."""
        tidied_away = Q(status=Status.ARCHIVED, previous_status=Status.DONE)
        return self.exclude(Q(status=Status.DONE) | tidied_away)

    def abandoned(self) -> "ItemQuerySet":
        undone = [status for status in Status if status != Status.DONE]
        return self.filter(status=Status.ARCHIVED, previous_status__in=undone)

    def wanted(self) -> "ItemQuerySet":
        """Without those that were archived before they were done."""
        return self.filter(~Q(status=Status.ARCHIVED) | Q(previous_status=Status.DONE))

    def idle(self) -> "ItemQuerySet":
        """Those still to do that nothing will start by itself."""
        queued = Q(latest_session__phase=Phase.WAITING, latest_session__history=False)
        return self.filter(status__in=(Status.IDEA, Status.READY)).exclude(queued)


class OnTheBoard(models.Manager["BacklogItem"]):
    def get_queryset(self) -> models.QuerySet["BacklogItem"]:
        """Nothing sees, queues or dispatches an import's items until all of them are saved."""
        return super().get_queryset().exclude(ITEMS_ARRIVING)


class BacklogItem(models.Model):
    title = models.CharField(max_length=limits.TITLE)
    description = models.TextField(blank=True)
    acceptance_criteria = models.JSONField(default=list, blank=True)
    repository = models.ForeignKey(Repository, models.PROTECT, null=True, related_name="items")
    branch = models.CharField(max_length=limits.BRANCH, blank=True)
    priority = models.PositiveSmallIntegerField(choices=Priority, default=Priority.NONE)
    labels = models.ManyToManyField(Label, related_name="items")
    assignee = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    blocked_by = models.ManyToManyField("self", symmetrical=False, related_name="blocks")
    # The plan that it is a step of.
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="steps")
    # The issue that it came from, which its pull request should close.
    issue_url = models.TextField(blank=True)
    # Someone without write access wrote its text in that issue, and no member has seen it since.
    unread = models.BooleanField(default=False)
    # What it was called where it was imported from, so that a repeated import knows it.
    import_key = models.CharField(max_length=255, blank=True, db_index=True)

    status = models.CharField(max_length=16, choices=Status, default=Status.IDEA)
    # Where Restore puts an archived item.
    previous_status = models.CharField(max_length=16, choices=Status, default=Status.IDEA)
    # Ascending within a column.
    position = models.FloatField(default=0)
    # True once a person has moved the item since its session last did; their move then stands.
    moved_by_person = models.BooleanField(default=False)
    latest_session = models.OneToOneField(
        "AgentSession", models.SET_NULL, null=True, related_name="+"
    )

    # Counts edits, so that two people editing at once cannot overwrite each other.
    version = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(default=timezone.now)
    moved_at = models.DateTimeField(default=timezone.now)

    objects = OnTheBoard.from_queryset(ItemQuerySet)()

    class Meta:
        indexes = [
            models.Index(fields=["status", "position", "id"], name="board_order"),
            models.Index(fields=["repository", "status", "position", "id"], name="board_by_repo"),
            models.Index(fields=["assignee", "status", "position", "id"], name="board_by_assignee"),
            models.Index(fields=["status", "latest_session"], name="attempted_items"),
            models.Index(
                fields=["status", "previous_status"],
                condition=Q(status=Status.ARCHIVED.value),
                name="archived_items",
            ),
        ]

    def __str__(self) -> str:
        return f"#{self.pk} {self.title}"

    def get_absolute_url(self) -> str:
        return f"/items/{self.pk}/"

    @property
    def has_open_session(self) -> bool:
        return self.latest_session is not None and self.latest_session.is_open
