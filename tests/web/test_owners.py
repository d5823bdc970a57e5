"""Whose work it is: assignment, each person's inbox, mentions and channels."""

import re

import pytest
from django.test import Client

from backlog.core.refusals import Conflict, Forbidden
from backlog.items.edit import add_note
from backlog.models import BacklogItem, Mention, Notice, Topic
from backlog.notifications.channels import add_channel, remove_channel
from backlog.queries.inbox import Inbox
from backlog.states import Phase, Priority, Status
from tests.pages import form_on
from tests.samples import give_session


def signed_in(actor):
    client = Client(headers={"HX-Request": "true"})
    client.force_login(actor.user)
    return client


def waiting_for(actor, **options):
    return [entry.item_id for entry in Inbox(actor.user).entries(**options)]


def test_dispatching_assigns_only_what_has_no_owner(make_item, dispatch, member, admin):
    dispatch(make_item()), dispatch(make_item(assignee=admin.user))
    owners = BacklogItem.objects.order_by("pk").values_list("assignee", flat=True)
    assert list(owners) == [member.user_id, admin.user_id]


def test_what_unblocks_most_comes_first_and_mine_is_mine(make_item, member, admin, clock):
    old, key = make_item(assignee=admin.user), make_item(assignee=member.user)
    for item in (old, key):
        give_session(item, Phase.NEEDS_REPLY)
        clock(60)
    left, right, last = make_item(), make_item(), make_item()
    key.blocks.add(left, right, make_item(status=Status.DONE))
    last.blocked_by.add(left, right)

    assert waiting_for(admin) == [key.pk, old.pk]
    assert (waiting_for(admin, mine=True), waiting_for(member, mine=True)) == ([old.pk], [key.pk])
    assert "unblocks 3 items" in signed_in(member).get("/inbox/?mine").text


def test_dismissing_is_personal(session, remote, tick, member, admin):
    remote.fail()
    tick()
    signed_in(member).post(f"/sessions/{session.pk}/dismiss/")
    assert (waiting_for(member), waiting_for(admin)) == ([], [session.item_id])
    titles = [signed_in(each).get("/").text for each in (member, admin)]
    assert ["<title>(1) " in page for page in titles] == [False, True]


@pytest.mark.parametrize(
    ("text", "reaches"),
    [
        ("Ask @admin.", True),
        ("(@ADMIN, @admin)", True),
        ("someone@admin", False),
        ("`@admin`", False),
        ("@administrator and @member", False),
    ],
)
def test_a_mention_reaches_that_person_alone(item, member, admin, text, reaches):
    add_note(actor=member, item_id=item.pk, text=text)
    assert (waiting_for(admin, mine=True), waiting_for(member)) == ([item.pk] * reaches, [])


def test_only_the_one_mentioned_can_dismiss_it(item, member, admin, viewer):
    add_note(actor=member, item_id=item.pk, text="@viewer <b>look</b>")
    assert "<b>look" not in signed_in(viewer).get("/inbox/").text
    path = f"/inbox/mentions/{Mention.objects.get().pk}/"
    signed_in(admin).post(path)
    assert waiting_for(viewer) == [item.pk]
    signed_in(viewer).post(path)
    assert waiting_for(viewer) == []


def test_a_persons_channel_hears_only_of_their_own(make_item, dispatch, jules, tick, member, admin):
    options = {"url": jules.url.replace("http:", "json:"), "topics": [Topic.FAILED, Topic.MENTION]}
    channel = add_channel(actor=member, own=True, **options)
    with pytest.raises(Conflict):
        add_channel(actor=member, own=True, **options)
    dispatch(make_item("Mine")), dispatch(make_item("Theirs", assignee=admin.user))
    for remote in jules.sessions:
        remote.fail()
    tick()
    add_note(actor=admin, item_id=make_item("Named").pk, text="@member, look")
    told = [notice.payload["body"].split()[0] for notice in Notice.objects.order_by("pk")]
    assert told == ["Mine", "Named"]

    with pytest.raises(Forbidden):
        remove_channel(actor=member, channel_id=add_channel(actor=admin, own=True, **options).pk)
    remove_channel(actor=member, channel_id=channel.pk)


@pytest.mark.parametrize(
    ("sort", "order"), [("title", "abc"), ("-title", "cba"), ("priority", "cab"), ("-id", "cab")]
)
def test_the_list_sorts(make_item, viewer, sort, order):
    make_item("b"), make_item("A", priority=Priority.LOW), make_item("c", priority=Priority.HIGH)
    page = signed_in(viewer).get("/list/", {"sort": sort}).text
    assert "".join(re.findall(r'dir="auto">(\w)</a>', page)).lower() == order


def test_priority_and_assignee_are_set_in_bulk(make_item, member):
    ids = f"{make_item().pk},{make_item().pk}"
    form_on(member, f"/bulk/priority/?items={ids}").send(priority=Priority.HIGH)
    form_on(member, f"/bulk/assignee/?items={ids}").send(assignee="member")
    stored = BacklogItem.objects.values_list("priority", "assignee")
    assert list(stored) == [(Priority.HIGH, member.user_id)] * 2
