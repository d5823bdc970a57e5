"""An agent's switch, caps and key."""

from contextlib import suppress

from backlog import limits
from backlog.agents.errors import AgentError
from backlog.agents.protocol import Profile
from backlog.models import AgentAccount, EventKind, KeyStore, Origin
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
    actor.require_admin()
    profile = clean_agent(agent)
    service = profile.service
    key = clean_text(key, field="key", limit=limits.KEY, required=True)
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise Invalid(
            f"That has a space or a character that no {service.key_label} has. Copy it again.",
            field="key",
        )
    _require_editable_key(profile)
    keys.save(service.name, key)  # Before the lock: a keychain may wait to be unlocked.
    with change():
        AgentAccount.objects.filter(pk=profile.name).update(connected_at=None, backoff_until=None)
        record(EventKind.KEY, f"Saved the {profile.label} {service.key_label}", actor=actor)
    try:
        check_connection(actor=actor, agent=agent)
        return refresh_sources(actor=actor, agent=agent)
    except AgentRefused as refusal:
        raise KeyUnproven(f"The {service.key_label} is saved. {refusal}") from refusal


def remove_key(*, actor: Actor, agent: str) -> None:
    actor.require_admin()
    profile = clean_agent(agent)
    service = profile.service
    _require_editable_key(profile)
    if keys.location(service.name) is None:
        return
    keys.forget(service.name)
    with change():
        AgentAccount.objects.filter(pk=profile.name).update(
            connected_at=None, problem="", problem_at=None
        )
        record(EventKind.KEY, f"Removed the {profile.label} {service.key_label}", actor=actor)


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


def _require_editable_key(profile: Profile) -> None:
    service = profile.service
    if keys.location(service.name) == KeyStore.ENVIRONMENT:
        raise Conflict(
            f"The {service.key_label} comes from {service.key_variable}. "
            "Change or unset that variable, then restart."
        )
