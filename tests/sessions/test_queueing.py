from itertools import pairwise
from unittest import mock

import pytest

from backlog.admin.repositories import configure_repository
from backlog.core.refusals import Blocked, Conflict, Forbidden, Invalid
from backlog.items.edit import create_item, update_item
from backlog.items.move import move_item
from backlog.models import BacklogItem, Installation, Repository
from backlog.queries.queue import load_queue
from backlog.sessions import queue as cancelling
from backlog.sessions.draft import draft_dispatch
from backlog.sessions.queue import cancel_all, missing_consent, queue_items, set_paused
from backlog.states import Status
from tests.conftest import REPO


def test_a_selection_queues_what_it_can_and_says_why_not_the_rest(
    member, make_item, jules, consent
):
    set_paused(actor=member, paused=True)
    ideas = [make_item(status=Status.IDEA, position=n) for n in range(2)]
    others = {
        make_item(repo="acme/other").pk: "consent",
        make_item(repo=None).pk: "a repository first",
        make_item(status=Status.DONE).pk: "It is in Done",
        make_item(branch="unpushed").pk: "not on GitHub",
        404_404: "no item",
    }
    ids = [ideas[1].pk, ideas[0].pk, *others, ideas[0].pk]

    [need] = missing_consent(actor=member, item_ids=ids)
    skipped = queue_items(actor=member, item_ids=ids).skipped

    assert (need.repository.name, need.profile.name, need.count) == ("acme/other", "jules", 1)
    assert skipped.keys() == others.keys()
    assert all(why in skipped[pk] for pk, why in others.items())
    assert [(w.session.item, w.session.item.status) for w in load_queue().waits] == [
        (idea, "ready") for idea in ideas
    ]
    assert jules.count("get_source") == 1
    assert "already" in queue_items(actor=member, item_ids=ids).skipped[ideas[0].pk]
    with pytest.raises(Conflict, match="in the queue"):
        move_item(actor=member, item_id=ideas[0].pk, status=Status.DONE)


def test_a_queued_idea_overtakes_nothing(member, make_item, jules, consent):
    set_paused(actor=member, paused=True)
    ready, idea = make_item(position=5), make_item(status=Status.IDEA, position=0)
    queue_items(actor=member, item_ids=[idea.pk, ready.pk])
    assert [wait.session.item for wait in load_queue().waits] == [ready, idea]


def test_a_wait_names_the_blockers_that_nobody_has_queued(member, make_item, jules, consent):
    set_paused(actor=member, paused=True)
    item, queued, idle = make_item(), make_item(), make_item(status=Status.IDEA)
    item.blocked_by.add(queued, idle)
    both = f"Blocked by #{queued.pk} and #{idle.pk}."
    queue_items(actor=member, item_ids=[item.pk, queued.pk])
    assert load_queue().by_item[item.pk].text == f"{both} Not queued: #{idle.pk}."
    queue_items(actor=member, item_ids=[idle.pk])
    assert load_queue().by_item[item.pk].text == both


def test_skips_are_worded_for_the_dialog(member, item, session, make_item, cursor):
    other = make_item(repo="acme/other")

    def why(item, **options):
        return queue_items(actor=member, item_ids=[item.pk], **options).skipped[item.pk]

    assert why(item) == "It is already under way."
    assert why(other) == "Its repository has no default agent. Queue it again and choose one."
    assert why(other, agent="jules").endswith("Queue it again and tick the box.")
    Installation.objects.update(members_may_consent=False)
    assert why(other, agent="jules").endswith("go to Jules. An admin can give it.")


def test_a_long_queue_is_cancelled_in_several_changes(member, make_item, queue, monkeypatch):
    monkeypatch.setattr(cancelling, "BATCH", 2)
    set_paused(actor=member, paused=True)
    queue(*(make_item() for _ in range(5)))
    with mock.patch.object(cancelling, "change", wraps=cancelling.change) as change:
        cancel_all(actor=member)
    assert (list(load_queue().waits), change.call_count) == ([], 3)


def test_a_viewer_can_neither_queue_nor_pause(viewer, item):
    with pytest.raises(Forbidden):
        queue_items(actor=viewer, item_ids=[item.pk])
    with pytest.raises(Forbidden):
        set_paused(actor=viewer, paused=True)


def test_a_blocked_item_can_only_be_queued(dispatch, member, make_item, item):
    blockers = [make_item(), make_item(), make_item(status=Status.DONE)]
    item.blocked_by.set(blockers)

    draft = draft_dispatch(actor=member, item_id=item.pk)

    assert draft.can_queue
    assert f"#{blockers[0].pk} and #{blockers[1].pk}." in draft.problem
    with pytest.raises(Blocked, match=f"#{blockers[0].pk} and #{blockers[1].pk}\\."):
        dispatch(item)


def test_a_cycle_is_refused_however_long(member):
    chain = BacklogItem.objects.bulk_create(BacklogItem(title="Step") for _ in range(2000))
    link = BacklogItem.blocked_by.through
    link.objects.bulk_create(
        link(from_backlogitem=later, to_backlogitem=earlier) for earlier, later in pairwise(chain)
    )
    first, last = chain[0].pk, chain[-1].pk

    with pytest.raises(Invalid, match=f"#{first} → #{last} → .* → … → #{first}"):
        update_item(actor=member, item_id=first, title="Changed", blocked_by=[last])

    assert BacklogItem.objects.get(pk=first).title == "Step"
    # A short cut in the same direction is no cycle.
    update_item(actor=member, item_id=chain[-2].pk, blocked_by=[first, chain[-3].pk])


@pytest.mark.parametrize(
    ("ids", "why"), [([999_999], "no item"), ([10**30], "number"), (range(1, 200), "limit is 100")]
)
def test_bad_blockers_make_no_item(member, ids, why):
    with pytest.raises(Invalid, match=why) as refusal:
        create_item(actor=member, title="Late", blocked_by=ids)

    assert (refusal.value.field, BacklogItem.objects.count()) == ("blocked_by", 0)


def test_an_item_cannot_block_itself(member, item):
    with pytest.raises(Invalid, match="itself"):
        update_item(actor=member, item_id=item.pk, blocked_by=[item.pk])


def test_a_prompt_closes_its_issue_and_has_the_instructions_once(dispatch, make_item, admin, jules):
    configure_repository(actor=admin, repo=REPO, instructions="Use tabs.", review_limit=None)
    issue = "https://github.com/acme/shop/issues/7"

    first = dispatch(make_item(issue_url=issue))
    dispatch(make_item(), prompt=first.prompt)

    assert f"Closes {issue}" in jules.sessions[0].prompt
    assert [remote.prompt.count("Use tabs.") for remote in jules.sessions] == [1, 1]


def test_repository_settings_are_checked_and_for_admins(admin, member):
    settings = {"repo": REPO, "instructions": " Use tabs. ", "review_limit": 2}
    with pytest.raises(Forbidden):
        configure_repository(actor=member, **settings)
    for mistake in ({"review_limit": 0}, {"instructions": "x" * 20_001}, {"default_agent": "hal"}):
        with pytest.raises(Invalid):
            configure_repository(actor=admin, **settings | mistake)
    assert not Repository.objects.exists()

    saved = configure_repository(actor=admin, default_agent="cursor", **settings)

    assert (saved.instructions, saved.review_limit, saved.default_agent) == (
        "Use tabs.",
        2,
        "cursor",
    )
    assert configure_repository(actor=admin, default_agent="", **settings).default_agent == ""
