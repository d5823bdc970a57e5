import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from backlog.formats.records import MAX_BYTES
from backlog.models import BacklogItem
from tests.conftest import REPO
from tests.importing.conftest import JIRA

pytestmark = pytest.mark.slow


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


def upload(page, text):
    page.goto("/import/")
    file = {"name": "tasks.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Preview file").click()


def test_unknown_columns_and_words_are_mapped_in_the_preview(open_page, member, axe):
    page = open_page(member, viewport={"width": 375, "height": 800})
    upload(page, "Otsikko,Tila\nYksi,Valmis\nKaksi,Uusi\n")
    update = page.get_by_role("button", name="Update preview")
    page.get_by_label("Otsikko").select_option(label="Title")
    page.get_by_label("Tila").select_option(label="Status")
    update.click()

    expect(page.locator(".tally")).to_contain_text("2 Idea")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    axe(page)
    page.get_by_label("Uusi").select_option(label="Ready")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Update preview")
    page.get_by_role("alert").get_by_role("button").click()
    update.click()
    expect(page.locator(".tally")).to_contain_text("1 Ready")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#cards-ready")).to_contain_text("Kaksi")


def test_import_after_a_sign_out_says_so(page):
    # Otherwise the next poll could notice first, and leave the page.
    page.route("**/live/?*", lambda route: route.fulfill(status=204))
    upload(page, JIRA)
    button = page.get_by_role("button", name="Import", exact=True)
    expect(button).to_be_visible()
    page.wait_for_load_state()
    Session.objects.all().delete()
    button.click()

    expect(page.get_by_role("alert")).to_contain_text("signed out")
    assert not BacklogItem.objects.exists()
