"""An agent's switch, caps and key."""

from contextlib import suppress

from backlog import limits
from backlog.agents.errors import AgentError
from backlog.models import AgentAccount, EventKind, Origin
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_agent
from backlog.operations.connections import explain, report_problem, verify_key
from backlog.operations.errors import AgentRefused, Conflict, Invalid
from backlog.operations.service_keys import KeyUnproven, forget_key, store_key
from backlog.operations.sources import refresh_sources
from backlog.operations.stopping import stop_session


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
