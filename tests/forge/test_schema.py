"""Our requests and the simulator's answers, held against githubkit.

That package is generated from GitHub's own OpenAPI description.
"""

import datetime
import re
from inspect import signature
from operator import attrgetter
from typing import Literal

import githubkit
import pytest
from githubkit.exception import RequestFailed
from githubkit.typing import Missing
from pydantic import TypeAdapter

from backlog.forge.types import Check, Checks, MergeMethod
from backlog.simulator.github import GitHubSimulator
from tests.conftest import REPO

OPERATIONS = {
    "get_rate_limit": "rate_limit.get",
    "get_repository": "repos.get",
    "list_branches": "repos.list_branches",
    "get_branch": "repos.get_branch",
    "list_issues": "issues.list_for_repo",
    "list_comments": "issues.list_comments",
    "get_issue": "issues.get",
    "add_comment": "issues.create_comment",
    "edit_comment": "issues.update_comment",
    "list_pulls": "pulls.list",
    "open_pull": "pulls.create",
    "edit_pull": "pulls.update",
    "get_pull": "pulls.get",
    "list_reviews": "pulls.list_reviews",
    "list_review_comments": "pulls.list_review_comments",
    "list_check_runs": "checks.list_for_ref",
    "get_status": "repos.get_combined_status_for_ref",
    "list_workflow_runs": "actions.list_workflow_runs_for_repo",
    "list_files": "pulls.list_files",
    "merge_pull": "pulls.merge",
    "get_permission": "repos.get_collaborator_permission_level",
    "list_jobs": "actions.list_jobs_for_workflow_run",
}
PATTERNS = {route.name: route.pattern for route in GitHubSimulator.routes}


def typed(operation, name, value):
    """A query value as the operation declares it. An unknown name or a bad value raises."""
    # githubkit imports these names only for type checkers.
    names = {"Missing": Missing, "Literal": Literal, "_dt": datetime}
    declared = eval(signature(operation).parameters[name].annotation, names)
    return TypeAdapter(declared).validate_python(value)


def test_every_request_and_answer_is_as_github_describes_it(github, api, pull):
    issue = github.add_issue(REPO, "Slow search", labels=["bug"])
    pull.set_check("lint", None)
    pull.set_check("tests", "failure")
    pull.set_check("deploy", "action_required")
    pull.set_status("ci", "success")
    pull.review("CHANGES_REQUESTED", "No.", [("cart.py", 7, "Round here."), "Rename this file."])
    closed, merged = github.open_pull(REPO, head="closed"), github.open_pull(REPO, head="merged")
    pull.comment("Why?")
    closed.review("COMMENTED", "", ["Hm."])
    closed.close("Not needed.")
    merged.merge()

    api.check_connection()
    api.get_repository(REPO)
    api.find_pull(REPO, pull.head)
    api.glance(REPO, since=None)
    api.branch_tip(REPO, "trunk")
    for label in ("", "bug"):
        list(api.list_issues(REPO, label=label))
    api.changed_issues(REPO, since=issue.created_at)
    api.read_issue(REPO, issue.number)
    api.edit_comment(REPO, api.add_comment(REPO, issue.number, "Begun.").number, "Done.")
    for each in github.pulls:
        api.read_pull(REPO, each.number)
    api.open_pull(REPO, head="new", base="trunk", title="New", body="Why.", draft=True)
    api.edit_pull(REPO, pull.number, title="Better", body="Because.")
    api.read_diff(REPO, pull.number, commit=pull.head_sha)
    api.writers(REPO, pull.number, ["lead"])
    api.end_of_log(
        REPO, "", Check(name="", verdict=Checks.FAILING, log=f"runs/{pull.checks[1].id}")
    )
    api.merge(REPO, pull.number, commit=pull.head_sha, method=MergeMethod.SQUASH)
    assert {call.name for call in github.calls} == set(PATTERNS)
    ours = [call for call in github.calls if call.name in OPERATIONS]
    assert set(PATTERNS) - set(OPERATIONS) == {"graphql", "get_job_log", "download_log"}

    github.pulls[-1].close()
    pull.merged_at = pull.closed_at = None

    with githubkit.GitHub(github.key, base_url=github.url, http_cache=False) as reference:
        for call in ours:
            operation = attrgetter(OPERATIONS[call.name])(reference.rest)
            groups = re.fullmatch(PATTERNS[call.name], call.path).groups()
            arguments = [part for group in groups for part in group.split("/")]
            query = {name: typed(operation, name, value) for name, value in call.query.items()}
            assert operation(*arguments, **query, **call.body or {}).parsed_data
            theirs = github.calls[-1]
            assert (theirs.method, theirs.path, theirs.body) == (call.method, call.path, call.body)
            assert theirs.headers["x-github-api-version"] == call.headers["x-github-api-version"]


def test_a_refused_pull_request_is_as_github_describes_it(github, pull):
    with (
        githubkit.GitHub(github.key, base_url=github.url) as reference,
        pytest.raises(RequestFailed) as refused,
    ):
        reference.rest.pulls.create(*REPO.split("/"), head=pull.head, base=pull.base, title="Again")

    assert "already exists" in refused.value.response.parsed_data.errors[0].message
