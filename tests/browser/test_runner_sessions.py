import pytest
from playwright.sync_api import expect

from backlog.admin.agents import add_agent
from backlog.models import AgentAccount, EgressConsent
from backlog.queries.agents import known_agents
from backlog.sessions.dispatch import dispatch_item

pytestmark = pytest.mark.slow

PHONE = {"width": 375, "height": 800}
OVERFLOWS = "element => element.scrollWidth > element.clientWidth"


def test_a_dialog_that_a_runner_has_outgrown_asks_again(open_page, admin, axe, runner, item):
    add_agent(actor=admin, name="house", label="W" * 40, recipient="Ourselves")
    for name in known_agents():
        AgentAccount.objects.update_or_create(agent=name, defaults={"enabled": True})
    EgressConsent.objects.all().delete()
    page = open_page(admin, viewport=PHONE)
    page.goto(item.get_absolute_url())
    page.get_by_test_id("dispatch-to-jules").click()
    dialog = page.get_by_test_id("jules-dispatch-dialog")
    tick_box = page.get_by_test_id("jules-egress-confirm")
    submit = page.get_by_test_id("jules-dispatch-submit")
    dialog.get_by_label("Model").fill("my-model")
    tick_box.check()

    runner.sandboxed = False
    runner.check_in()
    submit.click()
    expect(dialog).to_contain_text("No sandbox")
    expect(tick_box).not_to_be_checked()
    expect(submit).to_be_disabled()
    assert not dialog.evaluate(OVERFLOWS)
    axe(page)

    tick_box.check()
    submit.click()
    expect(dialog).to_have_count(0)
    assert [job.model for job in runner.sessions] == ["my-model"]


def test_a_command_keeps_its_lines(page, admin, runner, item):
    session = dispatch_item(actor=admin, item_id=item.pk, agent="claude")
    runner.sessions[0].work("Setup passed", "npm ci\nnpm run build")
    page.goto(session.item.get_absolute_url())
    assert page.locator(".log summary code").inner_text() == "npm ci\nnpm run build"


@pytest.mark.parametrize("in_inbox", [True, False])
def test_a_choice_answers_the_question(open_page, admin, axe, runner, item, tick, in_inbox):
    dispatch_item(actor=admin, item_id=item.pk, agent="claude")
    (job,) = runner.sessions
    job.list_todo(["Read", "Change", "Test"], done=1)
    job.ask("Which way?", ["Round up", "Round down, " * 20])
    tick(2)
    page = open_page(admin, viewport=PHONE)
    page.goto("/inbox/" if in_inbox else item.get_absolute_url())
    assert not page.locator(".choices").evaluate(OVERFLOWS)
    axe(page)

    page.get_by_role("button", name="Round up").click()
    expect(page.locator(".choices")).to_have_count(0)
    runner.check_in()
    assert job.messages == ["Round up"]
