"""Personal tokens, with which an assistant acts as their owner."""

import hashlib
import secrets
from datetime import timedelta

from django.utils import timezone

from backlog.core.actors import Actor
from backlog.core.busy import unless_busy
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_line
from backlog.core.refusals import Conflict, Missing
from backlog.models import EventKind, Role, Token, User

PREFIX = "bdt_"
DEFAULT_LABEL = "assistant"
LABEL_LIMIT = 60
LAST_USE_PRECISION = timedelta(minutes=1)


def create_token(*, actor: Actor, user: User, label: str = "", read_only: bool = False) -> str:
    """Give the new token's secret, which cannot be had again."""
    _require_owner_or_admin(actor, user)
    label = clean_line(label, field="label", limit=LABEL_LIMIT) or DEFAULT_LABEL
    secret = PREFIX + secrets.token_urlsafe(32)
    with change():
        if not User.objects.filter(is_active=True).contains(user):
            raise Conflict(f"{user} is deactivated, so a token of theirs would not work.")
        token = Token.objects.create(
            user=user, label=label, read_only=read_only, secret_hash=digest(secret)
        )
        record(EventKind.TOKEN, f"Created {_describe(token)}", actor=actor)
    return secret


def revoke_token(*, actor: Actor, token_id: int) -> Token:
    with change():
        token = Token.objects.select_related("user").filter(pk=token_id).first()
        if token is None:
            raise Missing(f"There is no token {token_id}. It may have been revoked already.")
        _require_owner_or_admin(actor, token.user)
        token.delete()
        record(EventKind.TOKEN, f"Revoked {_describe(token)}", actor=actor)
    return token


def authenticate(secret: str) -> Actor | None:
    tokens = Token.objects.filter(secret_hash=digest(secret), user__is_active=True)
    token, now = tokens.select_related("user").first(), timezone.now()
    if token is None:
        return None
    if token.used_at is None or now - token.used_at >= LAST_USE_PRECISION:
        with unless_busy():
            Token.objects.filter(pk=token.pk).update(used_at=now)
    role = Role.VIEWER if token.read_only else Role(token.user.role)
    return Actor(name=str(token), role=role, user=token.user, read_only=token.read_only)


def _require_owner_or_admin(actor: Actor, owner: User) -> None:
    actor.require_writing()
    if actor.user != owner:
        actor.require_admin()


def _describe(token: Token) -> str:
    return f"the {'read-only ' if token.read_only else ''}token “{token.label}” of {token.user}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
