from datetime import timedelta

from django.db import models
from django.utils import timezone

from backlog import limits
from backlog.models.people import User


class Upload(models.Model):
    """A backlog between its preview and its import. In the database, where every host sees it."""

    LIFETIME = timedelta(days=1)

    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    name = models.TextField()
    content = models.BinaryField()
    # True if `content` is not a file but what GitHub listed, as JSON.
    fetched = models.BooleanField(default=False)
    # For the rows that name no repository.
    repo = models.CharField(max_length=limits.REPOSITORY, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/import/{self.pk}/"
