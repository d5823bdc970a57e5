"""Answers with every field that GitHub's schema requires."""

import zlib
from datetime import datetime

from backlog.simulator.exchange import Json
from backlog.simulator.github.pull import Check, Pull, Review
from backlog.simulator.github.repo import Comment, Issue, Repo
from backlog.simulator.github.wire import stamp

API = "https://api.github.com"
AUTHOR = "coding-agent[bot]"
BASE_SHA = "b" * 40
USER_URLS = "avatar followers following gists starred subscriptions organizations repos events"
REPO_URLS = """
    archive assignees blobs branches clone collaborators comments commits compare contents
    contributors deployments downloads events forks git git_commits git_refs git_tags hooks
    issue_comment issue_events issues keys labels languages merges milestones notifications pulls
    releases ssh stargazers statuses subscribers subscription svn tags teams trees
"""
REPO_COUNTS = """
    forks forks_count network_count open_issues open_issues_count size stargazers_count
    subscribers_count watchers watchers_count
"""
REPO_FLAGS = "archived disabled fork has_discussions has_pages has_projects has_wiki"
PULL_LINKS = "comments commits issue review_comment review_comments statuses"


def user(login: str) -> Json:
    return {
        **_identity(zlib.crc32(login.encode()), f"users/{login}", f"{USER_URLS} received_events"),
        "login": login,
        "html_url": f"https://github.com/{login}",
        "type": "Bot" if login.endswith("[bot]") else "User",
        "gravatar_id": "",
        "site_admin": False,
    }


def repository(repo: Repo) -> Json:
    return {
        **_identity(repo.id, f"repos/{repo.name}", REPO_URLS),
        **_times(repo.created_at),
        "pushed_at": stamp(repo.pushed_at),
        **_each(REPO_COUNTS, 0),
        **_each(REPO_FLAGS, False),
        **_each("description homepage language license mirror_url", None),
        "name": repo.name.partition("/")[2],
        "full_name": repo.name,
        "owner": user(repo.owner),
        "html_url": repo.url,
        "private": repo.private,
        "default_branch": repo.default_branch,
        "has_issues": True,
        "allow_merge_commit": "merge" in repo.merge_methods,
        "allow_squash_merge": "squash" in repo.merge_methods,
        "allow_rebase_merge": "rebase" in repo.merge_methods,
    }


def branch(repo: Repo, name: str) -> Json:
    sha = repo.tips.get(name, BASE_SHA)
    commit = {"sha": sha, "url": f"{API}/repos/{repo.name}/commits/{sha}"}
    return {"name": name, "commit": commit, "protected": False}


def whole_branch(repo: Repo, name: str) -> Json:
    listed, page = branch(repo, name), f"{repo.url}/tree/{name}"
    tip, people = listed["commit"], _each("author committer", None)
    commit = {
        **tip,
        **people,
        **_each("html_url comments_url", tip["url"]),
        "node_id": f"C_{tip['sha']}",
        "parents": [],
        "commit": {**people, "url": tip["url"], "message": "", "comment_count": 0, "tree": tip},
    }
    return {
        **listed,
        "commit": commit,
        "_links": _each("self html", page),
        "protection": {},
        "protection_url": f"{API}/repos/{repo.name}/branches/{name}/protection",
    }


def issue(issue: Issue) -> Json:
    path = f"repos/{issue.repo.name}/issues/{issue.number}"
    document = {
        **_identity(issue.id, path, "repository labels comments events"),
        **_thread(issue),
        "labels": [{"name": name} for name in issue.labels],
        "comments": len(issue.comments),
    }
    if isinstance(issue, Pull):
        document["pull_request"] = _each("url html_url diff_url patch_url", issue.url)
    return document


def listed_pull(pull: Pull) -> Json:
    repo = pull.repo

    def end(ref: str, sha: str) -> Json:
        place = {"repo": repository(repo), "user": user(repo.owner)}
        return {"label": f"{repo.owner}:{ref}", "ref": ref, "sha": sha, **place}

    return {
        **_identity(pull.id, f"repos/{repo.name}/pulls/{pull.number}", f"diff patch {PULL_LINKS}"),
        **_thread(pull),
        "_links": _each(f"self html {PULL_LINKS}", {"href": pull.url}),
        "head": end(pull.head, pull.head_sha),
        "base": end(pull.base, BASE_SHA),
        "draft": pull.draft,
        "merged_at": stamp(pull.merged_at),
        "labels": [],
        "auto_merge": None,
    }


def pull(pull: Pull) -> Json:
    mergeable = None if pull.computing or pull.closed_at else not pull.conflicts
    return {
        **listed_pull(pull),
        "merged": pull.merged_at is not None,
        "merged_by": user("reviewer") if pull.merged_at else None,
        "mergeable": mergeable,
        "mergeable_state": {None: "unknown", True: "clean", False: "dirty"}[mergeable],
        "maintainer_can_modify": False,
        "comments": len(pull.comments),
        "review_comments": sum(len(review.comments) for review in pull.reviews),
        "commits": 1,
        "changed_files": pull.changed_files,
        "additions": pull.additions,
        "deletions": pull.deletions,
    }


