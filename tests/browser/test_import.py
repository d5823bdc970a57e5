import re

from playwright.sync_api import expect

from backlog.formats.records import MAX_BYTES
from tests.conftest import REPO
from tests.importing.conftest import JIRA


def test_from_an_empty_board_to_a_backlog(open_page, member, axe, tmp_path):
    page = open_page(member, viewport={"width": 375, "height": 800})
    page.goto("/")
    page.get_by_role("link", name="import a backlog").click()
    axe(page)

    path, chooser = tmp_path / "jira.csv", page.get_by_label("File", exact=True)
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(MAX_BYTES + 1)
    chooser.set_input_files(huge.name)
    assert "50 MB" in chooser.evaluate("input => input.validationMessage")
    path.write_text(f"{JIRA}{'Long ' * 70},SHOP-4,To Do,To Do,Low,,,,,\n")
    chooser.set_input_files(path)
    page.get_by_label("Default repository").fill(REPO)
    page.get_by_role("button", name="Preview file").click()

    expect(page.get_by_role("heading", name="This adds 3 items")).to_be_visible()
    expect(page.get_by_text(re.compile("Line 5.*title.*349"))).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    axe(page)
    page.get_by_label("Leave out the bad row").check()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Imported 3 items")).to_be_visible()
    expect(page.locator("#cards-ready")).to_contain_text("Ship the checkout")
