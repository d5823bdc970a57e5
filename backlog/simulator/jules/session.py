"""One simulated session. Its methods do what Jules would do next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from backlog.simulator import samples
from backlog.simulator.exchange import Json
from backlog.simulator.jules.activity import Activity, bash_output, change_set, media
from backlog.simulator.jules.source import SOURCE_PREFIX
from backlog.simulator.jules.wire import Timestamp, omit_empty

WORKING = ("QUEUED", "PLANNING", "IN_PROGRESS")
FINISHED = ("COMPLETED", "FAILED")


@dataclass(eq=False, kw_only=True)
class Session:
    id: str
    number: int  # Its place among the account's sessions.
    prompt: str
    title: str
    repo: str | None
    branch: str | None
    created_at: datetime
    require_plan_approval: bool
    automation_mode: str | None
    on_state_change: Callable[[], None] = field(repr=False)
    publish: Callable[["Session", str], str] = field(repr=False)  # Gives a pull request's URL.
    archived: bool = False
    listed: bool = True
    vanished: bool = False
    overrides: Json = field(default_factory=dict)  # Merged into its JSON as they are.
    messages: list[str] = field(default_factory=list)
    activities: list[Activity] = field(default_factory=list, repr=False)
    outputs: list[Json] = field(default_factory=list, repr=False)
    earlier_pull_requests: list[Json] = field(default_factory=list, repr=False)
    pull_request_url: str | None = None
    plan_id: str | None = None
    plan_expired: bool = False
    updated_at: datetime = field(init=False)  # Follows the state, and not the activities.
    _state: str = field(init=False, default="QUEUED")

    def __post_init__(self) -> None:
        self.updated_at = self.created_at

    @property
    def name(self) -> str:
        return f"sessions/{self.id}"

    @property
    def url(self) -> str:
        return f"https://jules.google.com/session/{self.id}"

    @property
    def source(self) -> str | None:
        return self.repo and SOURCE_PREFIX + self.repo

    @property
    def head(self) -> str:
        return f"jules-{self.id}"

    @property
    def headline(self) -> str:
        return (self.title or self.prompt).strip().partition("\n")[0][:72]

    @property
    def state(self) -> str:
        return self._state

    @state.setter
    def state(self, state: str) -> None:
        if state != self._state:
            self._state = state
            self.updated_at = datetime.now(UTC)
            self.on_state_change()

    @property
    def holds_slot(self) -> bool:
        return not (self.archived or self.vanished or self.state in FINISHED)

    # Each step sets the state last, so that a client never sees it ahead of its cause.

    def work(
        self,
        title: str = "Working on the change",
        command: str | None = None,
        output: str = "",
        exit_code: int = 0,
        patch: str | None = None,
        image: bytes | bool | None = None,
        description: str = "",
    ) -> None:
        """Report progress. `image` is a PNG's bytes, or True for a sample."""
        artifacts = []
        if command is not None:
            artifacts.append(bash_output(command, output, exit_code))
        if patch is not None:
            artifacts.append(change_set(self.source, patch, self.headline))
        if image:
            artifacts.append(media(samples.screenshot() if image is True else image))
        progress = {"title": title, "description": description}
        self.log({"progressUpdated": progress, "artifacts": artifacts})
        self.state = "IN_PROGRESS"

    def propose_plan(self, steps: Sequence[str] = ("Make the change", "Test it")) -> None:
        self.plan_id, self.plan_expired = uuid4().hex, False
        plan = [{"id": uuid4().hex, "title": step, "index": n} for n, step in enumerate(steps)]
        self.log({"planGenerated": {"plan": {"id": self.plan_id, "steps": plan}}})
        self.state = "AWAITING_PLAN_APPROVAL"

    def approve_plan(self, originator: str = "user") -> None:
        """Log the approval, leaving the state as it is."""
        self.log({"planApproved": {"planId": self.plan_id}}, originator)
        self.plan_expired = False

    def expire_plan(self) -> None:
        """Give up waiting for approval, which looks like success with nothing to show."""
        if self.plan_id is None:
            self.propose_plan()
        self.outputs, self.plan_expired = [], True
        self.state = "COMPLETED"

    def ask(self, question: str) -> None:
        self.log({"agentMessaged": {"agentMessage": question}})
        self.state = "AWAITING_USER_FEEDBACK"

    def complete(self, pull_request: bool | str = True, patch: str | None = None) -> None:
        """Finish. `pull_request` can be a URL; `patch` is a sample if None, and absent if empty."""
        patch = samples.FULL_PATCH if patch is None else patch
        changes = [change_set(self.source, patch, self.headline)] if patch else []
        if pull_request is True and self.repo:
            pull_request = self.publish(self, self.repo)
        self.pull_request_url = pull_request if isinstance(pull_request, str) else None
        self.outputs = [*changes, *self.earlier_pull_requests]
        self.outputs += [self._pull_request()] if self.pull_request_url else []
        self.log({"sessionCompleted": {}, "artifacts": changes})
        self.state = "COMPLETED"

    def open_another(self, url: str) -> None:
        """A pull request that comes before the one that it completes with."""
        self.earlier_pull_requests.append({"pullRequest": {"url": url}})

    def fail(self, reason: str = "Jules was unable to complete the task.") -> None:
        self.log({"sessionFailed": {"reason": reason}})
        self.state = "FAILED"

    def vanish(self) -> None:
        """Leave the lists, and answer 404 from now on."""
        self.vanished = True

    def log(self, content: Json, originator: str = "agent") -> None:
        moment = datetime.now(UTC)
        if self.activities:
            # Times keep rising under a frozen clock, or a time cursor would skip activities.
            moment = max(moment, self.activities[-1].created.moment + timedelta(microseconds=1))
        created = Timestamp(moment, nanoseconds=417 if len(self.activities) % 2 else 0)
        self.activities.append(Activity(self.name, uuid4().hex, created, originator, content))

    def as_json(self) -> Json:
        context = {"source": self.source, "githubRepoContext": {"startingBranch": self.branch}}
        document = {
            "name": self.name,
            "id": self.id,
            "prompt": self.prompt,
            "title": self.title or self.prompt,
            "sourceContext": context if self.repo else None,
            "state": self.state,
            "url": self.url,
            "createTime": str(Timestamp(self.created_at)),
            "updateTime": str(Timestamp(self.updated_at, nanoseconds=283)),
            "archived": self.archived,
            "outputs": self.outputs,
        }
        return {**omit_empty(document), **self.overrides}

    def _pull_request(self) -> Json:
        return {
            "pullRequest": {
                "url": self.pull_request_url,
                "title": self.headline,
                "description": "Opened by the Jules simulator.",
                "baseRef": self.branch,
                "headRef": self.head,
            }
        }
