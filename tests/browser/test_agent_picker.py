import pytest
from playwright.sync_api import expect

from backlog.models import Repository

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("modal", [True, False])
def test_the_form_follows_the_picked_agent_and_keeps_the_prompt(
    page, axe, jules, copilot, item, modal
):
    Repository.objects.update(default_agent="jules")
    page.goto("/" if modal else f"/items/{item.pk}/dispatch/")
    if modal:
        page.get_by_test_id("dispatch-to-jules").click()
    dialog = page.get_by_test_id("jules-dispatch-dialog")
    page.get_by_test_id("jules-dispatch-prompt").fill("My own words")
    page.get_by_test_id("jules-egress-confirm").check()
    dialog.get_by_role("radio", name="Jules").press("ArrowLeft")

    expect(dialog.get_by_role("heading")).to_have_text("Dispatch to Copilot")
    expect(dialog).to_contain_text("to GitHub (Microsoft)")
    expect(dialog).not_to_contain_text("Google")
    expect(dialog.get_by_label("Ask me to approve the plan")).to_have_count(0)
    expect(page.get_by_test_id("jules-egress-confirm")).not_to_be_checked()
    expect(page.get_by_test_id("jules-dispatch-submit")).to_be_disabled()
    if modal:
        expect(dialog.get_by_role("radio", name="Copilot")).to_be_focused()
        axe(page)

    page.get_by_test_id("jules-egress-confirm").check()
    page.get_by_test_id("jules-dispatch-branch").press("Enter")
    expect(page.get_by_test_id("jules-status-badge")).to_have_text("Copilot: Queued")
    assert copilot.sessions[0].prompt.startswith("My own words\n")
    assert not jules.sessions
