"""The parts of Gitea's own answers that we use."""

from backlog.agents.http import WireModel
from backlog.forge import wire


class MergeSettings(WireModel):
    allow_squash_merge: bool = False
    allow_merge_commits: bool = False
    allow_rebase: bool = False
    default_merge_style: str = ""


class Commit(WireModel):
    id: str


class Branch(WireModel):
    commit: Commit


class Pull(wire.Pull):
    merge_base: str = ""


class Review(wire.Review):
    dismissed: bool = False
    # Its author has write access, and it counts towards the branch's rules.
    official: bool = False
    comments_count: int = 0


class ReviewComment(wire.Remark):
    path: str
    position: int = 0
    original_position: int = 0  # For a line that was removed.
    resolver: wire.User | None = None


class Status(WireModel):
    context: str
    status: str
    description: str = ""
    target_url: str = ""


class CombinedStatus(WireModel):
    statuses: list[Status] = []


class Run(WireModel):
    id: int
    html_url: str = ""


class Runs(WireModel):
    workflow_runs: list[Run] = []


class Jobs(WireModel):
    jobs: list[Run] = []
