"""Only the commit that was seen is merged, once, by someone who may."""

import pytest

from backlog.admin.repositories import set_for_pull_requests
from backlog.admin.roles import let_members_merge
from backlog.core.refusals import AgentRefused, Conflict, Forbidden
from backlog.items.move import send_back
from backlog.models import Merge
from backlog.pulls.attaching import attach_pull_request
from backlog.pulls.fixing import send_fix
from backlog.pulls.merging import allowed_methods, cancel_merge, request_merge
from backlog.queries.audit import audit_log
from backlog.sessions.steer import send_message
from backlog.simulator import faults
from backlog.states import Phase, Status
from tests.conftest import REPO
from tests.pages import form_on
from tests.pulls.conftest import standing, stored


@pytest.fixture
def green(pull, later):
    pull.set_check("tests", "success")
    later()
    return pull


@pytest.fixture
def merge(admin, pull):
    def ask(actor=admin, **options):
        row = stored(pull)
        seen = {"commit": row.head_sha, "base_branch": row.base_branch, "method": "squash"}
        return request_merge(actor=actor, pull_id=row.pk, **seen | options)

    return ask


@pytest.fixture
def policy(admin):
    set_for_pull_requests(actor=admin, repo=REPO, merge_policy="approved")


def audited():
    return [(event.by, event.text) for event in audit_log(topic="merges")][::-1]


def test_a_draft_is_marked_ready_merged_and_audited(admin, session, green, merge):
    green.draft, green.repo.merge_methods = True, ("rebase", "merge")
    assert allowed_methods(actor=admin, pull=stored(green)) == ["merge", "rebase"]
    assert merge(method="rebase").state == Merge.State.MERGED
    assert (standing(session), green.merged_by_method) == ((Phase.MERGED, Status.DONE), "rebase")
    assert audited() == [("admin", f"Merged {REPO}#1 at {green.head_sha[:7]} into trunk (rebase)")]
    with pytest.raises(Conflict, match="already been merged"):
        merge()


def test_members_merge_only_once_an_admin_lets_them(admin, member, viewer, green, merge):
    with pytest.raises(Forbidden):
        merge(member)
    let_members_merge(actor=admin, allowed=True)
    with pytest.raises(Forbidden):
        merge(viewer)
    merge(member)
    assert [by for by, _ in audited()] == ["admin", "member"]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda pull: pull.push(), "newer commit"),
        (lambda pull: setattr(pull, "base", "dev"), "now goes into dev"),
        (lambda pull: pull.set_check("tests", "failure"), "turned red"),
        (lambda pull: pull.close(), "closed"),
    ],
)
def test_what_changed_unseen_is_not_merged(github, green, merge, change, why):
    change(green)
    with pytest.raises(AgentRefused, match=why):
        merge()
    assert github.count("merge_pull") == 0


def test_the_forges_refusal_is_shown_as_it_is(github, session, green, merge, later):
    green.repo.merge_rule = "At least 2 approving reviews are required."
    with pytest.raises(AgentRefused, match="At least 2 approving reviews are required"):
        merge()
    github.read_only = True
    with pytest.raises(AgentRefused, match="needs write access"):
        merge()
    later()
    assert standing(session) == (Phase.NEEDS_REVIEW, Status.REVIEW)
    assert (github.count("merge_pull"), stored(green).problem) == (2, "")


def test_nothing_is_merged_under_an_agent_at_work(member, session, green, merge):
    send_message(actor=member, session_id=session.pk, message="One more thing")
    with pytest.raises(Conflict, match="at work"):
        merge()


@pytest.mark.parametrize(("arrived", "calls"), [(True, 1), (False, 2)])
def test_a_lost_answer_is_looked_for_before_any_repeat(
    github, admin, session, green, merge, later, arrived, calls
):
    github.inject(faults.Drop(), on="merge_pull", after=arrived)
    assert merge().is_owed
    with pytest.raises(Conflict, match="already asked"):
        merge()
    with pytest.raises(Conflict, match="no longer be called off"):
        cancel_merge(actor=admin, pull_id=stored(green).pk)
    later(), later()
    assert standing(session) == (Phase.MERGED, Status.DONE)
    assert (github.count("merge_pull"), len(audited())) == (calls, 1)


def test_a_forge_that_stays_down_is_given_up_on_aloud(told, github, green, merge, later):
    github.inject(faults.Status(502), on="merge_pull", times=None)
    merge()
    later(), later(600), later()
    assert (Merge.objects.get().state, told()[-1][0]) == (Merge.State.DROPPED, "Jules: Not merged")


