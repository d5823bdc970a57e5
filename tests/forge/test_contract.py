"""What every forge must do: the GitHub simulator, and a real Gitea."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.utils import timezone

from backlog.agents.errors import ClientError, NotFound
from backlog.forge import NotYet, PullExists
from backlog.forge.types import Checks, MergeMethod, PullState, Review
from tests.forge.scenes import HEAD, PATH, OnGitea, OnGitHub
from tests.gitea import CHECK, GiteaServer
from tests.processes import wait_until


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with GiteaServer(tmp_path_factory.mktemp("forge")) as server:
        server.start_actions()
        yield server


@pytest.fixture(params=["github", pytest.param("gitea", marks=pytest.mark.slow)])
def scene(request):
    kind = OnGitHub if request.param == "github" else OnGitea
    return kind(request.getfixturevalue(request.param))


def open_pull(scene, *, draft=False):
    words = {"title": "Fix the cart", "body": "Rounds once."}
    opened = scene.forge.open_pull(scene.repo, head=HEAD, base="trunk", draft=draft, **words)
    scene.opened()
    return opened


def read(scene):
    return scene.forge.read_pull(scene.repo, 1)


def merge(scene, commit, method=MergeMethod.SQUASH):
    def taken():
        with suppress(NotYet):
            scene.forge.merge(scene.repo, 1, commit=commit, method=method)
            return True

    wait_until(taken)


def test_a_repository_is_read_and_another_is_not_found(scene):
    scene.forge.check_connection()
    source = scene.forge.get_repository(scene.repo)
    assert (source.default_branch, HEAD in source.branches) == ("trunk", True)
    assert len(scene.forge.branch_tip(scene.repo, HEAD)) == 40
    with pytest.raises(NotFound):
        scene.forge.read_pull("acme/nowhere", 1)


def test_a_pull_request_is_opened_once_found_by_its_branch_and_edited(scene):
    assert scene.forge.find_pull(scene.repo, HEAD) is None
    opened = open_pull(scene)
    with pytest.raises(PullExists):
        open_pull(scene)
    assert scene.forge.find_pull(scene.repo, HEAD) == opened
    assert scene.forge.find_pull(scene.repo, "trunk") is None

    scene.forge.edit_pull(scene.repo, 1, body="Rounds twice.")
    pull = read(scene)
    assert (pull.url, pull.title, pull.description) == (opened.url, "Fix the cart", "Rounds twice.")
    assert (pull.state, pull.head_branch, pull.base_branch) == (PullState.OPEN, HEAD, "trunk")
    assert (pull.checks, pull.review, pull.changed_files) == (Checks.NONE, Review.NONE, 1)
    assert not pull.conflicts


def test_the_diff_is_that_of_the_commit_that_was_asked_for(scene):
    open_pull(scene)
    commit = read(scene).head_sha
    [file] = scene.forge.read_diff(scene.repo, 1, commit=commit)
    assert (file.path, file.added, file.is_new, "+tax" in file.text) == (PATH, 2, True, True)
    scene.push()
    assert scene.forge.read_diff(scene.repo, 1, commit=commit) is None


def test_every_check_on_the_latest_commit_counts(scene):
    open_pull(scene)
    scene.status("first", "failure")
    for number in range(55):
        scene.status(f"shard {number}", "success")
    scene.status("last", "pending")
    pull = read(scene)
    assert (pull.failing_checks, len(pull.check_runs)) == (("first",), 57)
    scene.status("first", "success")
    assert read(scene).checks is Checks.PENDING
    scene.push()
    assert read(scene).checks is Checks.NONE


def test_a_failed_job_has_its_log(scene):
    open_pull(scene)
    scene.fail_a_job("Expected 10.00, got 9.99")
    wait_until(lambda: read(scene).failing_checks == (CHECK,))
    pull = read(scene)
    log = scene.forge.end_of_log(scene.repo, pull.head_sha, pull.check_runs[0])
    assert "Expected 10.00, got 9.99" in log.splitlines()


def test_all_that_is_unresolved_is_read_and_who_may_write_is_known(scene):
    open_pull(scene)
    scene.resolve(scene.review("COMMENTED", "", [(PATH, 1, "Dealt with.")]))
    scene.review("COMMENTED", "", [(PATH, 2, "Round here.")])
    scene.review("CHANGES_REQUESTED", "Nearly.")
    scene.comment("Me too.", by="stranger")
    pull = read(scene)
    assert pull.review is Review.CHANGES_REQUESTED
    assert [(each.author, str(each), each.asks_for_changes) for each in pull.comments] == [
        ("lead", "cart.py:2: Round here.", False),
        ("lead", "Nearly.", True),
        ("stranger", "Me too.", False),
    ]
    assert scene.forge.writers(scene.repo, 1, {"lead", "stranger", "nobody"}) == {"lead"}


def test_an_approval_is_of_one_commit(scene):
    open_pull(scene)
    scene.review("CHANGES_REQUESTED", "No.")
    scene.review("APPROVED", "Yes.")
    pull = read(scene)
    assert (pull.review, pull.approved_by, pull.comments) == (Review.APPROVED, ("lead",), ())
    scene.push()
    assert read(scene).approved_by == ()


def test_a_conflict_is_seen_and_cannot_be_merged(scene):
    open_pull(scene)
    scene.conflict()
    wait_until(lambda: read(scene).conflicts)
    with pytest.raises((ClientError, NotYet)):
        scene.forge.merge(scene.repo, 1, commit=read(scene).head_sha, method=MergeMethod.MERGE)


def test_only_the_named_commit_is_merged_and_only_in_an_allowed_way(scene):
    open_pull(scene, draft=True)
    scene.allow_only("merge")
    assert scene.forge.merge_methods(scene.repo) == [MergeMethod.MERGE]
    earlier = read(scene)
    scene.forge.mark_ready(scene.repo, 1)
    scene.push()
    pull = read(scene)
    assert (earlier.draft, pull.draft, pull.title) == (True, False, "Fix the cart")

    with pytest.raises(ClientError, match="409"):
        merge(scene, earlier.head_sha, MergeMethod.MERGE)
    with pytest.raises(ClientError, match="allowed"):
        merge(scene, pull.head_sha, MergeMethod.SQUASH)
    merge(scene, pull.head_sha, MergeMethod.MERGE)
    assert read(scene).state is PullState.MERGED
    with pytest.raises(ClientError):
        merge(scene, pull.head_sha, MergeMethod.MERGE)


def test_a_glance_shows_a_closing_whose_reason_is_the_request_for_changes(scene):
    open_pull(scene)
    scene.review("CHANGES_REQUESTED", "Use the helper.")
    before = scene.forge.glance(scene.repo, since=None)
    scene.close()
    assert scene.forge.glance(scene.repo, since=before.newest).stamps[1] != before.stamps[1]
    pull = read(scene)
    assert (pull.state, pull.closing_comment) == (PullState.CLOSED, "Use the helper.")


def test_issues_are_listed_without_pull_requests(scene):
    open_pull(scene)
    scene.add_issue("Slow search", "bug")
    scene.add_issue("Dark mode")

    def titles(label):
        return [issue.title for issue in scene.forge.list_issues(scene.repo, label=label)]

    assert titles("") == ["Slow search", "Dark mode"]
    assert (titles("bug"), titles("unknown")) == (["Slow search"], [])


def test_an_issue_is_followed_and_commented_on(scene):
    forge, repo, since = scene.forge, scene.repo, timezone.now() - timedelta(seconds=5)
    open_pull(scene)
    scene.add_issue("Slow search", "bug")
    issue = forge.read_issue(repo, 2)
    assert (issue.title, list(issue.labels), issue.is_closed) == ("Slow search", ["bug"], False)
    assert issue.author
    assert forge.writers(repo, 0, ["lead", "stranger"]) == {"lead"}

    forge.edit_comment(repo, forge.add_comment(repo, 2, "Begun.").number, "Done.")
    assert [comment.text for comment in forge.list_comments(repo, 2)] == ["Done."]

    scene.close_issue(2)
    changes = forge.changed_issues(repo, since=since)
    assert [(each.number, each.is_closed) for each in changes.issues] == [(2, True)]
    assert not forge.changed_issues(repo, since=changes.newest + timedelta(minutes=5)).issues
    with pytest.raises(NotFound):
        forge.read_issue(repo, 99)
