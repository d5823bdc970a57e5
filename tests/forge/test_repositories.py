import pytest

from backlog.agents.errors import AuthError, NotFound
from backlog.agents.types import RemoteSource
from backlog.forge.types import Issue
from tests.conftest import REPO


def test_the_connection_test_proves_the_token_even_without_quota(github, api):
    github.quota.exhaust()
    api.check_connection()
    github.key = "another"
    with pytest.raises(AuthError):
        api.check_connection()


def test_a_repository_comes_with_its_own_spelling_and_all_its_branches(github, api):
    branches = tuple(f"topic/{number:03}" for number in range(150))
    github.add_source("Acme/Site", default_branch="topic/007", branches=branches, private=False)
    assert api.get_repository("acme/site") == RemoteSource(
        repo="Acme/Site", default_branch="topic/007", branches=branches, is_private=False
    )
    with pytest.raises(NotFound):
        api.get_repository("acme/missing")


def test_issues_are_open_ones_without_pull_requests(github, api, pull):
    pull.labels = ["agent"]
    github.add_issue(REPO, "Slow search", "It takes ten seconds.", labels=["agent", "bug"])
    github.add_issue(REPO, "Fixed", labels=["agent"]).closed_at = pull.created_at
    for number in range(120):
        github.add_issue(REPO, f"Idea {number}")
    assert list(api.list_issues(REPO, label="Agent")) == [
        Issue(
            url="https://github.com/acme/shop/issues/2",
            number=2,
            title="Slow search",
            body="It takes ten seconds.",
            labels=("agent", "bug"),
        )
    ]
    assert [issue.number for issue in api.list_issues(REPO)] == [2, *range(4, 124)]
