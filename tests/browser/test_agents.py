"""One item's whole way to Done, on the agents that outlive Jules."""

import pytest
from playwright.sync_api import expect

from backlog.models import EgressConsent
from backlog.simulator.faults import Status
from tests.conftest import REPO

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("live_server")]


@pytest.fixture
def later(page, clock, tick, poll):
    """Let a minute pass, so that the agent and GitHub are asked and the open page is told."""

    def later_():
        clock(60)
        tick()
        poll(page)

    return later_


def test_refused_by_jules_retried_on_cursor_fixed_and_merged(
    page, jules, cursor, github, item, later, axe
):
    dialog = page.get_by_test_id("jules-dispatch-dialog")
    consent = page.get_by_test_id("jules-egress-confirm")
    submit = page.get_by_test_id("jules-dispatch-submit")
    session = page.get_by_role("region", name="Session", exact=True)
    jules.inject(Status(403), on="create")

    page.goto(item.get_absolute_url())
    page.get_by_test_id("dispatch-to-jules").click()
    dialog.get_by_role("radio", name="Jules").check()
    expect(dialog).to_contain_text(f"contents of {REPO} to Google")
    consent.check()
    submit.click()
    expect(dialog.get_by_role("alert")).to_contain_text("Google is shutting Jules down")
    page.keyboard.press("Escape")
    later()
    expect(session).to_contain_text("Jules: Failed")

    session.get_by_role("button", name="Retry").click()
    dialog.get_by_role("radio", name="Cursor").check()
    expect(dialog).to_contain_text(f"contents of {REPO} to Cursor")
    expect(submit).to_be_disabled()
    assert list(EgressConsent.objects.values_list("agent", flat=True)) == ["jules"]
    axe(page)
    consent.check()
    submit.click()
    expect(session).to_contain_text("Cursor: Queued")
    expect(page.locator("#earlier-sessions")).to_contain_text("Jules: Failed")

    [remote] = cursor.sessions
    remote.complete()
    [pull] = github.pulls
    pull.set_check("unit-tests", "failure")
    pull.review("CHANGES_REQUESTED", comments=[("cart.py", 12, "Round once, at the end.")])
    later()
    later()
    expect(session).to_contain_text("Cursor: Needs Review")
    expect(session).to_contain_text("Checks failing")

    page.get_by_role("button", name="Ask for a fix").click()
    message = page.get_by_role("dialog").get_by_role("textbox")
    message.fill(f"{message.input_value()}\nKeep the API as it is.")
    assert remote.messages == []
    page.get_by_role("button", name="Send to Cursor").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(session).to_contain_text("Cursor: Running")
    [sent] = remote.messages
    assert all(words in sent for words in ("unit-tests", "Round once", "Keep the API"))

    remote.complete()
    pull.set_check("unit-tests", "success")
    pull.review("APPROVED")
    later()
    expect(session).to_contain_text("Cursor: Needs Review")
    expect(session).to_contain_text("Checks passed")
    expect(page.get_by_role("button", name="Ask for a fix")).to_be_hidden()

    page.goto("/")
    pull.merge()
    later()
    expect(page.locator("[data-status=done] .card")).to_contain_text("Cursor: Merged")
    assert (jules.sessions, cursor.sessions, github.pulls) == ([], [remote], [pull])


def test_copilot_leads_to_the_right_pull_request_number(page, copilot, item, later):
    copilot.add_issue(REPO, "Takes the first number")
    copilot.open_pull(REPO, head="an-earlier-branch")

    page.goto("/")
    page.get_by_role("button", name="Dispatch to Copilot").click()
    dialog = page.get_by_test_id("jules-dispatch-dialog")
    expect(dialog).to_contain_text(f"contents of {REPO} to GitHub")
    expect(dialog.get_by_label("approve the plan")).to_have_count(0)
    page.get_by_test_id("jules-egress-confirm").check()
    page.get_by_test_id("jules-dispatch-submit").click()
    expect(page.locator("[data-status=in_progress] .card")).to_contain_text("Copilot: Queued")

    [task] = copilot.sessions
    task.open_draft()
    copilot.open_pull(REPO, head="a-later-branch")
    later()
    later()
    expect(page.locator("[data-status=in_progress] .card")).to_contain_text("Draft")

    task.complete()
    later()
    card = page.locator("[data-status=review] .card")
    expect(card).to_contain_text("Copilot: Needs Review")
    link = card.get_by_role("link", name="Pull request #3", exact=True)
    expect(link).to_have_attribute("href", f"https://github.com/{REPO}/pull/3")
    assert task.pull.number == 3 != task.pull.id

    task.pull.merge()
    later()
    expect(page.locator("[data-status=done] .card")).to_contain_text("Copilot: Merged")
