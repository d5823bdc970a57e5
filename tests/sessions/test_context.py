"""What the team knows goes with the prompt, as far as consent allows."""

import pytest

from backlog import limits
from backlog.items.edit import add_note, set_note_for_agent
from backlog.items.move import move_item
from backlog.models import EgressConsent, Event, EventKind
from backlog.sessions.consent import grant_consent
from backlog.states import Status
from tests.pages import form_on

ELSEWHERE = "acme/billing"


@pytest.fixture
def note(member):
    def add(item, text, **options):
        add_note(actor=member, item_id=item.pk, text=text, **options)
        return Event.objects.latest("pk")

    return add


def test_notes_go_unless_they_are_kept_back(item, note, member, dispatch, jules):
    note(item, "Use UUID keys.")
    note(item, "The client is difficult.", for_agent=False)
    withdrawn = note(item, "Use integers.")
    set_note_for_agent(actor=member, item_id=item.pk, note_id=withdrawn.pk, for_agent=False)
    Event.objects.create(item=item, kind=EventKind.NOTE, text="From an earlier release.")
    dispatch(item)
    assert jules.sessions[0].prompt.split("\n\n")[2:-1] == ["member: Use UUID keys."]


def test_a_queued_step_hears_what_came_while_it_waited(
    make_item, note, queue, github, jules, tick, clock
):
    plan = make_item("Saved carts", description="Keep a cart for a week.", repo="")
    first, second = make_item("Schema", parent=plan), make_item("API", parent=plan)
    second.blocked_by.add(first)
    queue(first, second)
    tick()
    note(plan, "Use UUID keys.")
    jules.sessions[0].complete()
    tick()
    github.pulls[0].merge()
    clock(60), tick(2)
    for text in ("Keep a cart for a week.", "Use UUID keys.", f"Schema\n{github.pulls[0].url}"):
        assert text in jules.sessions[1].prompt


@pytest.mark.parametrize("has_consent", [False, True])
def test_another_repository_needs_its_own_consent(
    make_item, note, member, dispatch, jules, has_consent
):
    plan = make_item("Secret aim", repo=ELSEWHERE)
    blocker = make_item("Secret work", repo=ELSEWHERE, status=Status.DONE)
    item = make_item(parent=plan)
    item.blocked_by.add(blocker)
    note(plan, "Secret note")
    EgressConsent.objects.create(repository=plan.repository, agent="cursor")
    if has_consent:
        grant_consent(actor=member, repo=ELSEWHERE, agent="jules")
    dispatch(item)
    assert jules.sessions[0].prompt.count("Secret") == (3 if has_consent else 0)


def test_it_stays_within_its_size_and_keeps_the_newest(make_item, note, member, dispatch, jules):
    item = make_item(parent=make_item("Aim", description="a" * limits.DESCRIPTION))
    for number in range(30):
        note(item, f"Note {number}. {'n' * 1500}")
        blocker = make_item("b" * limits.TITLE)
        item.blocked_by.add(blocker)
        move_item(actor=member, item_id=blocker.pk, status=Status.DONE)
    dispatch(item)
    prompt = jules.sessions[0].prompt
    assert len(prompt) < limits.CONTEXT
    assert "Note 29." in prompt
    assert "(26 earlier left out for length.)" in prompt


def test_the_dialog_shows_all_that_is_sent(item, note, member, jules, consent):
    note(item, "Use UUID keys.")
    form = form_on(member, f"/items/{item.pk}/dispatch/")
    note(item, "And <b>index</b> them.")
    answer = form.send(agent="jules")
    assert "what goes with the prompt has changed" in answer.text
    assert "And &lt;b&gt;index&lt;/b&gt; them." in answer.text
    assert not jules.sessions

    form.redrawn(answer).send(agent="jules")
    assert "Use UUID keys.\n\nmember: And <b>index</b> them." in jules.sessions[0].prompt
