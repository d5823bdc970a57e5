import pytest

from backlog.core.refusals import Invalid
from backlog.items.edit import create_item
from backlog.people.accounts import add_user, find_user
from backlog.queries.board import Filters, matching
from tests.conftest import PASSWORD, make_user


def sign_in(client, name, password=PASSWORD):
    return client.post("/login/", {"username": name, "password": password}).status_code


@pytest.mark.parametrize(
    ("name", "typed"),
    [("Émile", "émile"), ("zoë", "ZOË"), ("İpek", "ipek"), ("Weiß", "WEISS"), ("Νίκος", "ΝΊΚΟΣ")],
)
def test_a_name_is_the_same_in_any_case(client, admin, name, typed):
    user = add_user(actor=admin, name=name, role="member", password=PASSWORD)

    assert sign_in(client, typed) == 302
    assert find_user(typed) == user
    item = create_item(actor=admin, title="Cart", assignee=typed)
    assert list(matching(Filters(assignee=typed))) == [item]
    with pytest.raises(Invalid, match="taken"):
        add_user(actor=admin, name=typed, role="member")


def test_wrong_passwords_count_together_in_any_case(client, db):
    make_user("İnès", "member")
    for name in ("İnès", "inès", "INÈS", "İNÈS", "Inès"):
        sign_in(client, name, "wrong")
    assert sign_in(client, "inÈs") == 429


def test_two_people_who_already_differ_only_so_keep_their_own_names(db):
    people = [make_user(name, "member") for name in ("Weiß", "Weiss")]
    assert [find_user(person.username) for person in people] == people
