"""What merges, closings and attachments make of an item, and when people are told."""

import pytest

from backlog.core.refusals import Conflict, Forbidden, Invalid
from backlog.items.move import move_item, send_back
from backlog.models import BacklogItem, Channel, Topic
from backlog.pulls.attaching import attach_pull_request
from backlog.queries.inbox import inbox_count
from backlog.simulator import faults
from backlog.states import Phase, Status
from tests.conftest import REPO
from tests.pulls.conftest import standing


def test_a_merge_into_another_branch_is_named_and_holds_dependants(
    told, jules, member, session, pull, make_item, queue, later
):
    dependant = make_item("Next")
    dependant.blocked_by.add(session.item)
    queue(dependant)
    pull.base = "dev"
    pull.merge()
    later(), later()
    assert standing(session) == (Phase.MERGED, Status.REVIEW)
    assert "merged into dev, and not into trunk" in session.note
    assert (len(jules.sessions), inbox_count()) == (1, 1)
    assert told()[-1][0] == "Jules: Merged into another branch"

    move_item(actor=member, item_id=session.item_id, status=Status.DONE)
    later()
    assert (len(jules.sessions), inbox_count()) == (2, 0)


@pytest.mark.parametrize(
    ("first", "second", "ending"),
    [
        ("merge", "close", (Phase.MERGED, Status.DONE)),
        ("close", "merge", (Phase.MERGED, Status.DONE)),
        ("merge", "merge", (Phase.MERGED, Status.DONE)),
        ("close", "close", (Phase.CLOSED, Status.READY)),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_every_pull_request_of_a_session_counts(
    github, session, remote, later, first, second, ending, order
):
    pulls = [github.open_pull(REPO, head=head) for head in ("one", "two")]
    remote.open_another(pulls[0].url)
    remote.complete(pulls[1].url)
    later()
    one, other = pulls[::order]
    getattr(one, first)()
    later()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert session.pull_request_url == other.url
    getattr(other, second)()
    later()
    assert standing(session) == ending
    assert {each.url for each in session.pull_requests} == {one.url, other.url}


def test_a_merge_after_send_back_finishes_the_item(member, session, pull, later):
    send_back(actor=member, item_id=session.item_id)
    pull.merge()
    later()
    assert standing(session) == (Phase.MERGED, Status.DONE)


def test_an_empty_pull_request_is_called_that(client, member, session, pull, later):
    pull.changed_files = 0
    pull.push()
    later()
    client.force_login(member.user)
    assert "This pull request is empty" in client.get(f"/items/{session.item_id}/").text
    pull.close()
    later()
    assert (standing(session)[0], "was empty" in session.note) == (Phase.CLOSED, True)


def test_people_are_asked_once_and_only_after_the_checks(told, admin, session, pull, later):
    BacklogItem.objects.update(assignee=admin.user)
    pull.set_check("tests", None)
    later(), later(), later()
    assert (told(), inbox_count()) == ([], 0)

    pull.set_check("tests", "success")
    later(), later(), later(3600)
    [(title, body)] = told()
    assert (title, inbox_count()) == ("Jules: Needs Review", 1)
    for part in ("acme/shop#1 · Checks passed", "Owner: admin", pull.url):
        assert part in body

    pull.conflict()
    later(), later()
    pull.merge()
    later()
    assert [title for title, _ in told()[1:]] == ["Jules: Needs a fix", "Jules: Merged"]


@pytest.mark.parametrize("trouble", ["no checks", "endless check", "outage"])
def test_nothing_keeps_a_pull_request_out_of_the_inbox(told, github, pull, later, trouble):
    if trouble == "endless check":
        pull.set_check("tests", None)
    elif trouble == "outage":
        github.inject(faults.Status(502), times=None)
    later(), later(3600), later(), later()
    assert ([title for title, _ in told()], inbox_count()) == (["Jules: Needs Review"], 1)


def test_an_older_channel_hears_of_a_red_delivery_and_of_nothing_new(told, pull, later):
    Channel.objects.update(topics=[Topic.NEEDS_YOU, Topic.READY, Topic.FAILED])
    pull.set_check("tests", "failure")
    later(), later()
    pull.merge()
    later()
    assert [title for title, _ in told()] == ["Jules: Needs a fix"]


def test_an_attached_pull_request_moves_its_card(github, client, member, make_item, later):
    item, pull = make_item(status=Status.IDEA), github.open_pull(REPO, head="by-hand")
    for url in (f"{pull.url}/files#diff-1", pull.url):
        attached = attach_pull_request(actor=member, item_id=item.pk, url=url)
    session = item.sessions.get()
    assert (attached.status, session.badge) == (Status.REVIEW, "By hand: Needs Review")
    client.force_login(member.user)
    for path in ("/", f"/items/{item.pk}/", "/inbox/", "/sessions/", "/insights/"):
        page = client.get(path)
        assert (page.status_code, "no longer an agent" in page.text) == (200, False)
    pull.merge()
    later()
    assert standing(session) == (Phase.MERGED, Status.DONE)


def test_one_attached_beside_an_agents_is_waited_for(github, member, session, pull, later):
    mine = github.open_pull(REPO, head="by-hand")
    attach_pull_request(actor=member, item_id=session.item_id, url=mine.url)
    pull.merge()
    later()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    mine.merge()
    later()
    assert standing(session) == (Phase.MERGED, Status.DONE)


def test_what_cannot_be_attached_says_why(github, member, viewer, item, make_item, queue):
    closed, pull = (github.open_pull(REPO, head=head) for head in ("closed", "open"))
    closed.close()
    for url, why in [
        ("https://example.invalid/acme/shop/pull/2", "address of a pull request"),
        ("https://github.com/acme/shop/pull/99", "no such pull request"),
        (closed.url, "is closed"),
    ]:
        with pytest.raises(Invalid, match=why):
            attach_pull_request(actor=member, item_id=item.pk, url=url)
    with pytest.raises(Forbidden):
        attach_pull_request(actor=viewer, item_id=item.pk, url=pull.url)
    item.blocked_by.add(make_item())
    queue(item)
    with pytest.raises(Conflict, match="in the queue"):
        attach_pull_request(actor=member, item_id=item.pk, url=pull.url)
