"""Opening a pull request, and editing its words."""

from backlog.agents.errors import ClientError
from backlog.agents.http.github import GitHubHttp, Invalid, repo_path
from backlog.agents.http.github_repos import ListedPull
from backlog.agents.types import RemotePullRequest

# In characters.
LONGEST_TITLE = 256
LONGEST_BODY = 65_536


class PullExists(ClientError):
    """The branch already has an open pull request into that base."""


def open_pull(
    http: GitHubHttp, repo: str, *, head: str, base: str, title: str, body: str, draft: bool
) -> RemotePullRequest:
    request = {
        "head": head,
        "base": base,
        "title": _title(title) or head,
        "body": _cut(body, LONGEST_BODY),
        "draft": draft,
    }
    try:
        answer = http.write("POST", f"{repo_path(repo)}/pulls", request)
    except Invalid as error:
        # GitHub has no code for either of these, only its words.
        said = error.words.lower()
        if "a pull request already exists" in said:
            raise PullExists(str(error)) from error
        if not (draft and "draft pull requests are not supported" in said):
            raise
        return open_pull(
            http, repo, head=head, base=base, title=draft_title(title), body=body, draft=False
        )
    return answer.parse(ListedPull).as_remote()


def edit_pull(http: GitHubHttp, repo: str, number: int, *, title: str, body: str) -> None:
    # The body is not cut to fit, since its end may be a person's.
    edits = {name: text for name, text in (("title", _title(title)), ("body", body)) if text}
    http.write("PATCH", f"{repo_path(repo)}/pulls/{number}", edits)


def draft_title(title: str) -> str:
    """For a repository whose plan has no drafts."""
    return _title(f"[Draft] {title}")


def _title(text: str) -> str:
    return _cut(" ".join(text.split()), LONGEST_TITLE)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
