import pytest
from django.utils import timezone

from backlog import demo
from backlog.models import AgentSession, BacklogItem, User
from backlog.operations.actors import Actor
from backlog.operations.dispatching import dispatch_item, draft_dispatch
from backlog.operations.steering import approve_plan, send_message
from backlog.states import RECONNECT_REQUIRED, STATUS_FOR, Phase


@pytest.fixture
def visitor(db, settings, clock):
    settings.DEMO = True
    with demo.running():
        yield Actor.of(User.objects.get(username="demo"))


def phases():
    return dict(AgentSession.objects.values_list("pk", "phase"))


def test_the_samples_show_every_phase_and_stay_put(visitor, tick, clock):
    before, opened_at = phases(), timezone.now()
    assert set(before.values()) == set(Phase)

    tick(3)
    clock(2 * 24 * 60 * 60)
    tick(3)

    assert phases() == before
    for session in AgentSession.objects.all():
        assert session.item.status == STATUS_FOR[session.phase]
        assert not session.problem
        assert session.repository.consents.get().granted_at < session.created_at
    for item in BacklogItem.objects.all():
        times = [*item.events.values_list("created_at", flat=True), opened_at]
        assert times == sorted(times)


def test_dispatches_and_waiting_samples_run_their_course_within_a_minute(visitor, tick):
    def dispatch(words):
        item = BacklogItem.objects.get(description__contains=words)
        return dispatch_item(actor=visitor, item_id=item.pk)

    plan = AgentSession.objects.get(phase=Phase.NEEDS_APPROVAL)
    question = AgentSession.objects.get(phase=Phase.NEEDS_REPLY)
    approve_plan(actor=visitor, session_id=plan.pk)
    send_message(actor=visitor, session_id=question.pk, message="Exact, please.")
    expected = {
        plan.pk: Phase.NEEDS_REVIEW,
        question.pk: Phase.NEEDS_REVIEW,
        dispatch("WELCOME10").pk: Phase.NEEDS_REVIEW,
        dispatch("[sim:ask]").pk: Phase.NEEDS_REPLY,
        dispatch("[sim:fail]").pk: Phase.FAILED,
    }

    tick(8)

    assert {pk: phase for pk, phase in phases().items() if pk in expected} == expected


def test_one_ready_sample_still_needs_consent(visitor):
    item = BacklogItem.objects.get(status="ready", repository__name="example-shop/payments")

    draft = draft_dispatch(actor=visitor, item_id=item.pk)

    assert (draft.has_consent, draft.problem) == (False, "")


def test_the_legend_explains_every_badge(client, viewer):
    client.force_login(viewer.user)

    legend = client.get("/legend/").text

    assert [label for label in [*Phase.labels, RECONNECT_REQUIRED] if label not in legend] == []
