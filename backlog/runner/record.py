"""What the runner remembers of a job, so that a restart neither repeats it nor loses it."""

import os
from contextlib import suppress
from enum import StrEnum, auto
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from backlog.runner.messages import Assignment, Check, Instruction, Report, Stage


class Next(StrEnum):
    """What a claim does next. Each can be done again, except that a turn is only resumed."""

    PREPARE = auto()
    PROMPT = auto()
    FINISH_TURN = auto()
    COMMIT = auto()
    CHECK = auto()
    PUSH = auto()


class Heard(BaseModel):
    instruction: Instruction
    # The plan or question that the board could have been showing when this arrived, or 0.
    answers: int


class Claim(BaseModel):
    assignment: Assignment
    next: Next = Next.PREPARE
    restarts: int = 0
    must_stop: bool = False

    turns: int = 0
    # Kept until the agent shows that it has it.
    prompt: str = ""
    summary: str = ""
    changed: bool = False
    check_rounds: int = 0
    # This turn was set off by the check, and not by a person.
    fixing: bool = False
    tokens: int | None = None
    cost_usd: float | None = None

    # The latest plan or question is known by the number of the report that shows it.
    asked: int = 0
    question: str = ""
    waiting: Stage | None = None
    inbox: list[Heard] = []
    heard: int = 0
    obeyed: int = 0

    reports: int = 0
    log_entries: int = 0
    log_characters: int = 0
    ending: Report | None = None
    # The board has taken the ending.
    released: bool = False


class Record(BaseModel):
    """A job's latest claim, and what outlasts a claim."""

    folder: Path = Field(exclude=True, default=Path())
    claim: Claim
    session_id: str = ""
    plan_approved: bool = False

    # The clone is made and its setup has passed.
    ready: bool = False
    base_branch: str = ""
    # The base branch's latest commit that the clone has.
    base_tip: str = ""
    # The job's branch on the remote, as last seen. Blank if it is not there.
    remote_tip: str = ""
    # Whether that branch has had commits from anyone else.
    shared: bool = False
    # The commit that was last taken out of the clone, and how it fared.
    head: str = ""
    check: Check = Check.NOT_RUN

    # The clone may hold work that exists nowhere else, so it stays for as long as was announced.
    unpushed: bool = False
    kept_until: AwareDatetime | None = None

    @classmethod
    def read(cls, folder: Path) -> "Record | None":
        try:
            record = cls.model_validate_json((folder / "record.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None
        record.folder = folder
        return record

    @property
    def workspace(self) -> Path:
        """The only part of the job's folder that its programs may write to."""
        return self.folder / "work"

    def save(self, *, durable: bool = True) -> None:
        write_whole(self.folder / "record.json", self.model_dump_json().encode(), durable=durable)

    def save_if_possible(self, *, durable: bool = True) -> None:
        """For what memory can carry while the disk is full."""
        with suppress(OSError):
            self.save(durable=durable)


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    """After a crash, the file is either as it was or complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    partial.replace(path)