def review(pull: Pull, review: Review) -> Json:
    given = {"commit_id": review.commit, "submitted_at": stamp(review.created_at)}
    return {**_remark(pull, review), **given, "state": review.state}


def file(pull: Pull, path: str, patch: str) -> Json:
    signs = [line[:1] for line in patch.split("\n")]
    return {
        **_each("blob_url raw_url contents_url", pull.url),
        "sha": pull.head_sha,
        "filename": path,
        "status": "added" if patch.startswith("@@ -0,0") else "modified",
        "additions": signs.count("+"),
        "deletions": signs.count("-"),
        "changes": signs.count("+") + signs.count("-"),
        "patch": patch,
    }


def review_comment(pull: Pull, review: Review, comment: Comment) -> Json:
    return {
        **_remark(pull, comment),
        **_each("commit_id original_commit_id", pull.head_sha),
        **(_each("line original_line", comment.line) if comment.line else {}),
        "pull_request_review_id": review.id,
        "path": comment.path,
        "diff_hunk": "@@ -0,0 +1 @@",
    }


def issue_comment(issue: Issue, comment: Comment) -> Json:
    return _remark(issue, comment)


def check_run(pull: Pull, check: Check) -> Json:
    output = {**_each("title text", None), "annotations_count": 0, "annotations_url": API}
    output["summary"] = check.summary or None
    return {
        **_run(pull, check, "check-runs", "details"),
        **_each("app external_id", None),
        "started_at": stamp(pull.created_at),
        "completed_at": stamp(pull.created_at) if check.conclusion else None,
        "check_suite": {"id": check.id},
        "output": output,
    }


def workflow_run(pull: Pull, check: Check) -> Json:
    return {
        **_run(
            pull, check, "actions/runs", "artifacts cancel check_suite jobs logs rerun workflow"
        ),
        **_times(pull.created_at),
        **_each("repository head_repository", repository(pull.repo)),
        "check_suite_id": check.id,
        "workflow_id": zlib.crc32(check.name.encode()),
        "path": check.path or f".github/workflows/{check.name}.yml",
        "event": "pull_request",
        "run_number": 1,
        "display_title": pull.title,
        "head_branch": pull.head,
        "head_commit": None,
    }


def job(pull: Pull, check: Check) -> Json:
    return {
        **_run(pull, check, "actions/jobs", "run check_run"),
        **_each("created_at started_at completed_at", stamp(pull.created_at)),
        **_each("runner_id runner_name runner_group_id runner_group_name", None),
        "run_id": check.id,
        "labels": [],
        "workflow_name": check.name,
        "head_branch": pull.head,
    }


def commit_status(pull: Pull, context: str, state: str) -> Json:
    return {
        **_identity(zlib.crc32(context.encode()), f"repos/{pull.repo.name}/statuses", "target"),
        **_times(pull.created_at),
        **_each("avatar_url description", None),
        "context": context,
        "state": state,
    }


def _thread(issue: Issue) -> Json:
    return {
        "created_at": stamp(issue.created_at),
        "updated_at": stamp(issue.updated_at),
        "number": issue.number,
        "html_url": issue.url,
        "title": issue.title,
        "body": issue.body or None,
        "state": issue.state,
        "closed_at": stamp(issue.closed_at),
        "user": user(AUTHOR if isinstance(issue, Pull) else issue.author),
        "author_association": "CONTRIBUTOR",
        "locked": False,
        "milestone": None,
    }


def _remark(pull: Issue, remark: Comment | Review) -> Json:
    return {
        **_identity(
            remark.id, f"repos/{pull.repo.name}/comments/{remark.id}", "issue pull_request"
        ),
        **_times(remark.created_at),
        "_links": _each("self html pull_request", {"href": pull.url}),
        "html_url": pull.url,
        "user": user(remark.author),
        "author_association": "MEMBER",
        "body": remark.body,
    }


def _run(pull: Pull, check: Check, collection: str, urls: str) -> Json:
    return {
        **_identity(check.id, f"repos/{pull.repo.name}/{collection}/{check.id}", urls),
        "html_url": f"{pull.url}/checks",
        "name": check.name,
        "head_sha": pull.head_sha,
        "status": "completed" if check.conclusion else "in_progress",
        "conclusion": check.conclusion,
        "pull_requests": [],
    }


def _identity(id: int, path: str, related: str) -> Json:
    urls = {f"{name}_url": f"{API}/{path}/{name}" for name in related.split()}
    return {"id": id, "node_id": f"N_{id}", "url": f"{API}/{path}", **urls}


def _times(moment: datetime) -> Json:
    return _each("created_at updated_at", stamp(moment))


def _each(names: str, value: object) -> Json:
    return dict.fromkeys(names.split(), value)
