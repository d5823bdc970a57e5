"""Trying again: by Retry, or by repeating an assistant's request."""

import pytest

from backlog.core.refusals import AgentRefused, ConsentRequired
from backlog.items.edit import update_item
from backlog.items.once import create_session
from backlog.models import BacklogItem
from backlog.simulator.faults import Status
from tests.conftest import REPO
from tests.pages import form_on

CHOSEN = {"branch": "dev", "prompt": "My own words", "require_plan_approval": "on"}


@pytest.fixture
def retry(member, jules, consent, item, tick):
    """Dispatch with these choices, have that fail, and give Retry's form."""

    def fail_and_retry(form=None, **choices):
        (form or form_on(member, f"/items/{item.pk}/dispatch/")).send(**choices)
        jules.sessions[-1].fail("Out of memory.")
        tick()
        return form_on(member, f"/items/{item.pk}/dispatch/?agent=jules&retry=1")

    return fail_and_retry


def test_retry_sends_what_was_chosen_with_the_reason_once(retry, jules):
    retry(retry(**CHOSEN, open_pull_request=None)).send()

    sent = jules.sessions[-1]
    assert (sent.branch, sent.require_plan_approval, sent.automation_mode) == ("dev", True, None)
    assert sent.prompt.startswith("My own words\n")
    assert (len(jules.sessions), sent.prompt.count("Out of memory.")) == (3, 1)


def test_retry_follows_the_item_where_nothing_was_chosen(retry, member, item):
    retry()
    update_item(actor=member, item_id=item.pk, description="Round once", branch="dev")
    fields = form_on(member, f"/items/{item.pk}/dispatch/?retry=1").fields
    assert (fields["branch"], "Round once" in fields["prompt"]) == ("dev", True)


def test_the_approval_tick_outlasts_an_agent_that_has_no_plans(
    member, jules, copilot, consent, item
):
    form = form_on(member, f"/items/{item.pk}/dispatch/?agent=jules")
    on_copilot = form.redrawn(form.send(pick="copilot", require_plan_approval="on"))
    back = form.redrawn(on_copilot.send(pick="jules"))
    assert back.fields["require_plan_approval"] == "on"

    assert "starts at once" in form.send(pick="copilot", require_plan_approval="on").text
    on_copilot.send()
    assert len(copilot.sessions) == 1


@pytest.fixture
def ask(member, jules, consent):
    task = {"request_id": "once", "prompt": "Add a test", "repo": REPO}
    return lambda **changes: create_session(actor=member, **task | changes)


@pytest.mark.parametrize("refusal", [Status(403), Status(400, "FAILED_PRECONDITION")])
def test_a_refused_request_is_sent_when_it_is_repeated(ask, jules, refusal):
    jules.inject(refusal, on="create")
    with pytest.raises(AgentRefused):
        ask()

    assert ask() == ask()
    assert (len(jules.sessions), BacklogItem.objects.count()) == (1, 1)


def test_a_repeat_first_looks_for_a_task_that_started_despite_its_refusal(ask, jules, clock):
    jules.inject(Status(400, "FAILED_PRECONDITION"), on="create", after=True)
    jules.session_delay = 10
    with pytest.raises(AgentRefused):
        ask()
    clock(11)

    assert (ask().phase, len(jules.sessions)) == ("queued", 1)


def test_a_repeat_can_correct_the_repository(ask, jules):
    with pytest.raises(ConsentRequired):
        ask(repo="acme/shpo")
    assert str(ask().repository) == REPO
