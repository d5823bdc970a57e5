"""The parts of GitHub's own answers that we use."""

from backlog.agents.http import WireModel
from backlog.forge import wire
from backlog.forge.wire import Count


class RateLimit(WireModel):
    resources: dict[str, object]


class MergeSettings(WireModel):
    """Left out for a token that may not write."""

    allow_squash_merge: bool = True
    allow_merge_commit: bool = True
    allow_rebase_merge: bool = True


class Commit(WireModel):
    sha: str


class Branch(WireModel):
    commit: Commit


class Node(WireModel):
    node_id: str


class Merged(WireModel):
    merged: bool


class File(WireModel):
    filename: str
    status: str
    additions: Count
    deletions: Count
    previous_filename: str = ""
    patch: str = ""  # Left out for a binary or a very large one.


class ReviewComment(wire.Remark):
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None
    path: str
    line: int | None = None
    original_line: int | None = None  # All that is left once a push has moved the line.


class Run(WireModel):
    id: int
    name: str = "Unnamed check"
    conclusion: str = ""  # Empty until it has finished.
    html_url: str = ""


class Suite(WireModel):
    id: int


class Output(WireModel):
    title: str = ""
    summary: str = ""


class CheckRun(Run):
    check_suite: Suite | None = None
    output: Output = Output()


class CheckRuns(WireModel):
    check_runs: list[CheckRun]


class WorkflowRun(Run):
    workflow_id: int
    event: str
    path: str = ""
    check_suite_id: int | None = None


class WorkflowRuns(WireModel):
    workflow_runs: list[WorkflowRun]


class Jobs(WireModel):
    jobs: list[Run]


class Status(WireModel):
    context: str
    state: str
    description: str = ""
    target_url: str = ""


class CombinedStatus(WireModel):
    """Its own `state` is no use: that says "pending" when there are no statuses at all."""

    statuses: list[Status]
