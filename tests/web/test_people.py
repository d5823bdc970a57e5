import re

import httpx
import pytest
from axes.models import AccessAttempt
from django.test import Client

from backlog.admin import roles
from backlog.models import AccessLink, EgressConsent, User
from backlog.people.accounts import invite, reset_link
from tests.conftest import PASSWORD, REPO
from tests.mcp.harness import mcp_url

__all__ = ["mcp_url"]

NEW = {"password": "a brand new one", "repeat": "a brand new one"}


def signed_in(actor):
    client = Client()
    client.force_login(actor.user)
    return client


def is_signed_in(client):
    return client.get("/settings/people/").status_code == 200


def link_in(response):
    assert "no-store" in response["Cache-Control"]
    return re.search(r"/access/[\w-]+/", response.text)[0]


def sign_in(name, password=PASSWORD, address="192.0.2.1"):
    form = {"username": name, "password": password}
    return Client(REMOTE_ADDR=address).post("/login/", form).status_code


def guess(name, times=5, **options):
    return [sign_in(name, "a wrong guess", **options) for _ in range(times)]


def test_an_invitation_admits_one_person_in_its_role(admin):
    browser = signed_in(admin)
    form = {"role": "viewer", "invitee": "<b>Support</b>"}
    link = link_in(browser.post("/settings/people/invite/", form))
    assert "&lt;b&gt;Support" in browser.get("/settings/people/").text
    assert "is taken" in Client().post(link, NEW | {"name": "Admin"}).text
    Client().post(link, NEW | {"name": "support", "role": "admin"})
    assert User.objects.get(username="support").role == "viewer"
    assert Client().post(link, NEW | {"name": "second"}).status_code == 404
    assert "Open invitations" not in browser.get("/settings/people/").text


def test_an_invitation_can_be_withdrawn_and_expires(admin, member, clock):
    withdrawn, forgotten = (invite(actor=admin, role="member") for _ in range(2))
    assert "Open invitations" not in signed_in(member).get("/settings/people/").text
    first = AccessLink.objects.earliest("id")
    signed_in(admin).post(f"/settings/people/invitations/{first.pk}/withdraw/")
    assert [Client().get(link).status_code for link in (withdrawn, forgotten)] == [404, 200]
    clock(3 * 24 * 3600 + 1)
    assert Client().get(forgotten).status_code == 404
    assert "Open invitations" not in signed_in(admin).get("/settings/people/").text


def test_the_last_admin_is_told_why_they_stay(admin):
    browser, path = signed_in(admin), f"/settings/people/{admin.user.pk}/"
    assert "last admin" in browser.post(path, {"role": "member"}).text
    assert "last admin" in browser.post(f"{path}deactivate/").text


def test_deactivation_ends_sign_ins_for_good(admin, member):
    active, asleep = signed_in(member), signed_in(member)
    roles.deactivate(actor=admin, name="member")
    assert not is_signed_in(active)
    assert sign_in("member") == 200
    roles.reactivate(actor=admin, name="member")
    assert not is_signed_in(asleep)
    assert sign_in("member") == 302


def test_changing_a_password_needs_the_old_one_and_signs_out_elsewhere(admin, member):
    here, elsewhere = signed_in(member), signed_in(member)
    link = reset_link(actor=admin, name="member")
    form = NEW | {"current": PASSWORD}
    refused = here.post("/settings/account/", form | {"current": "wrong"})
    assert "not your current password" in refused.text
    weak = here.post("/settings/account/", form | {"password": "tiny", "repeat": "tiny"})
    assert "too short" in weak.text
    assert is_signed_in(elsewhere)
    assert here.post("/settings/account/", form).status_code == 302
    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)
    assert (sign_in("member"), sign_in("member", NEW["password"])) == (200, 302)
    assert Client().get(link).status_code == 404


def test_guessing_the_current_password_is_throttled_and_no_password_is_kept(member):
    browser, form = signed_in(member), NEW | {"current": "a wrong guess"}
    answers = [browser.post("/settings/account/", form).status_code for _ in range(5)]
    assert answers == [200, 200, 200, 200, 429]
    assert browser.post("/settings/account/", form | {"current": PASSWORD}).status_code == 429
    assert sign_in("member", address="192.0.2.9") == 302
    assert not re.search("wrong guess|brand new", str(list(AccessAttempt.objects.values())))


def test_five_wrong_passwords_lock_that_name_at_that_address_for_a_while(admin, member, clock):
    assert guess("member", 2) + guess("MEMBER", 3) == [200, 200, 200, 200, 429]
    assert sign_in("admin") == 302
    assert sign_in("member", address="192.0.2.2") == 302
    clock(14 * 60)
    assert sign_in("member") == 429
    clock(61)
    assert sign_in("member") == 302


def test_signing_in_forgets_earlier_mistakes(member):
    guess("member", 4)
    assert sign_in("member") == 302
    assert guess("member", 4) == [200] * 4


def test_an_unknown_name_is_answered_like_a_known_one(db):
    assert guess("stranger") == [200, 200, 200, 200, 429]


@pytest.mark.parametrize(
    ("first", "second"),
    [("2001:db8::1", "2001:db8::2"), ("::ffff:192.0.2.1", "192.0.2.1"), ("unknown", "")],
)
def test_addresses_that_count_as_one(member, first, second):
    guess("member", address=first)
    assert sign_in("member", address=second) == 429


def test_behind_a_proxy_the_address_that_it_added_counts(
    transactional_db, member, mcp_url, settings
):
    with httpx.Client(base_url=mcp_url.removesuffix("mcp"), trust_env=False) as proxy:
        csrf = proxy.get("login/").cookies[settings.CSRF_COOKIE_NAME]

        def attempt(password, forwarded_for):
            form = {"username": "member", "password": password, "csrfmiddlewaretoken": csrf}
            headers = {"X-Forwarded-For": forwarded_for}
            return proxy.post("login/", data=form, headers=headers).status_code

        assert [attempt("wrong", f"198.51.100.{n}, 192.0.2.1") for n in range(5)][-1] == 429
        assert attempt(PASSWORD, "192.0.2.2") == 302


def test_a_password_link_ends_a_lockout(admin, member):
    guess("Member")
    link = link_in(signed_in(admin).post(f"/settings/people/{member.user.pk}/reset/"))
    Client().post(link, NEW)
    assert sign_in("member", NEW["password"]) == 302


def test_a_member_who_may_not_consent_is_sent_to_an_admin(admin, member, jules, item):
    signed_in(admin).post("/settings/people/consent/", {"enabled": "off"})
    browser, path = signed_in(member), f"/consent/jules/{REPO}/"
    assert "Give consent</button>" not in browser.get(path).text
    assert browser.post(path).status_code == 403
    form = {"agent": "jules", "repo": REPO, "prompt": "Fix it", "consent": "on"}
    browser.post(f"/items/{item.pk}/dispatch/", form)
    assert not EgressConsent.objects.exists()
    assert not jules.sessions
