import pytest
from playwright.sync_api import expect

from tests.conftest import PASSWORD

pytestmark = pytest.mark.slow

NARROW = {"width": 375, "height": 800}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_invitation_to_deactivation(
    open_page, admin, session, axe, poll, live_server, settings
):
    settings.PUBLIC_URL = live_server.url
    page = open_page(admin, viewport=NARROW)
    page.on("dialog", lambda confirmation: confirmation.accept())
    dialog = page.get_by_role("dialog")
    page.goto("/settings/people/")
    page.get_by_role("link", name="Invite").click()
    dialog.get_by_role("radio", name="Viewer").check()
    dialog.get_by_role("button", name="Create link").click()
    link = dialog.locator("pre").inner_text()
    dialog.get_by_role("link", name="Done").click()
    expect(page.get_by_role("heading", name="Open invitations")).to_be_visible()
    axe(page)

    name, guest = "a" * 64, open_page()
    guest.goto(link)
    guest.get_by_label("Username").fill(name)
    guest.get_by_label("Password", exact=True).fill(PASSWORD)
    guest.get_by_label("Password again").fill(PASSWORD)
    guest.get_by_role("button", name="Create account").click()
    guest.get_by_role("button", name="Account:").click()
    guest.get_by_role("link", name="Your account").click()
    expect(guest.get_by_text("your role is viewer")).to_be_visible()

    poll(page)
    manage = page.get_by_role("link", name=f"Manage {name}")
    manage.click()
    dialog.get_by_role("radio", name="Member").check()
    assert fits(page)
    axe(page)
    dialog.get_by_role("button", name="Save role").click()
    expect(page.get_by_role("listitem").filter(has=manage)).to_contain_text("Member")
    manage.click()
    dialog.get_by_role("button", name="Deactivate").click()
    expect(page.get_by_role("button", name=f"Reactivate {name}")).to_be_visible()
    expect(guest.get_by_role("heading", name="Sign in")).to_be_visible()

    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_text(f"Deactivated {name}")).to_be_visible()
    assert fits(page)
    axe(page)
    page.get_by_role("link", name=session.title).click()
    expect(dialog).to_contain_text(str(session.marker))
