"""What both Copilot and the pull request follower ask GitHub about a repository."""

from collections.abc import Iterator
from itertools import islice

from backlog.agents.http.client import QUICK
from backlog.agents.http.github import PAGE_SIZE, GitHubHttp, repo_path
from backlog.agents.http.shapes import Timestamp, WireModel
from backlog.agents.types import RemotePullRequest, RemoteSource

# All that a person can wait for. A repository with more is given without its branches.
MAX_BRANCH_PAGES = 10


class Repository(WireModel):
    full_name: str
    default_branch: str = ""
    private: bool | None = None
    archived: bool = False

    def as_source(self, branches: tuple[str, ...] = ()) -> RemoteSource:
        return RemoteSource(
            repo=self.full_name,
            default_branch=self.default_branch,
            branches=branches,
            is_private=self.private,
        )


class Branch(WireModel):
    name: str


class Ref(WireModel):
    ref: str


class ListedPull(WireModel):
    id: int
    number: int
    html_url: str
    state: str
    head: Ref
    base: Ref
    title: str = ""
    body: str = ""
    closed_at: Timestamp | None = None

    def as_remote(self) -> RemotePullRequest:
        return RemotePullRequest(url=self.html_url, title=self.title, description=self.body)


class Repositories:
    def __init__(self, http: GitHubHttp) -> None:
        self._http = http

    def reachable(self) -> Iterator[RemoteSource]:
        """Those that the token's user can work in, without their branches."""
        for answer in self._http.pages("user/repos"):
            listed = answer.parse_list(Repository)
            yield from (each.as_source() for each in listed if not each.archived)

    def get(self, repo: str) -> RemoteSource:
        """A person is waiting, so this fails quickly."""
        found = self._http.read(repo_path(repo), patience=QUICK).parse(Repository)
        return found.as_source(self._branches(found.full_name))

    def current_name(self, repo: str) -> str:
        return self._http.read(repo_path(repo)).parse(Repository).full_name

    def name_of(self, repository_id: int) -> str:
        return self._http.read(f"repositories/{repository_id}").parse(Repository).full_name

    def pulls_from(self, repo: str, head_branch: str) -> list[ListedPull]:
        """The latest pull requests from a branch, or with none given from any, newest first."""
        head = head_branch and f"{repo.partition('/')[0]}:{head_branch}"
        params: dict[str, str | int] = {"state": "all", "head": head, "per_page": PAGE_SIZE}
        answer = self._http.read(f"{repo_path(repo)}/pulls", params)
        return [p for p in answer.parse_list(ListedPull) if head_branch in ("", p.head.ref)]

    def _branches(self, repo: str) -> tuple[str, ...]:
        names: list[str] = []
        pages = self._http.pages(f"{repo_path(repo)}/branches", patience=QUICK)
        for answer in islice(pages, MAX_BRANCH_PAGES):
            names += (branch.name for branch in answer.parse_list(Branch))
            if not self._http.next_page(answer):
                return tuple(names)
        return ()
