import pytest
from playwright.sync_api import expect

from backlog.models import EgressConsent, EventKind
from backlog.simulator import samples

pytestmark = pytest.mark.slow


def test_a_task_is_steered_from_the_inbox(page, dispatch, item, jules, tick, poll, axe):
    session = dispatch(item, require_plan_approval=True)
    remote, row = jules.sessions[-1], page.locator(".entry")
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto("/inbox/")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()

    remote.propose_plan(["Round each line", "Test the total"])
    tick(2)
    poll(page)
    expect(row).to_contain_text("Round each line")
    expect(page).to_have_title("(1) Inbox · Backlog Dispatcher")
    expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    axe(page)
    page.keyboard.press("ArrowDown")
    expect(row.get_by_role("link", name=item.title)).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(row).to_have_count(0)
    expect(page).to_have_title("Inbox · Backlog Dispatcher")

    remote.work("Ran the tests", command="pytest", output="1 failed", exit_code=1, image=True)
    remote.ask("Round **up** or down?")
    tick(2)
    poll(page)
    expect(row).to_contain_text("Round up or down?")
    row.get_by_role("textbox").fill("Half up")
    row.get_by_role("textbox").press("Control+Enter")
    expect(row).to_have_count(0)
    assert remote.messages == ["Half up"]

    remote.complete()
    tick(2)
    poll(page)
    expect(row.get_by_role("link", name="Pull request")).to_have_attribute(
        "href", remote.pull_request_url
    )
    row.get_by_role("link", name="View changes").click()
    page.get_by_text("simulated/greeting.py").click()
    expect(page.locator(".diff")).to_contain_text("def greet(name: str)")
    axe(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    with page.expect_download() as download:
        page.get_by_role("link", name="Download patch").click()
    assert download.value.path().read_text() == samples.FULL_PATCH

    steered = session.events.filter(kind__in=[EventKind.APPROVED, EventKind.MESSAGE])
    assert list(steered.values_list("kind", "actor")) == [
        ("approved", "admin"),
        ("message", "admin"),
    ]


def test_live_updates_and_refusals_lose_nothing(page, session, remote, tick, poll):
    for step in range(35):
        remote.work(f"Step {step}.", command=f"make {step}", output=f"Made {step}.")
    remote.work(patch=samples.CODE_PATCH)
    remote.ask("Shall I go on?")
    tick(2)
    page.goto(f"/items/{session.item_id}/")
    reply = page.get_by_role("textbox", name="Message to Jules")
    page.get_by_text("make 7", exact=True).click()
    page.get_by_role("button", name="Show earlier").click()
    # A diff loads once it is on screen, and these entries would push it off.
    expect(page.get_by_text("Step 0.")).to_be_visible()
    page.get_by_text("simulated/greeting.py").click()
    expect(page.locator(".diff")).to_be_visible()
    reply.fill("Yes, but")

    remote.work("A later step", patch=samples.FULL_PATCH)
    remote.complete()
    tick(2)
    poll(page)
    expect(page.get_by_text("simulated/test_greeting.py")).to_be_visible()
    for kept in ("Step 0.", "Made 7.", "def greet"):
        expect(page.get_by_text(kept)).to_be_visible()
    expect(reply).to_be_focused()

    EgressConsent.objects.all().delete()
    page.get_by_role("button", name="Follow up").click()
    expect(page.locator(".toast")).to_contain_text("Needs Review")
    expect(page.locator("[name=phase]")).to_have_value("needs_review")
    page.get_by_role("button", name="Follow up").click()
    expect(page.locator(".toast")).to_contain_text("consent")
    expect(reply).to_have_value("Yes, but")


def test_a_row_with_a_draft_stays_and_a_failure_is_passed_on(page, session, remote, tick, poll):
    remote.ask("Which one?")
    tick(2)
    page.goto("/inbox/")
    page.get_by_role("textbox").fill("The sec")
    remote.work()
    tick(2)
    poll(page)
    expect(page).to_have_title("Inbox · Backlog Dispatcher")
    expect(page.get_by_role("textbox")).to_have_value("The sec")

    remote.fail("Out of memory")
    tick(2)
    page.goto(f"/items/{session.item_id}/")
    page.get_by_test_id("dispatch-to-jules").click()
    page.get_by_role("button", name="Add to prompt").click()
    assert page.get_by_test_id("jules-dispatch-prompt").input_value().endswith("\n\nOut of memory")
