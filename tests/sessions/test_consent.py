import pytest

from backlog.agents.registry import PROFILES
from backlog.core.refusals import ConsentRequired, Forbidden
from backlog.models import EgressConsent, Event, Repository
from backlog.sessions.checks import require_consent
from backlog.sessions.consent import grant_consent, revoke_consent
from tests.conftest import REPO

JULES = PROFILES["jules"]


def test_consent_is_recorded_once_under_whoever_gave_it_first(member, admin):
    grant_consent(actor=member, repo=REPO, agent="jules")
    grant_consent(actor=admin, repo="https://github.com/ACME/Shop.git", agent="jules")
    assert EgressConsent.objects.get().granted_by == "member"
    assert Event.objects.get().actor == "member"


def test_consent_covers_one_repository_until_it_is_revoked(member, admin, settings):
    repository = grant_consent(actor=member, repo=REPO, agent="jules").repository
    require_consent(repository, JULES)
    with pytest.raises(ConsentRequired):
        require_consent(Repository.objects.ensure("acme/other"), JULES)

    assert revoke_consent(actor=admin, repo=REPO, agent="jules")
    assert not revoke_consent(actor=admin, repo=REPO, agent="jules")
    with pytest.raises(ConsentRequired, match="contents of acme/shop to Google") as refusal:
        require_consent(repository, JULES)
    assert str(refusal.value).endswith(f"{settings.PUBLIC_URL}/consent/jules/acme/shop/")


def test_viewers_cannot_grant_and_members_cannot_revoke(viewer, member):
    with pytest.raises(Forbidden):
        grant_consent(actor=viewer, repo=REPO, agent="jules")
    with pytest.raises(Forbidden):
        revoke_consent(actor=member, repo=REPO, agent="jules")
