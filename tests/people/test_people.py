from datetime import timedelta

import pytest

from backlog.core.refusals import Forbidden, Invalid, Missing
from backlog.models import AccessLink, Event, User
from backlog.people import passwords
from backlog.people.accounts import add_user, join, reset_link, setup_link
from backlog.people.passwords import LIFETIME, find_link
from tests.conftest import PASSWORD

pytestmark = pytest.mark.django_db


def token_of(link):
    return link.split("/")[-2]


def test_the_setup_link_is_absolute_and_only_its_hash_is_kept(settings):
    settings.PUBLIC_URL = "https://board.example.com"
    link = setup_link()
    assert link.startswith("https://board.example.com/access/")
    assert token_of(link) not in str(list(AccessLink.objects.values()))


def test_the_first_admin_ends_every_setup_link():
    first, second = setup_link(), setup_link()
    user = join(token=token_of(first), name="owner", password=PASSWORD)
    assert user.is_admin
    assert setup_link() is None
    for link in (first, second):
        with pytest.raises(Missing):
            join(token=token_of(link), name="another", password=PASSWORD)


def test_a_refused_password_leaves_the_link_usable():
    token = token_of(setup_link())
    with pytest.raises(Invalid, match="too short"):
        join(token=token, name="owner", password="tiny")
    assert join(token=token, name="owner", password=PASSWORD).check_password(PASSWORD)


def test_a_link_expires(clock):
    token = token_of(setup_link())
    clock(LIFETIME + timedelta(seconds=1))
    with pytest.raises(Missing):
        find_link(token)


def test_a_reset_link_works_once_and_replaces_the_one_before(admin, member):
    old, new = (token_of(reset_link(actor=admin, name="MEMBER")) for _ in range(2))
    passwords.reset_password(token=new, password=" spaces count too ")
    assert User.objects.get(username="member").check_password(" spaces count too ")
    for token in (old, new):
        with pytest.raises(Missing):
            passwords.reset_password(token=token, password=PASSWORD)


def test_a_link_serves_only_its_own_purpose(admin, member):
    token = token_of(reset_link(actor=admin, name="member"))
    with pytest.raises(Missing):
        join(token=token, name="another", password=PASSWORD)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"name": "ADMIN"}, "name"),
        ({"name": "two words"}, "name"),
        ({"name": ""}, "name"),
        ({"name": "x" * 65}, "name"),
        ({"name": "nul\0"}, "name"),
        ({"role": "owner"}, "role"),
        ({"password": ""}, "password"),
        ({"password": "password123"}, "password"),
    ],
)
def test_a_bad_name_role_or_password_adds_nobody(admin, change, field):
    with pytest.raises(Invalid) as refusal:
        add_user(actor=admin, **{"name": "new", "role": "member"} | change)
    assert refusal.value.field == field
    assert User.objects.count() == 1
    assert not Event.objects.exists()


def test_a_name_is_taken_in_any_case_and_any_alphabet(admin):
    add_user(actor=admin, name="équipe", role="member")
    with pytest.raises(Invalid, match="is taken"):
        add_user(actor=admin, name="ÉQUIPE", role="member")


def test_only_admins_add_people_or_make_links(member):
    with pytest.raises(Forbidden):
        add_user(actor=member, name="new", role="admin")
    with pytest.raises(Forbidden):
        reset_link(actor=member, name="member")
