"""A person's word that a repository's contents may go to an agent."""

from django.utils import timezone

from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_agent, clean_repo
from backlog.core.refusals import Conflict
from backlog.models import EgressConsent, EventKind, Job, Repository, User
from backlog.models.repositories import SHARED
from backlog.queries.terms import Terms, find_consent
from backlog.sessions.jobs import fail_jobs
from backlog.sessions.queue import withdraw


class TermsChanged(Conflict):
    def __init__(self) -> None:
        super().__init__("The terms have changed since you were shown them. Read them again.")


def grant_consent(
    *, actor: Actor, repo: str, agent: str, seal: str | None = None, person: User | None = None
) -> EgressConsent:
    """Consent that already stands keeps the name of whoever gave it, until it is widened.

    `seal` is that of the terms that the actor was shown. They are the terms for the tasks of
    `person`, who is the actor unless another is named.
    """
    actor.require_consenter()
    name = clean_repo(repo)
    with change():
        profile = clean_agent(agent)
        if not profile.recipient:
            raise Conflict(f"An admin must first say in Settings whose model {profile.label} uses.")
        terms = Terms.load(name, profile, person or actor.user)
        if seal not in (None, terms.seal):
            raise TermsChanged
        consent = terms.standing or EgressConsent(
            repository=Repository.objects.ensure(name), agent=profile.name
        )
        if not terms.are_agreed:
            reach = {whose: sorted(hosts) for whose, hosts in terms.reach.items()}
            consent.hosts = reach.pop(SHARED, [])
            consent.personal_hosts |= reach
            consent.granted_by, consent.granted_at = actor.name, timezone.now()
            consent.save()
            text = f"Gave consent for {consent.repository} to go to {profile.label}"
            if profile.on_runners:
                text += f", and so to {profile.recipient}. {terms.confinement}"
            record(EventKind.CONSENT, text, actor=actor)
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
        fail_jobs(unclaimed, f"Not started: {because}")
    return True
