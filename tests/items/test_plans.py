import pytest
from django.test import Client

from backlog.core.refusals import Conflict, ConsentRequired, Forbidden, Invalid
from backlog.items.edit import update_item
from backlog.items.move import move_item
from backlog.items.plans import Step, create_plan
from backlog.models import AgentSession, BacklogItem
from backlog.queries.plans import plan_of
from backlog.sessions.dispatch import dispatch_item
from backlog.states import Phase, Status
from backlog.web.plan_graph import graph_of
from tests.conftest import REPO
from tests.pages import Form
from tests.samples import give_session


def step(key, *after, **fields):
    return Step(key=key, after=after, fields={"title": key.title(), "repo": REPO, **fields})


@pytest.fixture
def make(member):
    return lambda *steps, **options: create_plan(
        actor=member, title="Saved carts", steps=steps, **options
    )


@pytest.fixture
def plan(make):
    return make(step("page", "api", "icons"), step("api", "schema"), step("schema"), step("icons"))


def queue_form(actor, plan):
    client, action = Client(), f"/items/{plan.pk}/queue/"
    client.force_login(actor.user)
    page = client.post(action, {"switching": ""}).text
    form = Form(client, action, page)
    form.page = page
    return form


def named(title):
    return BacklogItem.objects.get(title=title)


def test_steps_are_listed_in_the_order_that_they_can_run(plan):
    assert [(each.item.title, each.depth) for each in plan_of(plan).steps] == [
        ("Schema", 0),
        ("Icons", 0),
        ("Api", 1),
        ("Page", 2),
    ]


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([], "from 1 to"),
        ([step("a"), step("a")], "same key"),
        ([step("a", "b")], "No step has the key 'b'"),
        ([step("a", "b"), step("b", "a")], "wait for each other"),
        ([step("a", "a")], "wait for each other"),
        ([step("a"), step("b", title=" ")], "Step 'b'"),
        ([step("a"), step("b", assignee="nobody")], "Step 'b'"),
        ([step("a"), step("b", blocked_by=[99999])], "Step 'b'"),
    ],
)
def test_one_bad_step_leaves_nothing(make, steps, why):
    with pytest.raises(Invalid, match=why):
        make(*steps)
    assert not BacklogItem.objects.exists()


def test_a_viewer_makes_none(viewer):
    with pytest.raises(Forbidden):
        create_plan(actor=viewer, title="Mine", steps=[step("a")])


def test_a_repeat_makes_no_second_plan(make):
    assert make(step("a"), request_id="once") == make(step("a"), request_id="once")
    assert BacklogItem.objects.count() == 2


def test_queueing_needs_consent_for_every_step(make, jules, consent, tick):
    jules.add_source("acme/web")
    with pytest.raises(ConsentRequired, match="acme/web has no consent"):
        make(step("a"), step("b", repo="acme/web"), queue=True)
    assert not BacklogItem.objects.exists()

    make(step("a"), step("b", "a"), queue=True)
    tick()
    assert (AgentSession.objects.count(), len(jules.sessions)) == (2, 1)


def test_a_plan_follows_its_steps(plan, member):
    def after_moving(titles, status):
        for title in titles:
            move_item(actor=member, item_id=named(title).pk, status=status)
        return named("Saved carts").status

    assert after_moving(["Schema"], Status.DONE) == Status.IN_PROGRESS
    assert after_moving(["Icons"], Status.ARCHIVED) == Status.IN_PROGRESS
    assert after_moving(["Api", "Page"], Status.DONE) == Status.DONE
    assert plan_of(plan).progress == (3, 3)
    assert after_moving(["Page"], Status.READY) == Status.IN_PROGRESS

    update_item(actor=member, item_id=named("Page").pk, parent_id=None)
    assert named("Saved carts").status == Status.DONE


def test_a_plan_is_not_sent_in_place_of_its_steps(make, item, member, jules, consent):
    make(step("a"), item_id=item.pk)
    with pytest.raises(Conflict, match="step"):
        dispatch_item(actor=member, item_id=item.pk)
    assert not jules.sessions


def test_an_item_under_way_gets_no_steps(make, session):
    with pytest.raises(Invalid, match="under way"):
        make(step("a"), item_id=session.item_id)


def test_nothing_can_wait_for_itself_through_a_plan(plan, member, make):
    schema = named("Schema")
    for item, fields in [
        (schema, {"blocked_by": [plan.pk]}),
        (plan, {"parent_id": schema.pk}),
        (plan, {"parent_id": plan.pk}),
    ]:
        with pytest.raises(Invalid):
            update_item(actor=member, item_id=item.pk, **fields)
    with pytest.raises(Invalid):
        make(step("late", blocked_by=[plan.pk]), item_id=plan.pk)
    assert plan.steps.count() == 4


def test_its_page_shows_the_cost_and_what_is_in_the_way(plan, client, member, make_item):
    outside = make_item("Legal review")
    named("Page").blocked_by.add(outside)
    give_session(named("Schema"), Phase.NEEDS_REPLY, remote_id="a", cost_usd=1.25)
    give_session(named("Icons"), Phase.FAILED, remote_id="b")
    client.force_login(member.user)
    page = client.get(plan.get_absolute_url()).text
    assert "Cost $1.25, and unknown for 1 session" in page
    assert [each.item.title for each in plan_of(plan).in_the_way] == ["Schema", "Icons", "Page"]
    assert f"Blocked by #{outside.pk}, outside this plan" in page


def test_a_line_that_skips_a_row_goes_round_it(make):
    graph = graph_of(plan_of(make(step("a"), step("b", "a"), step("c", "a", "b"))))
    assert [node.x for node in graph.nodes] == [16, 32, 16]
    assert graph.edges[1] == "M114 48c0 16 -106 16 -106 32v48c0 16 106 16 106 32"


def test_one_press_gives_consent_and_queues_it_once(plan, member, jules, tick):
    BacklogItem.objects.filter(pk=plan.pk).update(unread=True)
    form = queue_form(member, plan)
    assert f"jules:{REPO}" in form.page
    form.send(consent=f"jules:{REPO}"), form.send(consent=f"jules:{REPO}")
    tick()
    assert (AgentSession.objects.count(), len(jules.sessions)) == (4, 2)
    assert plan_of(plan).idle == []


@pytest.mark.parametrize("edit", [{"description": "Drop the table."}, {"parent_id": None}])
def test_a_form_from_before_a_step_changed_queues_nothing(plan, member, jules, consent, edit):
    form = queue_form(member, plan)
    update_item(actor=member, item_id=named("Schema").pk, **edit)
    assert "its steps have just changed" in form.send().text
    assert not AgentSession.objects.exists()


def test_the_form_asks_for_the_consent_that_its_aim_needs(make, make_item, member, jules, consent):
    plan = make(step("a"), item_id=make_item("The aim", repo="acme/api").pk)
    form = queue_form(member, plan)
    assert "which are otherwise left out" in form.page
    form.send(consent="jules:acme/api")
    assert "The aim" in jules.sessions[0].prompt


def test_an_archived_plan_holds_its_steps(make, member, jules, consent, tick):
    plan = make(step("a"), step("b", "a"), queue=True)
    tick()
    move_item(actor=member, item_id=plan.pk, status=Status.ARCHIVED)
    assert named("B").latest_session.note == "Taken out of the queue: its plan was archived."
    assert named("A").has_open_session
    with pytest.raises(Conflict, match="is archived"):
        dispatch_item(actor=member, item_id=named("B").pk, queue=True)