@pytest.mark.parametrize("meanwhile", ["", "push", "cancel", "send back", "demotion"])
def test_merge_when_green_waits_for_that_same_commit(
    admin, member, session, pull, merge, later, meanwhile
):
    let_members_merge(actor=admin, allowed=True)
    pull.set_check("tests", None)
    later()
    merge(member, when="green")
    later()
    assert not pull.merged_at
    if meanwhile == "push":
        pull.push()
    elif meanwhile == "cancel":
        cancel_merge(actor=admin, pull_id=stored(pull).pk)
    elif meanwhile == "send back":
        send_back(actor=member, item_id=session.item_id)
    elif meanwhile == "demotion":
        let_members_merge(actor=admin, allowed=False)
    pull.set_check("tests", "success")
    later(), later()
    assert (bool(pull.merged_at), Merge.objects.get().is_owed) == (not meanwhile, False)


def test_the_policy_merges_on_a_writers_approval(policy, session, green, later):
    green.draft = True
    green.review("APPROVED", author="stranger")
    later(), later()
    assert (green.merged_at, green.draft) == (None, True)
    green.review("APPROVED", author="lead")
    later(), later(), later()
    assert standing(session) == (Phase.MERGED, Status.DONE)
    assert [by for by, _ in audited()] == ["The merge policy, on the approval of lead"]


@pytest.mark.parametrize(
    "obstacle", ["manual", "push", "hidden", "running", "request", "conflict", "base", "empty"]
)
def test_the_policy_merges_nothing_else(policy, github, admin, green, later, obstacle):
    green.review("APPROVED", author="lead")
    {
        "manual": lambda: set_for_pull_requests(actor=admin, repo=REPO, merge_policy="manual"),
        "push": lambda: (green.push(), green.set_check("tests", "success")),
        "hidden": lambda: github.forbid("list_check_runs"),
        "running": lambda: green.set_check("slow", None),
        "request": lambda: green.review("CHANGES_REQUESTED"),
        "conflict": green.conflict,
        "base": lambda: setattr(green, "base", "dev"),
        "empty": lambda: setattr(green, "changed_files", 0),
    }[obstacle]()
    later(), later(), later(3600)
    assert stored(green).review != "none"
    assert github.count("merge_pull") == 0


def test_the_policy_leaves_an_attached_one_to_a_person(policy, github, member, item, later):
    pull = github.open_pull(REPO, head="by-hand")
    pull.set_check("tests", "success")
    pull.review("APPROVED")
    attach_pull_request(actor=member, item_id=item.pk, url=pull.url)
    later(), later()
    assert (stored(pull).is_green, pull.merged_at) == (True, None)


def test_the_policy_tries_again_only_after_a_change(policy, told, github, green, later):
    green.repo.merge_rule = "At least 2 approving reviews are required."
    green.review("APPROVED", author="lead")
    later(), later(), later(3600)
    assert (github.count("merge_pull"), "At least 2" in told()[-1][1]) == (1, True)
    green.repo.merge_rule = ""
    green.review("APPROVED")
    later()
    assert green.merged_at


def test_sending_it_back_to_the_agent_calls_off_a_waiting_merge(
    member, session, remote, pull, merge, later
):
    pull.set_check("tests", None)
    later()
    merge(when="green")
    send_message(actor=member, session_id=session.pk, message="Do not ship this.")
    remote.work(), later()
    pull.set_check("tests", "success")
    remote.complete(pull.url)
    later(), later()
    assert (pull.merged_at, standing(session)) == (None, (Phase.NEEDS_REVIEW, Status.REVIEW))
    assert Merge.objects.get().problem == "The work has since gone back to the agent."


def test_the_policy_leaves_a_commit_that_someone_asked_to_have_fixed(
    member, session, remote, green, later, policy
):
    send_fix(actor=member, session_id=session.pk, message="Do not ship this.")
    green.review("APPROVED", author="lead")
    remote.work(), later()
    remote.complete(green.url)
    later(), later()
    assert (green.merged_at, standing(session)) == (None, (Phase.NEEDS_REVIEW, Status.REVIEW))


def test_a_dialog_from_before_a_send_back_merges_nothing(admin, member, session, green):
    form = form_on(admin, f"/pulls/{stored(green).pk}/merge/")
    send_back(actor=member, item_id=session.item_id, reason="Wrong approach.")
    assert "moved or sent back" in form.send(method="squash").text
    assert not green.merged_at
