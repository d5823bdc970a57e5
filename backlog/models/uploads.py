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
    # The start of it. The rest is in `parts`, since a database copies a value several times over.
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


class UploadPart(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="parts")
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"Part of {self.upload}"
