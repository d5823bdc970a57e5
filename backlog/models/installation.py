import uuid

from django.db import models


class Installation(models.Model):
    """The one row that describes this board as a whole."""

    ID = 1

    uid = models.UUIDField(default=uuid.uuid4)
    # Raised by every visible change, so an open page can tell that it is stale.
    revision = models.BigIntegerField(default=0)
    # That of the last change that could show on any page, as a line in one session's log cannot.
    board_revision = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)
    polled_at = models.DateTimeField(null=True)
    queue_paused_at = models.DateTimeField(null=True)
    queue_paused_by = models.CharField(max_length=200, blank=True)
    members_may_consent = models.BooleanField(default=True)
    members_may_merge = models.BooleanField(default=False)
    # Who may join through single sign-on with no invitation, and as what.
    sso_domains = models.JSONField(default=list)
    sso_groups = models.JSONField(default=list)
    sso_role = models.CharField(max_length=16, default="member")
    passwords_off = models.BooleanField(default=False)

    def __str__(self) -> str:
        return str(self.uid)

    @classmethod
    def load(cls) -> "Installation":
        return cls.objects.get_or_create(pk=cls.ID)[0]


class Lease(models.Model):
    """A claim on a piece of background work that lapses if its holder dies."""

    name = models.CharField(primary_key=True, max_length=100)
    holder = models.UUIDField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
