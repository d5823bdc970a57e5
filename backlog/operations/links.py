"""Links that let their holder in without a password."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from backlog.models import AccessLink, User
from backlog.operations.errors import Missing

LIFETIME = timedelta(days=3)


def issue_link(
    purpose: AccessLink.Purpose,
    *,
    user: User | None = None,
    role: str = "",
    invitee: str = "",
    issued_by: str = "",
) -> str:
    token, now = secrets.token_urlsafe(32), timezone.now()
    AccessLink.objects.filter(expires_at__lte=now).delete()
    AccessLink.objects.create(
        token_hash=_digest(token),
        purpose=purpose,
        user=user,
        role=role,
        invitee=invitee,
        issued_by=issued_by,
        expires_at=now + LIFETIME,
    )
    return f"{settings.PUBLIC_URL}/access/{token}/"


def find_link(token: str, *, purpose: AccessLink.Purpose | None = None) -> AccessLink:
    links = AccessLink.objects.filter(token_hash=_digest(token), expires_at__gt=timezone.now())
    if purpose:
        links = links.filter(purpose=purpose)
    if link := links.exclude(user__is_active=False).select_related("user").first():
        return link
    raise Missing("This link has expired or has been used already. Ask an admin for a new one.")


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
