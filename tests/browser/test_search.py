import pytest
from playwright.sync_api import expect

from backlog.states import Status

pytestmark = pytest.mark.slow


def test_an_archived_match_is_shown_apart_and_can_be_restored(page, make_item, axe):
    make_item("Café menu")
    make_item("Cafe sign", status=Status.ARCHIVED, previous_status=Status.READY)
    archived, ready = (page.get_by_role("region", name=name) for name in ("Archived", "Ready"))
    page.goto("/")

    page.get_by_role("searchbox").fill("cafe")
    expect(archived).to_contain_text("Cafe sign")
    axe(page)
    page.get_by_role("link", name="1 archived").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Archived")
    expect(page.get_by_role("searchbox")).to_have_value("cafe")

    page.go_back()
    archived.get_by_role("button", name="Restore").click()
    expect(ready).to_contain_text("Cafe sign")
    expect(archived).to_have_count(0)
