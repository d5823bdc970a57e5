import pytest
from django.utils import timezone

from backlog import demo
from backlog.agents.registry import PROFILES
from backlog.core.actors import Actor
from backlog.models import AgentSession, BacklogItem
from backlog.sessions.checks import find_consent
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.draft import draft_dispatch
from backlog.sessions.steer import approve_plan, send_message
from backlog.states import RECONNECT_REQUIRED, STATUS_FOR, Phase, Status

PULL_FACTS = [
    "Draft",
    "Checks failing",
    "Checks passed",
    "Changes requested",
    "Approved",
    "Conflicts",
]


@pytest.fixture
def visitor(db, settings, clock, live_runners):
    settings.DEMO = True
    with demo.prepared() as (user, runner):
        live_runners.append(runner)
        yield Actor.of(user)


def phases(sessions=None):
    return {
        s.pk: AgentSession.objects.get(pk=s.pk).phase
        for s in sessions or AgentSession.objects.all()
    }


def item_with(words):
    return BacklogItem.objects.get(description__contains=words)


def test_the_samples_show_everything_and_stay_put_but_for_one_merge(visitor, client, tick, clock):
    before, opened_at = phases(), timezone.now()
    client.force_login(visitor.user)
    board = client.get("/").text
    badges = [f"{label}: Needs Review" for label in ("Claude Code", "Codex", "Copilot", "Cursor")]
    assert set(before.values()) == set(Phase)
    assert [words for words in badges + PULL_FACTS if words not in board] == []
    on_board = AgentSession.objects.exclude(item__status=Status.ARCHIVED)
    assert on_board.get(phase=Phase.NEEDS_REPLY).activities.last().choices
    for session in on_board.filter(account="claude", phase=Phase.NEEDS_REVIEW):
        assert all([session.todo, session.cost_usd, session.patch.diff])
    assert on_board.filter(pull_request__draft=True, note__contains="still fails").exists()
    for item in BacklogItem.objects.all():
        times = [*item.events.values_list("created_at", flat=True), opened_at]
        assert times == sorted(times)
    charts = client.get("/insights/?days=7").text
    assert "in this period" not in charts
    assert charts.count("<table") == charts.count("<section") == 8
    draft = draft_dispatch(actor=visitor, item_id=item_with("Two partial refunds").pk)
    assert (find_consent(draft.item.repository.name, draft.profile), draft.problem) == (None, "")

    tick(2)
    clock(2 * 24 * 60 * 60)
    tick(2)

    assert phases() == before | {item_with("Watch this one").latest_session_id: Phase.MERGED}
    for session in AgentSession.objects.all():
        assert session.item.status in (STATUS_FOR[session.phase], Status.ARCHIVED)
        assert not session.problem
        assert session.repository.consents.get(agent=session.agent).granted_at < session.created_at


@pytest.mark.slow
def test_what_a_visitor_starts_reaches_review_in_a_minute_and_is_merged_later(
    visitor, make_item, tick, clock, time_machine
):
    time_machine.move_to(timezone.now(), tick=False)  # A slow machine must not add seconds.

    def dispatch(item=None, **options):
        item = item or make_item(repo="example-shop/storefront")
        return dispatch_item(actor=visitor, item_id=item.pk, **options)

    def tell(session):
        return send_message(actor=visitor, session_id=session.pk, message="Go on, please.")

    samples = AgentSession.objects.all()
    # Only a person can mark a draft as ready, so that one would never be merged.
    in_review = samples.filter(pull_request__draft=False)
    fixes = [tell(session) for session in in_review if session.pull_request.needs_fixing]
    planning = [dispatch(agent=agent, require_plan_approval=True) for agent in ("claude", "codex")]
    finishing = [
        *fixes,
        *planning,
        approve_plan(actor=visitor, session_id=samples.get(phase=Phase.NEEDS_APPROVAL).pk),
        tell(samples.get(phase=Phase.NEEDS_REPLY)),
        *(dispatch(agent=agent) for agent in PROFILES),
    ]
    failing = dispatch(item_with("[sim:fail]"))
    assert len(fixes) == 2

    tick(3)
    for session in planning:
        approve_plan(actor=visitor, session_id=session.pk)
    tick(2)
    assert set(phases(planning).values()) == {Phase.NEEDS_REPLY}
    for session in planning:
        tell(session)
    tick(6)
    assert set(phases(finishing).values()) == {Phase.NEEDS_REVIEW}
    assert list(phases([failing]).values()) == [Phase.FAILED]
    clock(40)
    tick()
    assert set(phases(finishing).values()) == {Phase.NEEDS_REVIEW}
    clock(60)
    tick()
    assert set(phases(finishing).values()) == {Phase.MERGED}


def test_the_legend_explains_every_badge(client, viewer):
    client.force_login(viewer.user)

    legend = client.get("/legend/").text

    assert [label for label in [*Phase.labels, RECONNECT_REQUIRED] if label not in legend] == []
