"""Single sign-on, against a real provider."""

from copy import deepcopy

import pytest
from playwright.sync_api import expect

from backlog.admin.roles import deactivate
from backlog.core.actors import Actor
from backlog.models import Identity, Role, User
from backlog.people import accounts
from backlog.people.sign_on import allow_passwords, set_admission
from tests.conftest import PASSWORD
from tests.processes import free_port
from tests.provider import CLIENT_ID, SECRET, person, provider_for, sign_on

pytestmark = pytest.mark.slow

PEOPLE = {
    "colleague": person("colleague@example.com"),
    "unverified": person("unverified@example.com", verified=False),
    "lookalike": person("lookalike@example.com.example.org"),
    "contractor": person("contractor@example.org", groups=["builders"]),
    "namesake": person("admin@example.com"),
}


@pytest.fixture(scope="module")
def issuer(live_server, tmp_path_factory):
    with provider_for(live_server.url, tmp_path_factory.mktemp("provider"), PEOPLE) as url:
        yield url


def point_at(settings, issuer):
    app = {"provider_id": "oidc", "name": "Provider", "client_id": CLIENT_ID, "secret": SECRET}
    providers = deepcopy(settings.SOCIALACCOUNT_PROVIDERS)
    options = {"server_url": issuer, "oauth_pkce_enabled": True}
    providers["openid_connect"]["APPS"] = [app | {"settings": options}]
    settings.OIDC_ISSUER, settings.SOCIALACCOUNT_PROVIDERS = issuer, providers


@pytest.fixture(autouse=True)
def provider(settings, issuer):
    point_at(settings, issuer)


@pytest.fixture
def arrive(open_page, admin):
    def arrive_(subject, at="/"):
        page = open_page()
        page.goto(at)
        sign_on(page, subject)
        return page

    return arrive_


def test_an_admin_chooses_who_may_join(page, arrive, axe):
    expect(arrive("colleague").locator("body")).to_contain_text("Ask an admin for an invitation")

    page.goto("/settings/sign-on/")
    page.get_by_role("link", name="Choose").click()
    page.get_by_label("Domains").fill("@Example.com")
    page.get_by_label("Groups").fill("builders")
    page.get_by_label("They join as").select_option("viewer")
    axe(page)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#admission")).to_contain_text("As viewer: @example.com builders")
    axe(page)

    expect(arrive("colleague", "/insights/").locator("h1")).to_have_text("Insights")
    expect(arrive("contractor").locator("body")).to_contain_text("signed in as contractor")
    for outsider in ("unverified", "lookalike"):
        expect(arrive(outsider).locator("body")).to_contain_text("you may not join")
    joined = User.objects.filter(role=Role.VIEWER).values_list("username", flat=True)
    assert set(joined) == {"colleague", "contractor"}


def test_a_matching_name_is_someone_else(admin, arrive):
    set_admission(actor=admin, domains=["example.com"], groups=[], role=Role.MEMBER)
    expect(arrive("namesake").locator("body")).to_contain_text("signed in as admin-2")
    assert Identity.objects.get().user.role == Role.MEMBER


def test_an_invitation_admits_anyone_once(admin, arrive, open_page):
    path = "/" + accounts.invite(actor=admin, role=Role.MEMBER).split("/", 3)[3]
    late = open_page()
    late.goto(path)
    expect(arrive("lookalike", path).locator("body")).to_contain_text("signed in as lookalike")
    sign_on(late, "unverified")
    expect(late.locator("body")).to_contain_text("link")
    assert set(User.objects.values_list("username", flat=True)) == {"admin", "lookalike"}


def test_passwords_go_off_once_an_admin_is_linked_and_come_back(page, arrive, open_page, axe):
    page.goto("/settings/sign-on/")
    page.get_by_role("switch", name="Passwords").click()
    expect(page.locator("body")).to_contain_text("Link an admin's own account first")
    page.goto("/settings/account/")
    sign_on(page, "contractor", by="Link this account")
    expect(page.locator("body")).to_contain_text("signed in as admin.")

    stale = open_page()
    stale.goto("/login/")
    axe(stale)
    page.goto("/settings/sign-on/")
    page.get_by_role("switch", name="Passwords").click()
    expect(page.locator("body")).to_contain_text("Passwords are off.")

    def try_password():
        stale.get_by_label("Username").fill("admin")
        stale.get_by_label("Password").fill(PASSWORD)
        stale.get_by_role("button", name="Sign in").click()

    try_password()
    expect(stale.locator("body")).to_contain_text("Passwords are off on this board")
    expect(stale.get_by_label("Password")).to_have_count(0)
    expect(arrive("contractor").locator("body")).to_contain_text("signed in as admin.")

    allow_passwords(actor=Actor.shell(), allowed=True)
    stale.goto("/login/")
    try_password()
    expect(stale.get_by_role("link", name="Insights")).to_be_visible()


def test_deactivation_ends_the_sign_in_and_bars_another(admin, arrive):
    set_admission(actor=admin, domains=["example.com"], groups=[], role=Role.MEMBER)
    page = arrive("colleague")
    expect(page.locator("body")).to_contain_text("signed in as colleague")
    deactivate(actor=admin, name="colleague")
    page.goto("/")
    page.get_by_text("Continue with single sign-on").click()
    expect(page.locator("body")).to_contain_text("Your account here is deactivated")
    assert User.objects.count() == 2


def test_a_cancelled_or_replayed_sign_in_says_so(admin, arrive, open_page):
    expect(arrive("cancel").locator("body")).to_contain_text("Signing in did not finish")

    set_admission(actor=admin, domains=["example.com"], groups=[], role=Role.MEMBER)
    first, second = open_page(), open_page()
    first.goto("/")
    with first.expect_request("**/sso/oidc/callback/?*") as callback:
        sign_on(first, "colleague")
    second.goto(callback.value.url)
    expect(second.locator("body")).to_contain_text("Signing in did not finish")


def test_a_provider_that_is_down_is_named(admin, settings, open_page):
    point_at(settings, f"http://127.0.0.1:{free_port()}")
    page = open_page()
    page.goto("/")
    page.get_by_text("Continue with single sign-on").click()
    expect(page.locator("body")).to_contain_text("provider could not be reached")
