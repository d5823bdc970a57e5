"""What makes one person's inbox differ from another's."""

from django.db import models
from django.db.models import F

from backlog.models.people import User


class DismissalQuerySet(models.QuerySet["Dismissal"]):
    def standing(self) -> "DismissalQuerySet":
        return self.filter(phase_since=F("session__phase_since"))


class Dismissal(models.Model):
    """One person has taken a session out of their inbox, until its phase next changes."""

    user = models.ForeignKey(User, models.CASCADE, related_name="dismissals")
    session = models.ForeignKey("AgentSession", models.CASCADE, related_name="dismissals")
    phase_since = models.DateTimeField()

    objects = DismissalQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "session"], name="one_dismissal_per_person")
        ]

    def __str__(self) -> str:
        return f"Session {self.session_id}, dismissed by {self.user}"


class Mention(models.Model):
    """A note that names a person. It is in their inbox until they dismiss it, which deletes it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="mentions")
    note = models.ForeignKey("Event", models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"{self.user} in note {self.note_id}"
