"""Saving, testing and removing the key of an agent or of the forge, which may be the same one."""

from django.conf import settings
from django.utils import timezone

from backlog import limits
from backlog.agents.errors import AgentError, RateLimited
from backlog.agents.protocol import Profile, Service
from backlog.agents.registry import PROFILES
from backlog.connections import forge
from backlog.connections.agents import explain, report_problem, try_key, verify_key
from backlog.connections.sources import refresh_sources
from backlog.core import keys
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_agent, clean_text
from backlog.core.refusals import AgentRefused, Conflict, Invalid
from backlog.models import (
    AgentAccount,
    EventKind,
    GitHubAccount,
    KeptAnswer,
    KeyStore,
    PullRequest,
)
from backlog.queries.forge import service as forge_service

LONGEST_PASSPHRASE = 10_000


def save_key(*, actor: Actor, agent: str, key: str) -> int:
    """Keep the key, and tell how many repositories it reaches.

    It replaces another only once it has passed the test. A first key is kept whatever the result.
    """
    profile = clean_agent(agent)
    service = profile.service
    key = _clean_key(actor, service, key)
    if _would_replace(service, key):
        _require_working(profile, key)
    store_key(actor=actor, service=service, key=key)
    try:
        check_connection(actor=actor, agent=agent)
        return refresh_sources(actor=actor, agent=agent)
    except AgentRefused as refusal:
        raise KeyUnproven(f"The {service.key_label} is saved. {refusal}") from refusal


def remove_key(*, actor: Actor, agent: str) -> None:
    forget_key(actor=actor, service=clean_agent(agent).service)


def check_connection(*, actor: Actor, agent: str) -> None:
    actor.require_admin()
    profile = clean_agent(agent)
    AgentAccount.load(profile.name)
    try:
        verify_key(profile)
    except RateLimited as error:
        raise AgentRefused(str(error)) from error
    except AgentError as error:
        problem = explain(profile, error)
        report_problem(profile, problem)
        raise AgentRefused(problem) from error


def save_token(*, actor: Actor, token: str) -> None:
    token = _clean_key(actor, forge_service(), token)
    if _would_replace(forge_service(), token):
        _require_working_token(token)
    store_key(actor=actor, service=forge_service(), key=token)
    try:
        check_token(actor=actor)
    except AgentRefused as refusal:
        raise KeyUnproven(f"The token is saved. {refusal}") from refusal


def remove_token(*, actor: Actor) -> None:
    forget_key(actor=actor, service=forge_service())


def check_token(*, actor: Actor) -> None:
    """Test the connection, and try again at once whatever could not be read."""
    actor.require_admin()
    try:
        forge.verify_token()
    except RateLimited as error:
        raise AgentRefused(str(error)) from error
    except AgentError as error:
        forge.report_problem(str(error))
        raise AgentRefused(str(error)) from error
    with change():
        GitHubAccount.note(connected_at=timezone.now())
        PullRequest.objects.exclude(problem="").update(due_at=timezone.now())


class KeyUnproven(AgentRefused):
    """The key was saved, but the agent rejected it or could not be asked."""


def store_key(*, actor: Actor, service: Service, key: str) -> None:
    key = _clean_key(actor, service, key)
    keys.save(service.name, key)  # Before the lock: a keychain may wait to be unlocked.
    _key_changed(service, "Saved", actor)


def _clean_key(actor: Actor, service: Service, key: str) -> str:
    actor.require_admin()
    key = clean_text(key, field="key", limit=limits.KEY, required=True)
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise Invalid(
            f"That has a space or a character that no {service.key_label} has. Copy it again.",
            field="key",
        )
    _require_editable_key(service)
    return key


def _would_replace(service: Service, key: str) -> bool:
    try:
        return keys.read(service.name) not in ("", key)
    except keys.KeyUnreadable:
        return True  # Its keychain may only be locked.


def _require_working(profile: Profile, key: str) -> None:
    try:
        try_key(profile, key)
    except AgentError as error:
        raise _not_replaced(profile.service, error, explain(profile, error)) from error


def _require_working_token(token: str) -> None:
    """A token that the forge accepts may still lack what an agent that shares it needs."""
    try:
        forge.try_token(token)
    except AgentError as error:
        raise _not_replaced(forge_service(), error, str(error)) from error
    for account in AgentAccount.objects.filter(enabled=True, rejected_at=None):
        if account.profile.service.name == settings.FORGE:
            _require_working(account.profile, token)


def _not_replaced(service: Service, error: AgentError, problem: str) -> AgentRefused:
    verdict = "could not be tested" if isinstance(error, RateLimited) else "did not pass its test"
    return AgentRefused(
        f"The new {service.key_label} {verdict}, so the earlier one stays. {problem}"
    )


def forget_key(*, actor: Actor, service: Service) -> None:
    actor.require_admin()
    _require_editable_key(service)
    if keys.location(service.name) is not None:
        keys.forget(service.name)
        _key_changed(service, "Removed", actor)


def _key_changed(service: Service, verb: str, actor: Actor) -> None:
    """Drop what was known of the old key, for everything that shares it."""
    sharing = [name for name, profile in PROFILES.items() if profile.service.name == service.name]
    with change():
        # With a sweep due, the poller at once tries the new key of an account that was rejected.
        AgentAccount.objects.filter(pk__in=sharing).update(
            connected_at=None, backoff_until=None, problem="", problem_at=None, swept_at=None
        )
        if service.name == settings.FORGE:
            GitHubAccount.objects.all().delete()
            KeptAnswer.objects.all().delete()
            PullRequest.objects.exclude(problem="").update(due_at=timezone.now())
        record(EventKind.KEY, f"{verb} the {service.label} {service.key_label}", actor=actor)


def _require_editable_key(service: Service) -> None:
    if not service.key_variable:
        raise Conflict(f"{service.label}'s key stays on each runner, and never comes to the board.")
    if keys.location(service.name) == KeyStore.ENVIRONMENT:
        raise Conflict(
            f"The {service.key_label} comes from {service.key_variable}. "
            "Change or unset that variable, then restart."
        )


def rekey(*, actor: Actor, earlier: str) -> int:
    """Give the number of keys that `earlier` opened. The rest are left as they are."""
    actor.require_admin()
    clean_text(earlier, field="earlier encryption key", limit=LONGEST_PASSPHRASE, required=True)
    if earlier == settings.ENCRYPTION_KEY:
        raise Invalid("That is the encryption key in use. Put the new one in its place first.")
    with change():
        if count := keys.reencrypt(earlier):
            record(EventKind.SETTINGS, "Changed the encryption key", actor=actor)
    return count
