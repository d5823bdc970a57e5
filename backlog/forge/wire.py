"""The parts of GitHub's answers that we use."""

from typing import Annotated

from pydantic import Field

from backlog.agents.http import WireModel
from backlog.agents.http.github_repos import Repository
from backlog.agents.http.shapes import Timestamp

# Small enough for any database's integer column.
Count = Annotated[int, Field(ge=0, lt=2**31)]


class RateLimit(WireModel):
    resources: dict[str, object]


class User(WireModel):
    login: str = ""
    type: str = ""


class Label(WireModel):
    name: str = ""


class Head(WireModel):
    ref: str
    sha: str


class Home(Repository):
    pushed_at: Timestamp | None = None


class Base(WireModel):
    ref: str
    repo: Home


class Commit(WireModel):
    sha: str


class Branch(WireModel):
    commit: Commit


class ChangedPull(WireModel):
    number: Count
    state: str
    head: Head
    base: Base
    draft: bool = False
    updated_at: Timestamp


class Pull(WireModel):
    html_url: str
    number: Count
    state: str
    title: str = ""
    body: str = ""
    head: Head
    base: Base
    draft: bool = False
    mergeable: bool | None = None
    created_at: Timestamp
    merged_at: Timestamp | None = None
    closed_at: Timestamp | None = None
    changed_files: Count = 0
    additions: Count = 0
    deletions: Count = 0


class Remark(WireModel):
    user: User = User()  # Null once the account is deleted.
    body: str = ""


class Review(Remark):
    id: int
    state: str


class ReviewComment(Remark):
    pull_request_review_id: int | None = None
    path: str
    line: int | None = None
    original_line: int | None = None  # All that is left once a push has moved the line.


class Comment(Remark):
    created_at: Timestamp


class Run(WireModel):
    id: int
    name: str = "Unnamed check"
    conclusion: str = ""  # Empty until it has finished.


class Suite(WireModel):
    id: int


class CheckRun(Run):
    check_suite: Suite | None = None


class CheckRuns(WireModel):
    check_runs: list[CheckRun]


class WorkflowRun(Run):
    workflow_id: int
    event: str
    check_suite_id: int | None = None


class WorkflowRuns(WireModel):
    workflow_runs: list[WorkflowRun]


class Status(WireModel):
    context: str
    state: str


class CombinedStatus(WireModel):
    """Its own `state` is no use: that says "pending" when there are no statuses at all."""

    statuses: list[Status]


class Issue(WireModel):
    html_url: str
    number: Count
    title: str
    body: str = ""
    labels: list[Label | str] = []
    pull_request: dict[str, object] | None = None
