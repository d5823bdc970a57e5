"""The agent tasks API's answers. Only a task's id, state and creation time are promised."""

from typing import Any

from backlog.agents.http import WireModel
from backlog.agents.http.shapes import RemoteId, Timestamp


class Repository(WireModel):
    id: int | None = None


class ArtifactData(WireModel):
    head_ref: str = ""
    base_ref: str = ""
    # Of a pull request: its database id, which is not its number.
    id: int | None = None


class Artifact(WireModel):
    type: str = ""
    data: ArtifactData = ArtifactData()


class Failure(WireModel):
    message: str = ""


class Session(WireModel):
    """One run within a task. A person can add more on GitHub's site."""

    created_at: Timestamp
    prompt: str = ""
    model: str = ""
    head_ref: str = ""
    base_ref: str = ""
    error: Failure = Failure()


class Task(WireModel):
    id: RemoteId
    state: str
    created_at: Timestamp
    updated_at: Timestamp | None = None
    archived_at: Timestamp | None = None
    url: str = ""
    html_url: str = ""
    name: str = ""
    repository: Repository = Repository()
    artifacts: tuple[Artifact, ...] = ()
    # Absent from lists, and empty until the task has started.
    sessions: tuple[Session, ...] = ()

    @property
    def pull_id(self) -> int | None:
        return self.artifact("pull").id

    def artifact(self, kind: str) -> ArtifactData:
        """The latest of its kind, or a blank one."""
        found = (each.data for each in reversed(self.artifacts) if each.type == kind)
        return next(found, ArtifactData())


class TaskList(WireModel):
    # Entries are parsed one by one, so that a bad one costs only itself.
    tasks: tuple[Any, ...]
    total_archived_count: int | None = None
