"""A simulated GitHub, as one token sees it."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from backlog.simulator.base import Route, Simulator
from backlog.simulator.exchange import Call, Refusal, Response
from backlog.simulator.github.api import ROUTES
from backlog.simulator.github.autopilot import Autopilot
from backlog.simulator.github.pull import Pull
from backlog.simulator.github.repo import Issue, Repo
from backlog.simulator.github.wire import Moved, Quota, error_response


class GitHubSimulator(Simulator):
    """Pull requests stay put until they are moved, or take a step every `autopilot` seconds."""

    routes: Sequence[Route] = ROUTES

    def __init__(
        self, key: str = "test-key", port: int = 0, autopilot: float | None = None
    ) -> None:
        super().__init__(key=key, port=port)
        self.autopilot = autopilot
        self.quota = Quota()
        self.read_only = False  # Whether the token lacks every permission to write.
        self.sources: dict[str, Repo] = {}  # By name, in lower case.
        self._forbidden: Sequence[str] = ()
        self._pulls: list[Pull] = []
        self._pull_pilots: list[Autopilot] = []

    @property
    def pulls(self) -> list[Pull]:
        """Oldest first, across all repositories."""
        with self.lock:
            self.catch_up()
            return list(self._pulls)

    def pull(self, url: str) -> Pull:
        return {pull.url: pull for pull in self.pulls}[url]

    def find_pull(self, repo: str, head: str) -> Pull | None:
        """The open pull request from a branch."""
        with self.lock:
            pulls = self._repo(repo).pulls
            return next((p for p in pulls if p.head == head and p.state == "open"), None)

    def add_source(
        self,
        repo: str,
        default_branch: str = "main",
        branches: Sequence[str] | None = None,
        private: bool = True,
    ) -> Repo:
        """Make a repository, or replace one. By default it has only its default branch."""
        pushed = [default_branch] if branches is None else list(branches)
        with self.lock:
            self.sources[repo.lower()] = Repo(repo, default_branch, pushed, private)
            return self.sources[repo.lower()]

    def open_pull(
        self,
        repo: str,
        *,
        head: str,
        base: str = "",
        title: str = "",
        body: str = "",
        draft: bool = False,
        autopilot: bool = True,
    ) -> Pull:
        with self.lock:
            home = self._repo(repo)
            pull = Pull(
                repo=home,
                number=home.next_number,
                title=title or head,
                body=body,
                head=head,
                base=base or home.default_branch,
                draft=draft,
            )
            if head not in home.branches:
                home.branches.append(head)
            home.pulls.append(pull)
            self._pulls.append(pull)
            if autopilot and self.autopilot is not None:
                self._pull_pilots.append(Autopilot(pull, self.autopilot))
            return pull

    def push(self, repo: str, branch: str) -> None:
        """Do as `git push`: add a commit to the branch, and so to its open pull request."""
        with self.lock:
            home = self._repo(repo)
            if branch not in home.branches:
                home.branches.append(branch)
            if pull := self.find_pull(repo, branch):
                pull.push()
            else:
                home.advance(branch)

    def publish(self, repo: str, *, head: str, base: str, title: str, body: str = "") -> Pull:
        """Do as an agent that has finished: push to its open pull request, or open one."""
        with self.lock:
            if pull := self.find_pull(repo, head):
                pull.push()
                return pull
            return self.open_pull(repo, head=head, base=base, title=title, body=body)

    def hold(self, pull: Pull) -> None:
        """Keep the autopilot off a pull request until a push, which also resolves its conflicts."""
        for pilot in self._pull_pilots:
            if pilot.pull is pull:
                pilot.hold()

    def add_issue(self, repo: str, title: str, body: str = "", labels: Sequence[str] = ()) -> Issue:
        with self.lock:
            home = self._repo(repo)
            issue = Issue(
                repo=home, number=home.next_number, title=title, body=body, labels=list(labels)
            )
            home.issues.append(issue)
            return issue

    def hide(self, repo: str, hidden: bool = True) -> None:
        """Take the repository out of the token's reach, so that it gives 404."""
        with self.lock:
            self._repo(repo).hidden = hidden

    def rename(self, old: str, new: str) -> None:
        with self.lock:
            repo = self.sources[new.lower()] = self.sources.pop(old.lower())
            repo.former_names.append(old.lower())
            repo.name = new

    def forbid(self, *names: str) -> None:
        """Answer these calls, and no others, as for a token that lacks their permission."""
        self._check_names(names)
        self._forbidden = names

    def find_repo(self, name: str) -> Repo:
        """The repository in a request's path. It answers for the handler if there is none."""
        repo = self._lookup(name)
        if repo is None or repo.hidden:
            raise Refusal(404)
        if repo.name.lower() != name.lower():
            raise Moved(name, repo.name)
        return repo

    def catch_up(self) -> None:
        self.quota.catch_up()
        for pilot in self._pull_pilots:
            pilot.catch_up()

    def perform(self, call: Call, route: Route, arguments: Sequence[str]) -> Response:
        if route.name == "download_log":
            return self._run(call, route, arguments)
        if call.headers.get("authorization") not in (f"Bearer {self.key}", f"token {self.key}"):
            raise Refusal(401)
        self.catch_up()
        metered = route.name not in ("get_rate_limit", "graphql")  # That has a limit of its own.
        if metered and not self.quota.remaining:
            raise Refusal(403, "API rate limit exceeded for user ID 1.")
        response = _conditional(call, self._run(call, route, arguments))
        if metered and response.status != 304:
            self.quota.used += 1
        return self._with_quota(response)

    def render_refusal(self, refusal: Refusal) -> Response:
        return self._with_quota(error_response(refusal))

    def _run(self, call: Call, route: Route, arguments: Sequence[str]) -> Response:
        writes = call.method != "GET" and route.name != "graphql"
        if route.name in self._forbidden or (self.read_only and writes):
            return error_response(Refusal(403))
        try:
            result = route.handler(self, call, *arguments)
        except Refusal as refusal:
            return self.render_refusal(refusal)
        except Moved as moved:
            return moved.redirect(self.url, call)
        return result if isinstance(result, Response) else Response.json(result)

    def _with_quota(self, response: Response) -> Response:
        return replace(response, headers=response.headers | self.quota.as_headers())

    def _lookup(self, name: str) -> Repo | None:
        renamed = (repo for repo in self.sources.values() if name.lower() in repo.former_names)
        return self.sources.get(name.lower()) or next(renamed, None)

    def _repo(self, name: str) -> Repo:
        """A repository that only an agent's simulator was told of exists here too."""
        return self._lookup(name) or self.add_source(name)


def _conditional(call: Call, response: Response) -> Response:
    if call.method != "GET" or response.status != 200:
        return response
    etag = f'W/"{hashlib.sha256(response.content).hexdigest()}"'
    if call.headers.get("if-none-match") == etag:
        return Response(304, headers={"ETag": etag})
    return replace(response, headers=response.headers | {"ETag": etag})
