"""An agent's switch and caps, and the agents that an admin adds."""

from contextlib import suppress

from django.conf import settings

from backlog import limits
from backlog.agents.registry import BY_HAND, PROFILES
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_agent, clean_agent_name, clean_line
from backlog.core.refusals import Conflict, Invalid
from backlog.models import AgentAccount, EgressConsent, EventKind, Origin
from backlog.queries.agents import known_agents
from backlog.sessions.consent import revoke_consent
from backlog.sessions.stop import stop_session

LABEL_LIMIT = 40
RECIPIENT_LIMIT = 100
MOST_TOKENS = 10**12


def set_enabled(*, actor: Actor, agent: str, enabled: bool) -> AgentAccount:
    """Turning an agent off stops new tasks. Its open sessions are still followed."""
    actor.require_admin()
    profile = clean_agent(agent)
    if enabled and not profile.recipient:
        raise Invalid(
            f"{profile.label} works with any vendor's model. Name the recipient of your code "
            "first, in Settings or with --recipient, so that people know what they consent to.",
            field="recipient",
        )
    with change():
        account = AgentAccount.load(profile.name)
        if account.enabled != enabled:
            account.enabled = enabled
            account.save(update_fields=["enabled"])
            text = f"Turned {profile.label} {'on' if enabled else 'off'}"
            record(EventKind.SETTINGS, text, actor=actor)
    return account


def add_agent(*, actor: Actor, name: str, label: str, recipient: str) -> AgentAccount:
    """Any other ACP agent. It starts switched off, and a runner's settings give its command."""
    actor.require_admin()
    name = clean_agent_name(name, field="name")
    label = clean_line(label, field="label", limit=LABEL_LIMIT, required=True)
    recipient = _clean_recipient(recipient)
    with change():
        agents = known_agents()
        if name in {*agents, *PROFILES, *settings.API_URLS, BY_HAND.name}:
            raise Invalid(f"The name {name} is taken. Choose another.", field="name")
        if label.casefold() in {profile.label.casefold() for profile in agents.values()}:
            raise Invalid(f"Another agent is already shown as {label}.", field="label")
        account, _ = AgentAccount.objects.update_or_create(
            agent=name, defaults={"label": label, "recipient": recipient, "enabled": False}
        )
        # Any that is left was given to a retired agent of the same name.
        EgressConsent.objects.filter(agent=name).delete()
        record(EventKind.SETTINGS, f"Added the agent {label}, using {recipient}", actor=actor)
    return account


def set_recipient(*, actor: Actor, agent: str, recipient: str) -> AgentAccount:
    """Consent named the earlier recipient, so it is revoked."""
    actor.require_admin()
    profile, recipient = clean_agent(agent), _clean_recipient(recipient)
    with change():
        account = AgentAccount.load(profile.name)
        if recipient == account.profile.recipient:
            return account
        if not account.needs_recipient:
            raise Invalid(f"{profile.label} always uses {profile.recipient}.", field="recipient")
        for consent in EgressConsent.objects.filter(agent=profile.name):
            revoke_consent(actor=actor, repo=consent.repository.name, agent=profile.name)
        account.recipient = recipient
        account.save(update_fields=["recipient"])
        record(EventKind.SETTINGS, f"{profile.label} now sends code to {recipient}", actor=actor)
    return account


def _clean_recipient(value: str) -> str:
    return clean_line(value, field="recipient", limit=RECIPIENT_LIMIT, required=True)


def cap_spend(
    *, actor: Actor, agent: str, cost_usd: float | None, tokens: int | None
) -> AgentAccount:
    """The most that one session may spend. None is no cap. Work under way keeps the one it had."""
    actor.require_admin()
    profile = clean_agent(agent)
    if not profile.on_runners:
        raise Conflict(f"{profile.label} does not report what it spends as it works.")
    if cost_usd is not None and not 0.01 <= cost_usd <= limits.CAP:
        raise Invalid(f"The cost cap must be from $0.01 to ${limits.CAP:,}.", field="cost_usd")
    if tokens is not None and not 1 <= tokens <= MOST_TOKENS:
        raise Invalid(f"The token cap must be from 1 to {MOST_TOKENS:,}.", field="tokens")
    with change():
        account = AgentAccount.load(profile.name)
        if (cost_usd, tokens) != (account.max_cost_usd, account.max_tokens):
            account.max_cost_usd, account.max_tokens = cost_usd, tokens
            account.save(update_fields=["max_cost_usd", "max_tokens"])
            caps = [cost_usd and f"${cost_usd:,.2f}", tokens and f"{tokens:,} tokens"]
            text = " and ".join(map(str, filter(None, caps))) or "no limit"
            record(EventKind.SETTINGS, f"Set {profile.label}'s spend cap to {text}", actor=actor)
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
