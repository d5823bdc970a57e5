"""A person's word that a repository's contents may go to an agent."""

from django.conf import settings

from backlog.agents.protocol import Profile
from backlog.models import EgressConsent, EventKind, Repository
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_agent, clean_repo
from backlog.operations.errors import ConsentRequired
from backlog.operations.withdrawing import withdraw


def consent_meaning(repo: str, profile: Profile) -> str:
    """What a person is told, wherever they are asked to consent."""
    return f"Dispatching to {profile.label} sends the contents of {repo} to {profile.recipient}."


def grant_consent(*, actor: Actor, repo: str, agent: str) -> EgressConsent:
    """Consent that already stands keeps the name of whoever gave it first."""
    actor.require_consenter()
    name, profile = clean_repo(repo), clean_agent(agent)
    with change():
        consent, created = EgressConsent.objects.get_or_create(
            repository=Repository.objects.ensure(name),
            agent=profile.name,
            defaults={"granted_by": actor.name},
        )
        if created:
            text = f"Gave consent for {consent.repository} to go to {profile.label}"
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
    return True


def find_consent(repo: str, profile: Profile) -> EgressConsent | None:
    named = Repository.objects.named(repo)
    return EgressConsent.objects.filter(repository__in=named, agent=profile.name).first()


def require_consent(repository: Repository, profile: Profile) -> None:
    if not repository.consents.filter(agent=profile.name).exists():
        raise ConsentRequired(
            f"{consent_meaning(repository.name, profile)} That needs a person's consent. "
            f"Give it at {settings.PUBLIC_URL}/consent/{profile.name}/{repository.name}/",
            repo=repository.name,
            agent=profile.name,
        )
