from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.functional import cached_property

from backlog.models.installation import Installation
from backlog.text.names import caseless


class Role(models.TextChoices):
    ADMIN = "admin"
    MEMBER = "member"
    VIEWER = "viewer"

    @property
    def may_consent(self) -> bool:
        if self == Role.MEMBER:
            return Installation.load().members_may_consent
        return self == Role.ADMIN

    @property
    def may_merge(self) -> bool:
        if self == Role.MEMBER:
            return Installation.load().members_may_merge
        return self == Role.ADMIN


class UserManager(BaseUserManager["User"]):
    def named(self, name: str) -> "User | None":
        """In any case. Compared here, since a database may know the case of ASCII alone."""
        wanted, ids = caseless(name), dict(self.values_list("username", "pk"))
        alike = (pk for each, pk in ids.items() if caseless(each) == wanted)
        return self.filter(pk=ids.get(name) or next(alike, 0)).first()

    def get_by_natural_key(self, username: str | None) -> "User":
        if user := self.named(username or ""):
            return user
        raise self.model.DoesNotExist

    def admins(self) -> models.QuerySet["User"]:
        return self.filter(role=Role.ADMIN, is_active=True)


class User(AbstractBaseUser):
    username = models.CharField(max_length=64, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.CharField(max_length=16, choices=Role, default=Role.MEMBER)
    is_active = models.BooleanField(default=True)
    deactivations = models.PositiveIntegerField(default=0)

    objects = UserManager()

    USERNAME_FIELD = "username"

    class Meta:
        ordering = ["username"]
        constraints = [models.UniqueConstraint(Lower("username"), name="one_user_per_name")]

    def get_session_auth_hash(self) -> str:
        """A sign-in from before a deactivation stays ended when the person is reactivated."""
        return f"{super().get_session_auth_hash()}:{self.deactivations}"

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def can_edit(self) -> bool:
        return self.role != Role.VIEWER

    @property
    def may_consent(self) -> bool:
        return Role(self.role).may_consent

    @cached_property
    def may_merge(self) -> bool:
        return self.is_active and Role(self.role).may_merge


class Identity(models.Model):
    """Who a person is to the sign-on provider. Not a name or address, which change hands."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)
    # Only to show.
    shown_as = models.CharField(max_length=255, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_person_per_identity"),
            models.UniqueConstraint(fields=["issuer", "user"], name="one_identity_per_person"),
        ]

    def __str__(self) -> str:
        return self.shown_as or self.subject


class AccessLinkManager(models.Manager["AccessLink"]):
    def invitations(self) -> models.QuerySet["AccessLink"]:
        unused = self.filter(purpose=AccessLink.Purpose.JOIN, expires_at__gt=timezone.now())
        return unused.exclude(issued_by="").order_by("expires_at")


class AccessLink(models.Model):
    """A one-time link. Only the hash of its token is kept."""

    class Purpose(models.TextChoices):
        JOIN = "join"
        RESET = "reset"
        SIGN_IN = "sign_in"

    token_hash = models.CharField(max_length=64, unique=True)
    purpose = models.CharField(max_length=16, choices=Purpose)
    # Whose password or sign-in this is; a link to join has a role instead.
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    role = models.CharField(max_length=16, choices=Role, blank=True)
    # Who an invitation is meant for, in the inviter's words.
    invitee = models.CharField(max_length=64, blank=True)
    # Blank on the link that creates the first admin, which nobody issued.
    issued_by = models.CharField(max_length=200, blank=True)
    expires_at = models.DateTimeField()

    objects = AccessLinkManager()

    def __str__(self) -> str:
        return f"{self.get_purpose_display()} link"

    @property
    def creates_first_admin(self) -> bool:
        return self.purpose == self.Purpose.JOIN and not self.issued_by
