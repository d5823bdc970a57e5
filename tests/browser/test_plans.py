import pytest
from playwright.sync_api import expect

from backlog.items.edit import create_item
from backlog.models import AgentSession
from tests.conftest import REPO

pytestmark = pytest.mark.slow


def test_the_form_follows_its_steps_and_keeps_what_was_chosen(page, jules, make_item, poll, member):
    plan = make_item("Saved carts")
    make_item("Schema", parent=plan)
    page.goto(plan.get_absolute_url())
    form = page.get_by_role("form", name="Queue the plan")
    form.get_by_label("Ask me to approve each plan").check()
    form.get_by_label("Open pull requests").uncheck()
    form.get_by_role("checkbox", name=REPO).check()

    create_item(actor=member, title="API", repo=REPO, parent_id=plan.pk)
    poll(page)
    form.get_by_role("button", name="Queue 2 steps for Jules").dblclick()
    expect(form).to_have_count(0)
    chosen = AgentSession.objects.values_list("require_plan_approval", "open_pull_request")
    assert list(chosen) == [(True, False)] * 2
