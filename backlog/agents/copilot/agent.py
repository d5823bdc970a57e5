"""Copilot behind the Agent protocol. What the protocol calls a session, GitHub calls a task."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from backlog.agents.copilot import translate, wire
from backlog.agents.copilot.client import NEEDS, CopilotClient
from backlog.agents.copilot.pulls import PullFinder
from backlog.agents.copilot.search import TaskFinder, findable
from backlog.agents.errors import AuthError, ClientError, NotFound, Unsupported
from backlog.agents.http import QUICK
from backlog.agents.http.github import GitHubHttp
from backlog.agents.http.github_repos import Repositories
from backlog.agents.protocol import CLOCK_SKEW, Connection
from backlog.agents.types import (
    ActivityPage,
    RemotePullRequest,
    RemoteSession,
    RemoteSource,
    SessionPage,
    Task,
)

PAGE_TOKEN = re.compile(r"(active|archived):([1-9][0-9]{0,8})")


class CopilotAgent:
    def __init__(self, connection: Connection) -> None:
        self._client = CopilotClient(connection)
        self._repositories = Repositories(GitHubHttp(connection))
        self._pulls = PullFinder(self._repositories)
        self._tasks = TaskFinder(self._client, connection.seen_tasks)

    def check_connection(self) -> None:
        try:
            self._client.list_tasks(size=1, patience=QUICK)
        except NotFound as error:
            raise AuthError(f"GitHub offers this token no agent tasks. {NEEDS}") from error

    def list_sources(self) -> Iterator[RemoteSource]:
        return self._repositories.reachable()

    def get_source(self, repo: str) -> RemoteSource:
        try:
            return self._repositories.get(repo)
        except NotFound as error:
            raise NotFound(f"{repo} does not exist, or the GitHub token cannot see it.") from error

    def create(self, task: Task) -> RemoteSession:
        head = task.head_branch
        try:
            created = self._client.create_task(
                task.repo,
                prompt=findable(task.prompt),
                base=self._pulls.base_of_open(task.repo, head) if head else task.branch,
                head=head,
                model=task.model,
                open_pull_request=task.open_pull_request,
            )
        except NotFound as error:
            raise NotFound(f"Copilot cannot reach {task.repo}. {NEEDS}") from error
        return translate.session(created)

    def find(self, task: Task, *, sent_at: datetime) -> RemoteSession | None:
        found = self._tasks.find(task.marker, sent_at)
        return translate.session(found) if found else None

    def glance(self, created: Mapping[str, datetime]) -> dict[str, RemoteSession]:
        if not created:
            return {}
        listed: dict[str, wire.Task] = {}
        pages = self._client.task_pages(since=min(created.values()) - CLOCK_SKEW)
        for pages_read, page in enumerate(pages, start=1):
            listed |= {task.id: task for task in page.tasks if task.id in created}
            if pages_read >= len(created) - len(listed):
                break
        return {task.id: seen for task in listed.values() if (seen := self._at_a_glance(task))}

    def read(self, session_id: str) -> RemoteSession:
        task = self._client.get_task(session_id)
        session = translate.session(task)
        if not session.repo:
            session = replace(session, repo=self._repo_by_id(task))
        return replace(session, pull_request=self._pulls.find(task, session))

    def list_sessions(self, *, token: str = "") -> SessionPage:
        """GitHub lists archived tasks apart, so they follow all the others."""
        place = PAGE_TOKEN.fullmatch(token or "active:1")
        if not place:
            raise ClientError("That is not a page of Copilot's tasks.")
        shelf, number = place[1], int(place[2])
        page = self._client.list_tasks(page=number, archived=shelf == "archived")
        afterwards = "" if shelf == "archived" or page.archive_is_empty else "archived:1"
        return SessionPage(
            sessions=tuple(map(translate.session, page.tasks)),
            next_token=f"{shelf}:{number + 1}" if page.has_more and page.tasks else afterwards,
            problems=tuple(map(str, page.problems)),
        )

    def list_activities(self, session_id: str, *, cursor: str = "") -> ActivityPage:
        raise _only_on_github("read a task's log")

    def send_message(self, session_id: str, text: str) -> None:
        raise _only_on_github("reply to a task")

    def approve_plan(self, session_id: str) -> None:
        raise _only_on_github("approve a plan")

    def stop(self, session_id: str) -> None:
        raise _only_on_github("stop a task")

    def archive(self, session_id: str) -> None:
        raise _only_on_github("archive a task")

    def unarchive(self, session_id: str) -> None:
        raise _only_on_github("unarchive a task")

    def delete(self, session_id: str) -> None:
        raise _only_on_github("delete a task")

    def _at_a_glance(self, task: wire.Task) -> RemoteSession | None:
        """A task with a pull request that is new to us is left for one `read` to look up."""
        url = "" if task.pull_id is None else self._pulls.recall(task.pull_id)
        if url is None:
            return None
        pull = RemotePullRequest(url=url) if url else None
        return replace(translate.session(task), pull_request=pull)

    def _repo_by_id(self, task: wire.Task) -> str:
        try:
            return self._repositories.name_of(task.repository.id) if task.repository.id else ""
        except NotFound:
            # The task is still there, which is what a NotFound from `read` would deny.
            return ""


def _only_on_github(action: str) -> Unsupported:
    return Unsupported(f"Copilot gives us no way to {action}. Open the task on GitHub.")
