import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone

from backlog.models import Installation, User
from backlog.people.accounts import reset_link, setup_link, sign_in_link
from tests.conftest import PASSWORD

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    "path", ["/settings/", "/settings/agents/jules/", "/consent/jules/a/b/", "/items/1/dispatch/"]
)
def test_a_page_needs_a_sign_in(client, path):
    assert client.get(path).url == f"/login/?next={path}"


def test_signing_in_ignores_the_case_of_the_name_and_goes_on_to_the_page(client, member):
    form = {"username": "Member", "password": "wrong", "next": "/settings/"}
    assert "do not match" in client.post("/login/", form).text
    assert client.post("/login/", form | {"password": PASSWORD}).url == "/settings/"
    assert client.get("/logout/").status_code == 405
    client.post("/logout/")
    assert client.get("/settings/").status_code == 302


def test_the_sign_in_page_says_when_there_is_no_admin(client):
    assert "no admin yet" in client.get("/login/").text


def test_the_setup_link_survives_a_look_and_a_mistake_but_works_once(client):
    link = setup_link()
    form = {"name": "owner", "password": PASSWORD, "repeat": PASSWORD}
    assert "first admin" in client.get(link).text
    refused = client.post(link, form | {"repeat": "another"}).text
    assert "passwords differ" in refused
    assert 'value="owner"' in refused
    assert client.post(link, form, follow=True).context["user"].is_admin
    assert "used already" in Client().post(link, form | {"name": "second"}).text
    assert User.objects.count() == 1


def test_a_new_password_signs_the_person_in_here_and_out_elsewhere(client, admin, member):
    elsewhere = Client()
    elsewhere.force_login(member.user)
    link = reset_link(actor=admin, name="member")
    client.post(link, {"password": "a brand new one", "repeat": "a brand new one"})
    assert client.get("/settings/").status_code == 200
    assert elsewhere.get("/settings/").status_code == 302


def test_a_sign_in_link_signs_in(client, member):
    client.get(sign_in_link(member.user))
    assert client.get("/settings/").context["user"] == member.user


def test_healthz_needs_no_sign_in_and_names_a_silent_poller(client, clock):
    Installation.load()
    Installation.objects.update(polled_at=timezone.now())
    assert client.get("/healthz").status_code == 200
    clock(600)
    answer = client.get("/healthz")
    assert answer.status_code == 503
    assert "poller" in answer.json()["cause"]


@pytest.mark.parametrize("signed_in", [False, True])
def test_healthz_names_a_database_that_is_down(client, member, signed_in):
    def refuse(*_):
        raise OperationalError("connection to db.internal refused")

    if signed_in:
        client.force_login(member.user)
    with connection.execute_wrapper(refuse):
        answer = client.get("/healthz")
    assert answer.status_code == 503
    assert "database" in answer.json()["cause"]
