import pytest
from playwright.sync_api import expect

from backlog.models import AgentAccount, EgressConsent
from backlog.people.accounts import setup_link
from tests.conftest import REPO

pytestmark = pytest.mark.slow


def save_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_an_admin_sets_an_agent_up_without_a_reload(page, jules_server, axe):
    page.goto("/settings/")
    page.get_by_role("link", name="Jules").click()
    switch = page.get_by_role("switch", name="Enable Jules")
    for checked in (True, False, True):
        switch.press("Space")
        expect(switch).to_be_checked(checked=checked)
    expect(switch).to_be_focused()

    save_key(page, "wrong")
    expect(page.get_by_text("Reconnect required")).to_be_visible()
    expect(page.get_by_label("API key")).to_be_empty()
    axe(page)
    save_key(page, jules_server.key)
    expect(page.locator("#connection")).to_contain_text("Connected")
    expect(page.locator("#connection")).to_contain_text("kept in the database, encrypted")

    page.get_by_role("button", name="Pro").click()
    expect(page.locator("#usage")).to_contain_text("0 of 100")
    assert AgentAccount.load("jules").max_concurrent == 15

    page.get_by_role("link", name=f"Give consent for {REPO}").click()
    page.get_by_role("dialog").get_by_role("button", name="Give consent").click()
    expect(page.get_by_text("Consent given by admin")).to_be_visible()
    axe(page)
    page.get_by_role("button", name=f"Revoke consent for {REPO}").click()
    expect(page.get_by_text("No consent yet")).to_be_visible()
    assert not EgressConsent.objects.exists()


def test_the_consent_page_is_accessible(page, axe):
    page.goto(f"/consent/jules/{REPO}/")
    expect(page.get_by_role("button", name="Give consent")).to_be_visible()
    axe(page)


def test_the_pages_before_signing_in_are_accessible(open_page, live_server, settings, axe):
    settings.PUBLIC_URL = live_server.url
    page = open_page()
    page.goto(setup_link())
    expect(page.get_by_label("Username")).to_be_focused()
    axe(page)
    page.goto("/login/")
    page.get_by_label("Username").fill("nobody")
    page.get_by_label("Password").fill("nothing")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    axe(page)
