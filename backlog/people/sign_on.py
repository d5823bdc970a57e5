"""Single sign-on: who an identity is here, who may join, and whether passwords still work.

An account is tied to an identity only by its signed-in owner or by an admin's link.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from django.conf import settings
from django.db.models import QuerySet

from backlog import limits
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_line
from backlog.core.refusals import Conflict, Forbidden, Invalid
from backlog.models import AccessLink, EventKind, Identity, Installation, User
from backlog.people.accounts import admit, change_as_admin, clean_role
from backlog.people.passwords import find_link
from backlog.text.storable import storable

MOST_RULES = 50
NOT_ADMITTED = (
    "You signed in at the provider, but no account here is linked to that, and you may not join "
    "by yourself. Ask an admin for an invitation. If you have an account, sign in and link it."
)


@dataclass(frozen=True, kw_only=True)
class Claims:
    subject: str
    name: str
    # Blank unless the provider has verified it.
    email: str
    groups: tuple[str, ...]

    @classmethod
    def of(cls, subject: str, told: Mapping[str, Any]) -> Self:
        email, groups = str(told.get("email") or ""), told.get("groups")
        name = str(told.get("preferred_username") or email)
        return cls(
            subject=storable(subject)[:255],
            name=storable(name)[:255],
            email=storable(email) if told.get("email_verified") in (True, "true") else "",
            groups=tuple(map(str, groups)) if isinstance(groups, list) else (),
        )


def sign_in(claims: Claims) -> User:
    with change():
        if known := _identities().filter(subject=claims.subject).first():
            if not known.user.is_active:
                raise Forbidden("Your account here is deactivated. Ask an admin.")
            return known.user
        board = Installation.load()
        _, at, domain = claims.email.rpartition("@")
        by_domain = at and domain.lower() in board.sso_domains
        if not (by_domain or {*claims.groups} & {*board.sso_groups}):
            raise Forbidden(NOT_ADMITTED)
        return _join(claims, role=board.sso_role, how="through single sign-on")


def accept_link(claims: Claims, *, token: str) -> User:
    """An invitation makes an account. A password link ties the one that it was made for."""
    with change():
        link = find_link(token)
        if link.purpose == AccessLink.Purpose.SIGN_IN:
            raise Forbidden("That link is only for signing in.")
        link.delete()
        if link.user:
            _identities().filter(user=link.user).delete()
            return _tie(link.user, claims)
        inviter = f"invited by {link.issued_by}" if link.issued_by else "as the first admin"
        return _join(claims, role=link.role, how=f"through single sign-on, {inviter}")


def link_own(claims: Claims, *, actor: Actor) -> User:
    assert actor.user
    with change():
        if _identities().filter(user=actor.user).exclude(subject=claims.subject).exists():
            raise Conflict("Your account is linked to another identity. Ask an admin for a link.")
        return _tie(actor.user, claims)


def identity_of(user: User) -> Identity | None:
    return _identities().filter(user=user).first()


def set_admission(
    *, actor: Actor, domains: Sequence[str], groups: Sequence[str], role: str
) -> None:
    """Those who have joined already stay, until they are deactivated."""
    role = clean_role(role)
    domains = [each.lower().lstrip("@") for each in _clean_rules(domains, field="domains")]
    if not all(re.fullmatch(r"[\w-]+(\.[\w-]+)+", domain) for domain in domains):
        raise Invalid("Give each domain as in example.com, with commas between.", field="domains")
    rules = {"sso_domains": domains, "sso_groups": _clean_rules(groups, field="groups")}
    with change_as_admin(actor):
        board = Installation.load()
        if (board.sso_domains, board.sso_groups, board.sso_role) != (*rules.values(), role):
            Installation.objects.update(**rules, sso_role=role)
            who = ", ".join([*(f"@{each}" for each in domains), *rules["sso_groups"]]) or "nobody"
            record(EventKind.PEOPLE, f"Let {who} join by single sign-on, as {role}", actor=actor)


def allow_passwords(*, actor: Actor, allowed: bool) -> None:
    with change_as_admin(actor):
        if not allowed:
            admins = _identities().filter(user__in=User.objects.admins())
            if not settings.OIDC_ISSUER:
                raise Conflict("Set up single sign-on first, or nobody could sign in.")
            if not (admins.filter(user=actor.user) if actor.user else admins).exists():
                raise Conflict("Link an admin's own account first, under Your account.")
        if Installation.objects.filter(passwords_off=allowed).update(passwords_off=not allowed):
            record(EventKind.PEOPLE, f"Turned passwords {'on' if allowed else 'off'}", actor=actor)


def _identities() -> QuerySet[Identity]:
    return Identity.objects.filter(issuer=settings.OIDC_ISSUER).select_related("user")


def _join(claims: Claims, *, role: str, how: str) -> User:
    user = User(username=_free_name(claims.name), role=role)
    user.set_unusable_password()
    admit(user)
    record(EventKind.PEOPLE, f"{user} joined as {role} {how}", actor=Actor.of(user))
    return _tie(user, claims)


def _tie(user: User, claims: Claims) -> User:
    if _identities().filter(subject=claims.subject).exclude(user=user).exists():
        raise Conflict("That identity is linked to another account here. Sign in with it instead.")
    told = {"subject": claims.subject, "shown_as": (claims.email or claims.name)[:255]}
    identity, is_new = user.identities.update_or_create(issuer=settings.OIDC_ISSUER, defaults=told)
    if is_new:
        record(EventKind.PEOPLE, f"Linked {user} to {identity}", actor=Actor.of(user))
    return user


def _free_name(wanted: str) -> str:
    """A name that is taken is someone else's, so it gets a number."""
    stem = re.sub(r"[^\w.+-]", "", User.normalize_username(wanted.partition("@")[0]))
    stem = stem[: limits.USERNAME - 8] or "person"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not User.objects.named(name))


def _clean_rules(values: Sequence[str], *, field: str) -> list[str]:
    rules = list(
        dict.fromkeys(filter(None, (clean_line(v, field=field, limit=255) for v in values)))
    )
    if len(rules) > MOST_RULES:
        raise Invalid(f"List {MOST_RULES} {field} at most.", field=field)
    return rules
