"""Typed text outlasts Esc, Back, a slow answer and a colleague's edit."""

import pytest
from playwright.sync_api import expect

from backlog.items.edit import update_item
from backlog.models import BacklogItem, Event
from backlog.sessions.steer import send_message
from tests.browser.network import Held

pytestmark = pytest.mark.slow


def description(page):
    return page.get_by_role("textbox", name="Description", exact=True)


def test_a_draft_outlasts_esc_and_back_until_it_is_sent_or_discarded(page, item, axe):
    page.goto("/")
    page.get_by_role("button", name="New item").click()
    description(page).fill("Half a thought")
    page.keyboard.press("Escape")
    page.get_by_role("link", name=item.title).click()
    page.get_by_label("Note").fill("Half a note")
    page.go_back()

    page.get_by_role("button", name="New item").click()
    expect(description(page)).to_have_value("Half a thought")
    axe(page)
    page.get_by_role("button", name="Discard it").click()
    expect(description(page)).to_have_value("")
    page.get_by_label("Title").fill("Whole")
    page.get_by_role("button", name="Create item").click()
    expect(page.get_by_role("link", name="Whole")).to_be_visible()
    page.get_by_role("button", name="New item").click()
    expect(page.get_by_label("Title")).to_have_value("")

    page.goto(item.get_absolute_url())
    expect(page.get_by_label("Note")).to_have_value("Half a note")


def test_a_draft_on_a_plain_page_goes_once_it_is_saved(page):
    page.goto("/items/new/")
    page.get_by_label("Title").fill("Plain")
    page.reload()
    page.get_by_role("button", name="Create item").dblclick()
    expect(page.get_by_role("heading", level=1)).to_have_text("Plain")
    page.goto("/items/new/")
    expect(page.get_by_label("Title")).to_have_value("")
    assert BacklogItem.objects.count() == 1


def test_what_is_typed_while_a_note_is_on_its_way_stays(page, item):
    page.goto(item.get_absolute_url())
    note = page.get_by_label("Note")
    note.fill("First")
    with Held(page, "**/notes/"):
        page.get_by_role("button", name="Add note").click()
        note.fill("First\nSecond")
    expect(page.locator("#timeline .note")).to_contain_text("First")
    expect(note).to_have_value("Second")


def test_an_edit_after_a_lost_answer_is_neither_dropped_nor_doubled_unasked(page, item):
    page.goto(item.get_absolute_url())
    page.route("**/notes/", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("Note").fill("Use euros")
    page.get_by_role("button", name="Add note").click()
    expect(page.get_by_role("alert")).to_be_visible()

    page.get_by_label("Note").fill("Use euros, rounded")
    page.get_by_role("button", name="Add note").click()
    expect(page.get_by_role("alert")).to_contain_text("did go through")
    page.get_by_role("button", name="Add note").click()
    expect(page.locator("#timeline .note")).to_have_count(2)


@pytest.mark.parametrize("reopened", [False, True])
def test_a_double_click_does_not_get_past_a_conflict(open_page, admin, member, item, reopened):
    page = open_page(admin, viewport={"width": 375, "height": 500})
    page.goto(item.get_absolute_url())
    page.get_by_role("button", name="Edit").click()
    description(page).fill("Mine")
    update_item(actor=member, item_id=item.pk, description="Theirs")
    if reopened:
        page.reload()
        page.get_by_role("button", name="Edit").click()
    save = page.get_by_role("button", name="Save")
    save.click()
    expect(page.get_by_label("Their description")).to_be_in_viewport()
    save.dblclick()
    assert BacklogItem.objects.get().description == "Theirs"

    page.get_by_label("Keep mine").check()
    page.get_by_label("Repository").fill("not a repository")
    save.click()
    expect(page.get_by_label("Repository")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("Their description")).to_have_value("Theirs")
    page.get_by_label("Repository").fill("acme/shop")
    save.click()

    expect(page.locator("#description")).to_contain_text("Mine")
    page.get_by_text("The earlier description").click()
    expect(page.locator("#timeline").get_by_text("Theirs")).to_be_visible()
    assert Event.objects.filter(kind="edited").count() == 2


def test_a_slow_answer_leaves_the_next_dialog_alone(page):
    page.goto("/")
    page.get_by_role("button", name="New item").click()
    page.get_by_label("Title").fill("First")
    with Held(page, "**/items/new/"):
        page.get_by_role("button", name="Create item").click()
        page.keyboard.press("Escape")
        page.get_by_role("button", name="New item").click()
        expect(page.get_by_text("no answer came")).to_be_visible()
        page.get_by_role("button", name="Discard it").click()
        page.get_by_label("Title").fill("Second")
    expect(page.get_by_text("Created #")).to_be_visible()
    expect(page.get_by_label("Title")).to_have_value("Second")

    page.reload()
    page.get_by_role("button", name="New item").click()
    expect(page.get_by_label("Title")).to_have_value("Second")


def test_a_dispatch_draft_keeps_its_boxes_and_knows_that_the_item_has_changed(
    page, member, item, jules, consent
):
    page.goto(item.get_absolute_url())
    page.get_by_test_id("dispatch-to-jules").click()
    page.get_by_test_id("jules-dispatch-prompt").fill("My own words")
    page.get_by_label("Open a pull request").uncheck()
    update_item(actor=member, item_id=item.pk, description="Do not")
    page.reload()
    page.get_by_test_id("dispatch-to-jules").click()
    expect(page.get_by_label("Open a pull request")).not_to_be_checked()

    page.get_by_test_id("jules-dispatch-submit").click()
    expect(page.get_by_role("alert")).to_contain_text("has been edited")
    page.get_by_test_id("jules-dispatch-submit").click()
    expect(page.get_by_test_id("jules-status-badge")).to_be_visible()
    assert jules.sessions[0].automation_mode is None


def test_a_reply_to_an_earlier_question_is_marked(page, session, remote, member, tick, poll):
    remote.ask("Delete the old table?")
    tick()
    page.goto("/inbox/")
    page.get_by_role("textbox").fill("Yes")
    send_message(actor=member, session_id=session.pk, message="No")
    tick()
    poll(page)
    expect(page.get_by_text("no longer waits for you")).to_be_visible()
    remote.ask("Force push to main?")
    tick()

    page.reload()
    expect(page.get_by_text("before the session moved on")).to_be_visible()
    page.get_by_role("button", name="Reply").dblclick()
    expect(page.get_by_role("alert")).to_contain_text("asked something else")
    page.get_by_role("button", name="Discard it").click()
    expect(page.get_by_role("textbox")).to_have_value("")
    assert remote.messages == ["No"]


def test_one_persons_text_is_never_sent_as_anothers(page, open_page, member, item):
    page.route("**/live/?*", lambda route: route.fulfill(status=204))
    page.goto(item.get_absolute_url())
    page.get_by_label("Note").fill("From the admin")
    page.context.add_cookies(open_page(member).context.cookies())

    page.get_by_role("button", name="Add note").click()
    expect(page.locator("body")).to_have_attribute("data-user", str(member.user_id))
    expect(page.get_by_label("Note")).to_have_value("")
    assert not Event.objects.filter(kind="note")
