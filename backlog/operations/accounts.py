"""An agent's switch, caps and key."""

from contextlib import suppress

from django.utils import timezone

from backlog import github, limits
from backlog.agents.errors import AgentError
from backlog.agents.protocol import Service
from backlog.agents.registry import PROFILES
from backlog.models import AgentAccount, EventKind, GitHubAccount, KeyStore, Origin, PullRequest
from backlog.operations import keys
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_agent, clean_text
from backlog.operations.connections import explain, report_problem, verify_key
from backlog.operations.errors import AgentRefused, Conflict, Invalid
from backlog.operations.sources import refresh_sources
from backlog.operations.stopping import stop_session


class KeyUnproven(AgentRefused):
    """The key was saved, but the agent rejected it or could not be asked."""


def set_enabled(*, actor: Actor, agent: str, enabled: bool) -> AgentAccount:
    """Turning an agent off stops new tasks. Its open sessions are still followed."""
    actor.require_admin()
    profile = clean_agent(agent)
    with change():
        account = AgentAccount.load(profile.name)
        if account.enabled != enabled:
            account.enabled = enabled
            account.save(update_fields=["enabled"])
            text = f"Turned {profile.label} {'on' if enabled else 'off'}"
            record(EventKind.SETTINGS, text, actor=actor)
    return account


def stop_open_sessions(*, actor: Actor, agent: str) -> None:
    """Stop those that were dispatched from this board."""
    actor.require_admin()
    account = AgentAccount.load(clean_agent(agent).name)
    for session in account.sessions.open().filter(origin=Origin.HERE):
        with suppress(Conflict):  # It has ended in the meantime.
            stop_session(actor=actor, session_id=session.pk)


def set_caps(
    *, actor: Actor, agent: str, concurrent: int | None = None, daily: int | None = None
) -> AgentAccount:
    """A cap that is left out stays as it is."""
    actor.require_admin()
    profile = clean_agent(agent)
    for field, cap in {"concurrent": concurrent, "daily": daily}.items():
        if cap is not None and not 1 <= cap <= limits.CAP:
            raise Invalid(f"The {field} cap must be from 1 to {limits.CAP:,}.", field=field)
    with change():
        account = AgentAccount.load(profile.name)
        caps = (concurrent or account.max_concurrent, daily or account.max_daily)
        if caps != (account.max_concurrent, account.max_daily):
            account.max_concurrent, account.max_daily = caps
            account.save(update_fields=["max_concurrent", "max_daily"])
            text = f"Capped {profile.label} to {caps[0]} at once and {caps[1]} in 24 hours"
            record(EventKind.SETTINGS, text, actor=actor)
    return account


def save_key(*, actor: Actor, agent: str, key: str) -> int:
    """Keep the key, test it, and tell how many repositories it reaches."""
    service = clean_agent(agent).service
    store_key(actor=actor, service=service, key=key)
    try:
        check_connection(actor=actor, agent=agent)
        return refresh_sources(actor=actor, agent=agent)
    except AgentRefused as refusal:
        raise KeyUnproven(f"The {service.key_label} is saved. {refusal}") from refusal


def remove_key(*, actor: Actor, agent: str) -> None:
    forget_key(actor=actor, service=clean_agent(agent).service)


def store_key(*, actor: Actor, service: Service, key: str) -> None:
    actor.require_admin()
    key = clean_text(key, field="key", limit=limits.KEY, required=True)
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise Invalid(
            f"That has a space or a character that no {service.key_label} has. Copy it again.",
            field="key",
        )
    _require_editable_key(service)
    keys.save(service.name, key)  # Before the lock: a keychain may wait to be unlocked.
    _key_changed(service, "Saved", actor)


def forget_key(*, actor: Actor, service: Service) -> None:
    actor.require_admin()
    _require_editable_key(service)
    if keys.location(service.name) is not None:
        keys.forget(service.name)
        _key_changed(service, "Removed", actor)


def _key_changed(service: Service, verb: str, actor: Actor) -> None:
    """Drop what was known of the old key, for everything that shares it."""
    sharing = [name for name, profile in PROFILES.items() if profile.service == service]
    with change():
        # With a sweep due, the poller at once tries the new key of an account that was rejected.
        AgentAccount.objects.filter(pk__in=sharing).update(
            connected_at=None, backoff_until=None, problem="", problem_at=None, swept_at=None
        )
        if service == github.SERVICE:
            GitHubAccount.objects.all().delete()
            PullRequest.objects.exclude(problem="").update(due_at=timezone.now())
        record(EventKind.KEY, f"{verb} the {service.label} {service.key_label}", actor=actor)


def check_connection(*, actor: Actor, agent: str) -> None:
    actor.require_admin()
    profile = clean_agent(agent)
    AgentAccount.load(profile.name)
    try:
        verify_key(profile)
    except AgentError as error:
        problem = explain(profile, error)
        report_problem(profile, problem)
        raise AgentRefused(problem) from error


def _require_editable_key(service: Service) -> None:
    if keys.location(service.name) == KeyStore.ENVIRONMENT:
        raise Conflict(
            f"The {service.key_label} comes from {service.key_variable}. "
            "Change or unset that variable, then restart."
        )
