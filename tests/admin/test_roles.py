from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from backlog.admin import roles
from backlog.core.actors import Actor
from backlog.core.refusals import Conflict, Forbidden, Invalid, Missing
from backlog.models import AccessLink, EgressConsent, Event, EventKind, Role, User
from backlog.people import passwords, tokens
from backlog.people.accounts import invite, reset_link, setup_link
from backlog.sessions.consent import grant_consent
from backlog.sessions.queue import queue_items, set_paused
from backlog.states import Phase
from tests.conftest import PASSWORD, REPO, make_user


def deactivate(actor, name):
    return roles.deactivate(actor=actor, name=name)


def make_viewer(actor, name):
    return roles.set_role(actor=actor, name=name, role="viewer")


each_removal = pytest.mark.parametrize("remove", [deactivate, make_viewer])


@pytest.fixture
def deputy(db):
    return Actor.of(make_user("deputy", Role.ADMIN))


@each_removal
def test_the_last_admin_stays_and_a_deactivated_one_does_not_count(admin, deputy, remove):
    deactivate(admin, "deputy")
    with pytest.raises(Conflict, match="last admin"):
        remove(admin, "admin")
    roles.reactivate(actor=admin, name="deputy")
    remove(admin, "admin")
    assert list(User.objects.admins()) == [deputy.user]


@each_removal
def test_two_admins_stepping_down_at_once_leave_one(transactional_db, admin, deputy, remove):
    together = Barrier(2)

    def attempt(actor, name):
        together.wait()
        try:
            return remove(actor, name)
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        attempts = [pool.submit(attempt, admin, "admin"), pool.submit(attempt, deputy, "deputy")]
    assert {type(each.exception()) for each in attempts} == {Conflict, type(None)}
    assert User.objects.admins().count() == 1


@each_removal
def test_links_end_with_the_admin_who_made_them(admin, deputy, member, remove):
    invite(actor=deputy, role="admin")
    reset_link(actor=deputy, name="member")
    invite(actor=admin, role="viewer")
    remove(admin, "deputy")
    assert [link.issued_by for link in AccessLink.objects.all()] == ["admin"]


@each_removal
def test_a_request_under_way_cannot_undo_its_senders_removal(admin, deputy, remove):
    remove(admin, "deputy")
    for way_back in (
        lambda: roles.reactivate(actor=deputy, name="deputy"),
        lambda: roles.set_role(actor=deputy, name="deputy", role="admin"),
        lambda: invite(actor=deputy, role="admin"),
        lambda: reset_link(actor=deputy, name="admin"),
    ):
        with pytest.raises(Forbidden, match="no longer an admin"):
            way_back()


@each_removal
def test_their_queued_work_never_goes_out(admin, member, jules, consent, make_item, tick, remove):
    set_paused(actor=admin, paused=True)
    [theirs] = queue_items(actor=member, item_ids=[make_item("Theirs").pk]).sessions
    [ours] = queue_items(actor=admin, item_ids=[make_item("Ours").pk]).sessions
    remove(admin, "member")
    theirs.refresh_from_db()
    assert theirs.phase == Phase.STOPPED
    assert "member may no longer dispatch" in theirs.note
    set_paused(actor=admin, paused=False)
    tick(2)
    [sent] = jules.sessions
    assert str(ours.marker) in sent.prompt


def test_reactivating_restores_the_password_but_no_token_or_link(admin, member):
    secret = tokens.create_token(actor=member, user=member.user)
    link = reset_link(actor=admin, name="member")
    deactivate(admin, "Member")
    with pytest.raises(Conflict, match="deactivated"):
        reset_link(actor=admin, name="member")
    assert roles.reactivate(actor=admin, name="member").check_password(PASSWORD)
    assert tokens.authenticate(secret) is None
    with pytest.raises(Missing):
        passwords.reset_password(token=link.split("/")[-2], password="a brand new one")


def test_promoting_the_first_admin_ends_the_setup_link(member):
    setup_link()
    roles.set_role(actor=Actor.shell(), name="member", role="admin")
    assert not AccessLink.objects.exists()


def test_a_token_follows_its_owners_role(admin, member):
    secret = tokens.create_token(actor=member, user=member.user)
    make_viewer(admin, "member")
    assert tokens.authenticate(secret).role == Role.VIEWER


def test_asking_twice_is_recorded_once(admin, member):
    for _ in range(2):
        make_viewer(admin, "member")
        deactivate(admin, "member")
        roles.let_members_consent(actor=admin, allowed=False)
    assert [event.text for event in Event.objects.all()] == [
        "Changed member from member to viewer",
        "Deactivated member",
        "Stopped letting members give consent",
    ]


def test_an_unknown_role_or_person_is_refused(admin):
    with pytest.raises(Invalid, match="admin, member, viewer"):
        roles.set_role(actor=admin, name="admin", role="owner")
    with pytest.raises(Missing, match="nobody called"):
        deactivate(admin, "stranger")


def test_consent_can_be_kept_to_admins(admin, member):
    grant_consent(actor=member, repo=REPO, agent="jules")
    roles.let_members_consent(actor=admin, allowed=False)
    with pytest.raises(Forbidden, match="only an admin"):
        grant_consent(actor=member, repo=REPO, agent="cursor")
    grant_consent(actor=admin, repo=REPO, agent="cursor")
    assert {each.granted_by for each in EgressConsent.objects.all()} == {"member", "admin"}
    assert Event.objects.filter(kind=EventKind.CONSENT).count() == 3
