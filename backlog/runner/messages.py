"""What a runner and the board say to each other.

The runner makes every call, with `Authorization: Bearer TOKEN`, and each is safe to repeat:

    POST CHECK_IN   CheckIn -> Orders    The heartbeat, and how work is claimed.
    GET  WAIT?bell=N             -> 204  Answers once the bell is not N, or after WAIT_SECONDS.
    POST REPORT     Report  -> 204       What became of one job.

A refusal is a `Problem`: 401 for a token that is unknown or removed, 409 for one that another
runner is using, 400 for a message of the wrong shape, and 404 for another version of these paths.
"""

from enum import StrEnum, auto
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from backlog.text.storable import storable

CHECK_IN = "/runner/v1/check-in"
WAIT = "/runner/v1/wait"
REPORT = "/runner/v1/report"
WAIT_SECONDS = 30

# In characters. The runner cuts what is longer, and says so.
LONGEST_LINE = 1_000
LONGEST_TEXT = 50_000
LONGEST_DIFF = 500_000
MOST_ENTRIES = 200
MOST_STEPS = 100
# Of one report as JSON.
LARGEST_REPORT = 4_000_000

Line = Annotated[str, Field(max_length=LONGEST_LINE), AfterValidator(storable)]
Text = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(storable)]
Diff = Annotated[str, Field(max_length=LONGEST_DIFF), AfterValidator(storable)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
AgentName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,31}$")]
# HOST or HOST:PORT, in lower case. The first label may be a star.
Host = Annotated[str, Field(pattern=r"^(\*\.)?[a-z0-9_.-]{1,253}(:[0-9]{1,5})?$")]


class Message(BaseModel):
    """Unknown fields are ignored, so that either side can be upgraded first."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Problem(Message):
    problem: str


class Offer(Message):
    """An agent that the runner can start."""

    agent: AgentName
    version: Line = ""
    # All that the agent and the check command may reach.
    hosts: list[Host] = Field([], max_length=200)
    # Those that the agent was last seen to offer.
    models: list[Line] = Field([], max_length=200)
    # The variable that its key belongs in, if the runner sees no key. It may work all the same.
    missing_key: Line = ""


class Holding(Message):
    """A claim is held from its assignment until the board has taken its last report."""

    job: UUID
    claim: Count
    # The number of the last instruction that the runner has stored.
    heard: Count = 0


class CheckIn(Message):
    # Made once for a work folder, so it outlasts a restart but is not shared by a copied token.
    instance: UUID
    version: Line
    sandboxed: bool
    slots: int = Field(ge=1, le=1000)
    offers: list[Offer] = Field(max_length=100)
    holding: list[Holding] = Field([], max_length=2000)
    # Why it takes no new work just now, such as a disk that is nearly full.
    problem: Line = ""
    # Its last word before it exits. It is given no work, and shows as offline at once.
    leaving: bool = False


class Assignment(Message):
    """A claim on a job. It is repeated at each check-in until the runner lists it as held."""

    job: UUID
    # A follow-up is a later claim on the same job, and outranks every earlier one.
    claim: Count
    # The last report of this claim that the board has. If that is not 0 and the runner has no
    # record of the claim, the record was lost: it must fail the job, and not start it again.
    reported: Count = 0
    agent: AgentName
    # The hosts that a person consented to. With any other, or with no sandbox unless
    # `may_be_unconfined`, the job must not start or resume.
    hosts: list[str]
    may_be_unconfined: bool = False
    repo: str
    # Where to clone from, unless the runner's own settings say otherwise.
    git_url: str
    # Blank for the remote's default.
    base_branch: str = ""
    # The one branch that may be pushed to.
    branch: str
    title: str
    # The task as first given. With a `follow_up` it is only the background for a fresh start.
    prompt: str
    follow_up: str = ""
    model: str = ""
    require_plan_approval: bool = False
    setup_command: str = ""
    check_command: str = ""
    # What this claim may still spend.
    cost_limit_usd: float | None = None
    token_limit: int | None = None


class Instruction(Message):
    """From a person to a job under way. It is repeated until a check-in has `heard` its number."""

    job: UUID
    claim: Count
    # From 1 within the claim.
    number: Count
    # Approval of the plan that was waiting. Otherwise `text` answers the question, asks for
    # changes to the plan, or is the agent's next prompt.
    approves: bool = False
    text: str = ""


class Orders(Message):
    bell: int
    start: list[Assignment] = []
    instructions: list[Instruction] = []
    # Held jobs that must end now, with nothing pushed. Each still owes a last report.
    stop: list[UUID] = []


class Stage(StrEnum):
    PREPARING = auto()
    WORKING = auto()
    NEEDS_APPROVAL = auto()
    NEEDS_REPLY = auto()
    CHECKING = auto()
    PUSHING = auto()
    FINISHED = auto()
    FAILED = auto()
    STOPPED = auto()


ENDINGS = (Stage.FINISHED, Stage.FAILED, Stage.STOPPED)


class Blame(StrEnum):
    """Whose trouble a failure is, which tells the queue whether to try the next task."""

    TASK = auto()
    # A rejected key, a missing program or a full disk: any other task would fail too.
    RUNNER = auto()
    # The model's quota or rate limit: this task may succeed later.
    QUOTA = auto()


class Check(StrEnum):
    NOT_RUN = auto()
    PASSED = auto()
    FAILED = auto()


class EntryKind(StrEnum):
    # A question is one of these too, with its `choices`.
    AGENT_MESSAGE = auto()
    # An instruction or a follow-up, word for word, once it has gone to the agent.
    USER_MESSAGE = auto()
    PLAN = auto()
    PLAN_APPROVED = auto()
    # A command, an edit, or the runner's own news.
    PROGRESS = auto()


class Entry(Message):
    """One entry of the log."""

    kind: EntryKind
    title: Line = ""
    text: Text = ""
    choices: list[Line] = Field([], max_length=MOST_STEPS)
    command: Text = ""
    output: Text = ""
    # None where the agent does not say.
    exit_code: int | None = None


class StepStatus(StrEnum):
    PENDING = auto()
    IN_PROGRESS = auto()
    COMPLETED = auto()


class Step(Message):
    title: Line
    status: StepStatus = StepStatus.PENDING


class Report(Message):
    """Sent in order. A field that is None has not changed since the report before."""

    job: UUID
    claim: Count
    # From 1 within the claim. The board ignores a number that it has passed.
    number: Count
    # The last instruction that the agent was given. Any later one that a finished job leaves
    # behind comes back as a follow-up.
    obeyed: Count = 0
    stage: Stage
    entries: list[Entry] = Field([], max_length=MOST_ENTRIES)
    todo: list[Step] | None = Field(None, max_length=MOST_STEPS)
    # All of the job's changes since its base commit.
    diff: Diff | None = None
    base_branch: Line | None = None
    base_commit: Line | None = None
    model: Line | None = None
    # This claim's totals.
    tokens: int | None = Field(None, ge=0, lt=2**53)
    cost_usd: float | None = Field(None, ge=0, lt=10**6)

    # The rest comes with an ending.
    # Whether the job's branch is on the remote, from this claim or an earlier one.
    pushed: bool = False
    # Whether this claim committed any work.
    changed: bool = False
    # The agent's last words to people in this claim. Its replies to the check are left out.
    summary: Text = ""
    check: Check = Check.NOT_RUN
    # The cause and the next step, as a person will read them.
    failure: Text = ""
    blame: Blame = Blame.TASK
