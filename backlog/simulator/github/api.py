"""The calls to GitHub's REST API that the product makes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import unquote

from backlog.simulator.base import Route
from backlog.simulator.exchange import Call, Json, Refusal, Response
from backlog.simulator.github import payloads
from backlog.simulator.github.pull import Check, Pull
from backlog.simulator.github.repo import Issue
from backlog.simulator.github.wire import MESSAGES, Invalid, now, page, stamp

if TYPE_CHECKING:
    from backlog.simulator.github.simulator import GitHubSimulator

REPO = "/repos/([^/]+/[^/]+)"
PULL = f"{REPO}/pulls/([0-9]+)"
COMMIT = f"{REPO}/commits/([^/]+)"
LONGEST = {"title": 256, "body": 65_536}


def get_rate_limit(sim: GitHubSimulator, call: Call) -> Json:
    quota = sim.quota.as_json()
    return {"resources": {"core": quota, "search": quota}}


def get_repository(sim: GitHubSimulator, call: Call, name: str) -> Json:
    return payloads.repository(sim.find_repo(name))


def list_branches(sim: GitHubSimulator, call: Call, name: str) -> Response:
    repo = sim.find_repo(name)
    return page(sim.url, call, [payloads.branch(repo, each) for each in sorted(repo.branches)])


def get_branch(sim: GitHubSimulator, call: Call, name: str, branch: str) -> Json:
    repo, branch = sim.find_repo(name), unquote(branch)
    if branch not in repo.branches:
        raise Refusal(404, "Branch not found")
    return payloads.whole_branch(repo, branch)


def list_issues(sim: GitHubSimulator, call: Call, name: str) -> Response:
    repo = sim.find_repo(name)
    labels = {label for label in call.query.get("labels", "").lower().split(",") if label}
    issues = [
        issue
        for issue in sorted([*repo.issues, *repo.pulls], key=lambda each: -each.number)
        if _in_state(call, issue) and labels <= {label.lower() for label in issue.labels}
        if str(stamp(issue.updated_at)) >= call.query.get("since", "")
    ]
    if call.query.get("direction") == "asc":
        issues.reverse()
    return page(sim.url, call, [payloads.issue(issue) for issue in issues])


def list_pulls(sim: GitHubSimulator, call: Call, name: str) -> Response:
    repo = sim.find_repo(name)
    pulls = [pull for pull in reversed(repo.pulls) if _in_state(call, pull)]
    # A head without its owner is ignored, and every pull request comes back.
    owner, colon, head = call.query.get("head", "").partition(":")
    if colon:
        pulls = [p for p in pulls if p.head == head and owner.lower() == repo.owner.lower()]
    if call.query.get("sort") == "updated":
        pulls.sort(key=lambda pull: pull.updated_at, reverse=call.query.get("direction") == "desc")
    return page(sim.url, call, [payloads.listed_pull(pull) for pull in pulls])


def open_pull(sim: GitHubSimulator, call: Call, name: str) -> Response:
    """Any head will do, as it may have been pushed to a real remote."""
    repo = sim.find_repo(name)
    asked = call.body if isinstance(call.body, dict) else {}
    for field in ("head", "base", "title"):
        if not asked.get(field):
            raise Invalid(field=field, code="missing_field")
    _require_fit(asked)
    head, base, draft = asked["head"], asked["base"], asked.get("draft", False)
    if base not in repo.branches:
        raise Invalid(field="base", code="invalid")
    if draft and not repo.has_drafts:
        raise Invalid(message="Draft pull requests are not supported in this repository.")
    if any((pull.head, pull.base, pull.state) == (head, base, "open") for pull in repo.pulls):
        raise Invalid(message=f"A pull request already exists for {repo.owner}:{head}.")
    pull = sim.open_pull(
        name, head=head, base=base, title=asked["title"], body=asked.get("body", ""), draft=draft
    )
    return Response.json(payloads.pull(pull), 201)


def edit_pull(sim: GitHubSimulator, call: Call, name: str, number: str) -> Json:
    pull, asked = _pull(sim, name, number), call.body if isinstance(call.body, dict) else {}
    _require_fit(asked)
    pull.title, pull.body = asked.get("title", pull.title), asked.get("body", pull.body)
    pull.updated_at = now()
    return payloads.pull(pull)


def get_pull(sim: GitHubSimulator, call: Call, name: str, number: str) -> Json:
    pull = _pull(sim, name, number)
    document = payloads.pull(pull)
    pull.computing = False
    return document


def list_reviews(sim: GitHubSimulator, call: Call, name: str, number: str) -> Response:
    pull = _pull(sim, name, number)
    return page(sim.url, call, [payloads.review(pull, review) for review in pull.reviews])


def list_review_comments(sim: GitHubSimulator, call: Call, name: str, number: str) -> Response:
    pull = _pull(sim, name, number)
    comments = [payloads.review_comment(pull, r, c) for r in pull.reviews for c in r.comments]
    return page(sim.url, call, comments)


def list_comments(sim: GitHubSimulator, call: Call, name: str, number: str) -> Response:
    pull, since = _issue(sim, name, number), call.query.get("since", "")
    comments = [each for each in pull.comments if str(stamp(each.created_at)) >= since]
    return page(sim.url, call, [payloads.issue_comment(pull, each) for each in comments])


def get_issue(sim: GitHubSimulator, call: Call, name: str, number: str) -> Json:
    return payloads.issue(_issue(sim, name, number))


def add_comment(sim: GitHubSimulator, call: Call, name: str, number: str) -> Response:
    issue = _issue(sim, name, number)
    issue.comment(call.body["body"], author="lead")
    return Response.json(payloads.issue_comment(issue, issue.comments[-1]), 201)


def edit_comment(sim: GitHubSimulator, call: Call, name: str, comment_id: str) -> Json:
    for issue in sim.find_repo(name).issues:
        for place, comment in enumerate(issue.comments):
            if comment.id == int(comment_id):
                issue.comments[place] = replace(comment, body=call.body["body"])
                return payloads.issue_comment(issue, issue.comments[place])
    raise Refusal(404)


def list_files(sim: GitHubSimulator, call: Call, name: str, number: str) -> Response:
    pull = _pull(sim, name, number)
    files = pull.files.items() if pull.changed_files else ()
    return page(sim.url, call, [payloads.file(pull, *each) for each in files])


def merge_pull(sim: GitHubSimulator, call: Call, name: str, number: str) -> Json:
    pull, asked = _pull(sim, name, number), call.body if isinstance(call.body, dict) else {}
    method = asked.get("merge_method", "merge")
    if pull.closed_at or pull.conflicts:
        raise Refusal(405, "Pull Request is not mergeable")
    if pull.draft:
        raise Refusal(405, "Pull Request is still a draft")
    if asked.get("sha", pull.head_sha) != pull.head_sha:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if method not in pull.repo.merge_methods:
        raise Refusal(405, f"{method.title()} merges are not allowed on this repository.")
    if pull.repo.merge_rule:
        raise Refusal(405, pull.repo.merge_rule)
    pull.merge()
    pull.merged_by_method = method
    return {"sha": pull.repo.tips[pull.base], "merged": True, "message": "Merged"}


def get_permission(sim: GitHubSimulator, call: Call, name: str, login: str) -> Json:
    role = "write" if unquote(login) in sim.find_repo(name).writers else "read"
    return {"permission": role, "role_name": role, "user": None}


def graphql(sim: GitHubSimulator, call: Call) -> Json:
    """Only the two operations that the product uses."""
    variables = call.body["variables"]
    if "markPullRequestReadyForReview" not in call.body["query"]:
        pull = _pull(sim, "{owner}/{name}".format(**variables), variables["number"])
        threads = [
            {
                "isResolved": comment.id in pull.resolved,
                "comments": {"nodes": [{"fullDatabaseId": str(comment.id)}]},
            }
            for review in pull.reviews
            for comment in review.comments
        ]
        found = {"pageInfo": {"hasNextPage": False, "endCursor": None}, "nodes": threads}
        return {"data": {"repository": {"pullRequest": {"reviewThreads": found}}}}
    if sim.read_only:
        refusal = {"type": "FORBIDDEN", "message": MESSAGES[403]}
        return {"data": {"markPullRequestReadyForReview": None}, "errors": [refusal]}
    next(pull for pull in sim.pulls if f"N_{pull.id}" == variables["id"]).ready()
    return {"data": {"markPullRequestReadyForReview": {"pullRequest": {"isDraft": False}}}}


def list_jobs(sim: GitHubSimulator, call: Call, name: str, run: str) -> Json:
    return {"total_count": 1, "jobs": [payloads.job(*_check(sim, name, run))]}


def get_job_log(sim: GitHubSimulator, call: Call, name: str, job: str) -> Response:
    _check(sim, name, job)
    return Response(302, headers={"Location": f"{sim.url}/storage/{name}/{job}?sig=signed"})


def download_log(sim: GitHubSimulator, call: Call, name: str, job: str) -> Response:
    """As the storage host, which is not GitHub and takes no token."""
    _, check = _check(sim, name, job)
    lines = "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in check.log.splitlines())
    return Response(200, lines.encode(), "text/plain")


def list_check_runs(sim: GitHubSimulator, call: Call, name: str, sha: str) -> Response:
    # A workflow that waits to be allowed has started no job, so it shows only among the runs.
    runs = [
        payloads.check_run(pull, check)
        for pull in _at_commit(sim, name, sha)
        for check in reversed(pull.checks)
        if check.conclusion not in ("action_required", "startup_failure")
    ]
    return page(sim.url, call, runs, lambda some: {"total_count": len(runs), "check_runs": some})


def list_workflow_runs(sim: GitHubSimulator, call: Call, name: str) -> Response:
    sha = call.query.get("head_sha")
    pulls = _at_commit(sim, name, sha) if sha else sim.find_repo(name).pulls
    runs = [payloads.workflow_run(pull, c) for pull in pulls for c in reversed(pull.checks)]
    return page(sim.url, call, runs, lambda some: {"total_count": len(runs), "workflow_runs": some})


def get_status(sim: GitHubSimulator, call: Call, name: str, sha: str) -> Response:
    statuses = [
        payloads.commit_status(pull, context, state)
        for pull in _at_commit(sim, name, sha)
        for context, state in pull.statuses.items()
    ]
    states = {status["state"] for status in statuses}
    # With no statuses at all, GitHub says "pending".
    state = "success" if states == {"success"} else "pending"
    commit_url = f"{payloads.API}/repos/{name}/commits/{sha}"
    summary = {
        "state": "failure" if states & {"failure", "error"} else state,
        "sha": sha,
        "total_count": len(statuses),
        "repository": payloads.repository(sim.find_repo(name)),
        "commit_url": commit_url,
        "url": f"{commit_url}/status",
    }
    return page(sim.url, call, statuses, lambda some: {**summary, "statuses": some})


def _require_fit(asked: Json) -> None:
    for field, longest in LONGEST.items():
        if len(asked.get(field, "")) > longest:
            raise Invalid(message=f"{field} is too long (maximum is {longest} characters)")


def _in_state(call: Call, issue: Issue) -> bool:
    return call.query.get("state", "open") in ("all", issue.state)


def _pull(sim: GitHubSimulator, name: str, number: str) -> Pull:
    for pull in sim.find_repo(name).pulls:
        if pull.number == int(number):
            return pull
    raise Refusal(404)


def _issue(sim: GitHubSimulator, name: str, number: str) -> Issue:
    found = (each for each in sim.find_repo(name).issues if each.number == int(number))
    return next(found, None) or _pull(sim, name, number)


def _at_commit(sim: GitHubSimulator, name: str, sha: str) -> list[Pull]:
    repo = sim.find_repo(name)
    on_base = [Check(each, "failure") for each in repo.failing_on_base]
    heads = [pull for pull in repo.pulls if pull.head_sha == sha]
    return heads or [replace(pull, checks=on_base, statuses={}) for pull in repo.pulls[:1]]


def _check(sim: GitHubSimulator, name: str, check_id: str) -> tuple[Pull, Check]:
    for pull in sim.find_repo(name).pulls:
        for check in pull.checks:
            if check.id == int(check_id):
                return pull, check
    raise Refusal(404)


ROUTES = (
    Route("get_rate_limit", "GET", "/rate_limit", get_rate_limit),
    Route("get_repository", "GET", REPO, get_repository),
    Route("list_branches", "GET", f"{REPO}/branches", list_branches),
    Route("get_branch", "GET", f"{REPO}/branches/(.+)", get_branch),
    Route("list_issues", "GET", f"{REPO}/issues", list_issues),
    Route("list_comments", "GET", f"{REPO}/issues/([0-9]+)/comments", list_comments),
    Route("get_issue", "GET", f"{REPO}/issues/([0-9]+)", get_issue),
    Route("add_comment", "POST", f"{REPO}/issues/([0-9]+)/comments", add_comment),
    Route("edit_comment", "PATCH", f"{REPO}/issues/comments/([0-9]+)", edit_comment),
    Route("list_pulls", "GET", f"{REPO}/pulls", list_pulls),
    Route("open_pull", "POST", f"{REPO}/pulls", open_pull),
    Route("edit_pull", "PATCH", PULL, edit_pull),
    Route("get_pull", "GET", PULL, get_pull),
    Route("list_reviews", "GET", f"{PULL}/reviews", list_reviews),
    Route("list_review_comments", "GET", f"{PULL}/comments", list_review_comments),
    Route("list_files", "GET", f"{PULL}/files", list_files),
    Route("merge_pull", "PUT", f"{PULL}/merge", merge_pull),
    Route("get_permission", "GET", f"{REPO}/collaborators/([^/]+)/permission", get_permission),
    Route("graphql", "POST", "/graphql", graphql),
    Route("list_jobs", "GET", f"{REPO}/actions/runs/([0-9]+)/jobs", list_jobs),
    Route("get_job_log", "GET", f"{REPO}/actions/jobs/([0-9]+)/logs", get_job_log),
    Route("download_log", "GET", "/storage/([^/]+/[^/]+)/([0-9]+)", download_log),
    Route("list_check_runs", "GET", f"{COMMIT}/check-runs", list_check_runs),
    Route("get_status", "GET", f"{COMMIT}/status", get_status),
    Route("list_workflow_runs", "GET", f"{REPO}/actions/runs", list_workflow_runs),
)
