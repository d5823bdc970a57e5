"""A person's word that a repository's contents may go to an agent."""

from collections.abc import Collection

from django.conf import settings
from django.utils import timezone
from django.utils.text import get_text_list

from backlog.agents.protocol import Profile
from backlog.models import EgressConsent, EventKind, Job, Repository
from backlog.models.runners import ANY_HOST
from backlog.operations import jobs
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_agent, clean_repo
from backlog.operations.errors import Conflict, ConsentRequired
from backlog.operations.withdrawing import withdraw
from backlog.queries.runners import Fleet


def hosts_asked(profile: Profile, actor: Actor | None) -> list[str]:
    """What this person's consent would let an agent on runners reach."""
    return (
        Fleet.load().hosts(profile, actor.user_id if actor else None) if profile.on_runners else []
    )


def consent_meaning(repo: str, profile: Profile, hosts: Collection[str] = ()) -> str:
    """What a person is told, wherever they are asked to consent."""
    recipient = profile.recipient or "its model's vendor"
    sends = f"Dispatching to {profile.label} sends the contents of {repo} to {recipient}."
    if not profile.on_runners:
        return sends
    if ANY_HOST in hosts:
        return f"{sends} It may run with no sandbox, where it can reach any host."
    if not hosts:
        return f"{sends} It runs in a sandbox that can reach no host."
    return f"{sends} It runs in a sandbox that can reach only {_listed(hosts)}."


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
            reach = f", reaching {_listed(consent.hosts)}" if consent.hosts else ""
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


def find_consent(repo: str, profile: Profile) -> EgressConsent | None:
    named = Repository.objects.named(repo)
    return EgressConsent.objects.filter(repository__in=named, agent=profile.name).first()


def has_consent(repo: str, profile: Profile, actor: Actor | None = None) -> bool:
    """Whether it stands, and names all that one of the runners for this person can reach."""
    consent = find_consent(repo, profile)
    if consent is None or not profile.on_runners:
        return consent is not None
    return Fleet.load().is_covered(profile.name, actor.user_id if actor else None, consent.hosts)


def require_consent(repository: Repository, profile: Profile, actor: Actor | None = None) -> None:
    if not has_consent(repository.name, profile, actor):
        meaning = consent_meaning(repository.name, profile, hosts_asked(profile, actor))
        raise ConsentRequired(
            f"{meaning} That needs a person's consent. "
            f"Give it at {settings.PUBLIC_URL}/consent/{profile.name}/{repository.name}/",
            repo=repository.name,
            agent=profile.name,
        )


def _listed(hosts: Collection[str]) -> str:
    return "any host" if ANY_HOST in hosts else get_text_list([*sorted(hosts)], "and")
