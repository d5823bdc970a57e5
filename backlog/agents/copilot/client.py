"""The calls of GitHub's agent tasks API, and what its refusals mean."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from backlog.agents.copilot import wire
from backlog.agents.errors import AgentError, AuthError, InvalidResponse, RateLimited
from backlog.agents.http import ORDINARY, Answer, Patience, parse, segment
from backlog.agents.http.github import MAX_PAGES, PAGE_SIZE, SERVICE, GitHubHttp, repo_path

CREATING = Patience(seconds=60)
NEEDS = (
    "Copilot needs a paid plan, its cloud agent switched on for the repository, and a user "
    "token with the “Agent tasks” permission (read and write; a classic token needs “repo”)."
)
INSTALLATION_TOKEN = "ghs_"


@dataclass(frozen=True, kw_only=True)
class TaskPage:
    tasks: list[wire.Task]
    problems: list[InvalidResponse]
    has_more: bool
    archive_is_empty: bool


class CopilotClient(GitHubHttp):
    def create_task(
        self, repo: str, *, prompt: str, base: str, head: str, model: str, open_pull_request: bool
    ) -> wire.Task:
        # The flag goes even when it is false, so that nothing hangs on a preview's default.
        body = {"prompt": prompt, "create_pull_request": open_pull_request}
        optional = {"base_ref": base, "head_ref": head, "model": model}
        body |= {name: value for name, value in optional.items() if value}
        path = f"agents/{repo_path(repo)}/tasks"
        return self.write("POST", path, body, patience=CREATING).parse(wire.Task)

    def get_task(self, task_id: str) -> wire.Task:
        return self.read(f"agents/tasks/{segment(task_id)}").parse(wire.Task)

    def list_tasks(
        self,
        *,
        page: int = 1,
        size: int = PAGE_SIZE,
        since: datetime | None = None,
        archived: bool = False,
        patience: Patience = ORDINARY,
    ) -> TaskPage:
        """The user's tasks, newest first. `since` is compared with their last update."""
        params: dict[str, str | int] = {
            "sort": "created_at",
            "direction": "desc",
            "per_page": size,
            "page": page,
            "since": f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if since else "",
            "is_archived": "true" if archived else "",
        }
        answer = self.read("agents/tasks", params, patience=patience)
        listed = answer.parse(wire.TaskList)
        tasks, problems = [], []
        for index, entry in enumerate(listed.tasks):
            try:
                tasks.append(parse(wire.Task, entry, sender=SERVICE.label, at=f"tasks[{index}]"))
            except InvalidResponse as problem:
                problems.append(problem)
        return TaskPage(
            tasks=tasks,
            problems=problems,
            has_more=bool(self.next_page(answer)),
            archive_is_empty=listed.total_archived_count == 0,
        )

    def task_pages(self, *, since: datetime, archived: bool = False) -> Iterator[TaskPage]:
        for number in range(1, MAX_PAGES + 1):
            page = self.list_tasks(page=number, since=since, archived=archived)
            yield page
            if not page.has_more:
                return
        raise InvalidResponse(f"{SERVICE.label} sent a list of more than {MAX_PAGES} pages.")

    def _error(self, answer: Answer) -> AgentError:
        error, key = super()._error(answer), self._connection.key
        if isinstance(error, AuthError) and key.startswith(INSTALLATION_TOKEN):
            return AuthError(
                "Copilot does not take an installation token, such as that of a GitHub App or of "
                "GitHub Actions. Use a personal access token."
            )
        if answer.status in (403, 409) and not isinstance(error, RateLimited):
            return type(error)(f"{error} {NEEDS}")
        return error
