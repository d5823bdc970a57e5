from django.db import models
from django.utils import timezone

from backlog.models.items import BacklogItem
from backlog.models.people import User


class Receipt(models.Model):
    """The item that a request made, so that repeating the request makes no second one."""

    ID_LIMIT = 200

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    operation = models.CharField(max_length=32)
    request_id = models.CharField(max_length=ID_LIMIT)
    item = models.ForeignKey(BacklogItem, models.CASCADE, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "operation", "request_id"], name="one_receipt_per_request"
            )
        ]

    def __str__(self) -> str:
        return f"{self.operation} {self.request_id}"


class Answer(models.Model):
    """What a form was answered when it was acted on, for `web/repeats.py` to give again."""

    # Digests of who sent which form, and of that with all that it held.
    form = models.CharField(max_length=64, db_index=True)
    contents = models.CharField(max_length=64, primary_key=True)
    sealed = models.TextField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Answer to form {self.form[:8]}"
