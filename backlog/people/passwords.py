"""Passwords, and the links that let their holder in without one."""

import hashlib
import secrets
from datetime import timedelta

from axes.utils import reset as end_lockout
from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.utils import timezone

from backlog import limits
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_text
from backlog.core.refusals import Conflict, Forbidden, Invalid, Missing
from backlog.models import AccessLink, EventKind, Installation, User
from backlog.text.names import caseless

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


def passwords_work() -> bool:
    """They do whenever single sign-on is not set up, so taking that away locks nobody out."""
    return not (settings.OIDC_ISSUER and Installation.load().passwords_off)


def require_passwords() -> None:
    if not passwords_work():
        raise Conflict("Passwords are off on this board. Use single sign-on.")


def reset_password(*, token: str, password: str) -> User:
    require_passwords()
    user = find_link(token, purpose=AccessLink.Purpose.RESET).user
    assert user is not None
    set_password(user, password)
    with change():
        find_link(token).delete()
        _save_password(user)
    return user


def change_password(*, actor: Actor, password: str) -> User:
    """Their own. It ends each of their sign-ins, unless the caller renews it."""
    if (user := actor.user) is None:
        raise Forbidden("Sign in first.")
    set_password(user, password)
    with change():
        _save_password(user)
    return user


def lockout_name(name: str) -> str:
    """What wrong passwords are counted under. Signing in ignores case, so this must too."""
    return caseless(name)


def set_password(user: User, password: str) -> None:
    # Checked but not cleaned: spaces around a password are part of it.
    clean_text(password, field="password", limit=limits.PASSWORD, required=True)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages), field="password") from None
    user.set_password(password)


def _save_password(user: User) -> None:
    user.save(update_fields=["password"])
    AccessLink.objects.filter(purpose=AccessLink.Purpose.RESET, user=user).delete()
    end_lockout(username=lockout_name(user.username))
    record(EventKind.PEOPLE, f"{user} chose a new password", actor=Actor.of(user))
