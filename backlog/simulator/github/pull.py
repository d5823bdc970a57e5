"""One simulated pull request. Its methods do what a person or CI would do next.

As on GitHub, neither checks nor conflicts change its `updated_at`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from backlog.simulator.github.repo import Comment, Issue
from backlog.simulator.github.wire import new_id, new_sha, now

REVIEW_STATES = ("APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED", "PENDING")
SAMPLE_FILES = {
    "simulated/greeting.py": (
        "@@ -1,3 +1,4 @@\n def greet(name):\n-    return 'Hello ' + name\n"
        '+    name = name.strip() or "there"\n+    return f"Hello, {name}!"\n '
    ),
    "tests/test_greeting.py": (
        '@@ -0,0 +1,2 @@\n+def test_nobody():\n+    assert greet(" ") == "Hello, there!"'
    ),
}


@dataclass(frozen=True)
class Check:
    """A run of a workflow that has one job, and the check suite that holds it."""

    name: str
    conclusion: str | None  # None while it runs.
    summary: str = ""
    log: str = ""
    path: str = ""  # Of its workflow, if that is not named after it.
    id: int = field(default_factory=new_id)


@dataclass
class Review:
    author: str
    state: str
    body: str
    comments: list[Comment]
    commit: str
    id: int = field(default_factory=new_id)
    created_at: datetime = field(default_factory=now)


@dataclass(eq=False, kw_only=True)
class Pull(Issue):
    head: str
    base: str
    draft: bool
    head_sha: str = field(default_factory=new_sha)
    merged_at: datetime | None = None
    conflicts: bool = False
    computing: bool = True  # `mergeable` is null for the first read after a push.
    changed_files: int = 2
    additions: int = 12
    deletions: int = 3
    checks: list[Check] = field(default_factory=list)
    statuses: dict[str, str] = field(default_factory=dict)
    reviews: list[Review] = field(default_factory=list)
    resolved: set[int] = field(default_factory=set)  # The ids of comments on lines.
    files: dict[str, str] = field(default_factory=lambda: dict(SAMPLE_FILES))  # Hunks, by path.
    merged_by_method: str = ""

    @property
    def url(self) -> str:
        return f"{self.repo.url}/pull/{self.number}"

    def merge(self) -> None:
        self.draft = False
        self.merged_at = self.closed_at = self.updated_at = now()
        self.repo.advance(self.base)

    def reopen(self) -> None:
        if self.merged_at:
            raise ValueError("A merged pull request cannot be reopened.")
        super().reopen()

    def ready(self) -> None:
        self.draft, self.updated_at = False, now()

    def set_check(
        self,
        name: str,
        conclusion: str | None = "success",
        *,
        keep_earlier: bool = False,
        summary: str = "",
        log: str = "",
        path: str = "",
    ) -> None:
        """Run a workflow: None is still running, and "action_required" waits to be allowed.

        With `keep_earlier` it is triggered anew, which leaves the earlier run on the commit.
        """
        kept = [check for check in self.checks if keep_earlier or check.name != name]
        self.checks = [*kept, Check(name, conclusion, summary, log, path)]

    def set_status(self, context: str, state: str = "success") -> None:
        """Report as CI outside GitHub does: "pending", "success", "failure" or "error"."""
        self.statuses = {**self.statuses, context: state}

    def review(
        self,
        state: str,
        body: str = "",
        comments: Sequence[str | tuple[str, int | None, str]] = (),
        author: str = "reviewer",
    ) -> Review:
        """Each comment is `(path, line, text)`, or a text about a whole file."""
        if state.upper() not in REVIEW_STATES:
            raise ValueError(f"No such review state: {state}")
        placed = [
            ("simulated/greeting.py", None, each) if isinstance(each, str) else each
            for each in comments
        ]
        notes = [Comment(author, text, path, line) for path, line, text in placed]
        self.reviews.append(Review(author, state.upper(), body, notes, self.head_sha))
        self.updated_at = now()
        return self.reviews[-1]

    def conflict(self, on: bool = True) -> None:
        """Move its base, so that the two conflict or no longer do."""
        self.repo.advance(self.base)
        self.conflicts, self.computing = on, False

    def push(self) -> None:
        """Add a commit, on which nothing has run yet."""
        self.checks, self.statuses = [], {}
        self.head_sha, self.computing = self.repo.advance(self.head), True
        self.updated_at = now()
