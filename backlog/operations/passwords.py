"""Choosing a password: while signed in, or through a link from an admin."""

from axes.utils import reset as end_lockout
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from backlog import limits
from backlog.models import AccessLink, EventKind, User
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_text
from backlog.operations.errors import Forbidden, Invalid
from backlog.operations.links import find_link


def reset_password(*, token: str, password: str) -> User:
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
    return name.upper()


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
