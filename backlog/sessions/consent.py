"""A person's word that a repository's contents may go to an agent."""

from collections.abc import Collection

from django.utils import timezone

from backlog.connections import jobs
from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_agent, clean_repo
from backlog.core.refusals import Conflict
from backlog.models import EgressConsent, EventKind, Job, Repository
from backlog.sessions.checks import find_consent, hosts_asked, hosts_in_words
from backlog.sessions.queue import withdraw


def grant_consent(
    *, actor: Actor, repo: str, agent: str, hosts: Collection[str] | None = None
) -> EgressConsent:
    """Consent that already stands keeps the name of whoever gave it, until it is widened.

    `hosts` are those that the person was shown. Any that a runner has added since stay out.
    """
    actor.require_consenter()
    name, profile = clean_repo(repo), clean_agent(agent)
    if not profile.recipient:
        raise Conflict(f"An admin must first say in Settings whose model {profile.label} uses.")
    with change():
        agreed = {host for host in hosts_asked(profile, actor) if hosts is None or host in hosts}
        consent, created = EgressConsent.objects.get_or_create(
            repository=Repository.objects.ensure(name),
            agent=profile.name,
            defaults={"granted_by": actor.name},
        )
        if created or not agreed <= set(consent.hosts):
            consent.hosts = sorted({*consent.hosts, *agreed})
            consent.granted_by, consent.granted_at = actor.name, timezone.now()
            consent.save()
            text = f"Gave consent for {consent.repository} to go to {profile.label}"
            reach = f", reaching {hosts_in_words(consent.hosts)}" if consent.hosts else ""
            record(EventKind.CONSENT, text + reach, actor=actor)
    return consent


def revoke_consent(*, actor: Actor, repo: str, agent: str) -> bool:
    """Tell whether there was any consent to revoke."""
    actor.require_admin()
    name, profile = clean_repo(repo), clean_agent(agent)
    with change():
        consent = find_consent(name, profile)
        if consent is None:
            return False
        text = f"Revoked consent for {consent.repository} to go to {profile.label}"
        consent.delete()
        record(EventKind.CONSENT, text, actor=actor)
        because = f"consent for {consent.repository} to go to {profile.label} was revoked."
        withdraw(consent.repository.sessions.filter(account=profile.name), because, actor=actor)
        unclaimed = Job.objects.offered().filter(
            repository=consent.repository, account=profile.name
        )
        jobs.fail(unclaimed, f"Not started: {because}")
    return True
