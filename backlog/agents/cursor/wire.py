"""Cursor's answers and stream events as it sends them."""

from collections.abc import Callable
from typing import Any

from pydantic import AliasChoices, ConfigDict, Field, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from backlog.agents.http import WireModel
from backlog.agents.http.shapes import RemoteId, Timestamp


class Message(WireModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Account(Message):
    """Any object will do: that the call is answered proves the key."""


class Repository(Message):
    url: str = ""
    starting_ref: str = ""
    # Of an agent that was started on a pull request.
    pr_url: str = ""


class RepositoryList(Message):
    items: tuple[Repository, ...]


class Agent(Message):
    id: RemoteId
    status: str
    name: str = ""
    url: str = ""
    repos: tuple[Repository, ...] = ()
    latest_run_id: str = ""
    created_at: Timestamp | None = None
    updated_at: Timestamp | None = None


class AgentList(Message):
    # Checked one by one, so that a malformed entry does not hide the others.
    items: tuple[Any, ...]
    next_cursor: str = ""


class Branch(Message):
    branch: str = ""
    pr_url: str = ""


class Git(Message):
    branches: tuple[Branch, ...] = ()


class Problem(Message):
    code: str = ""
    message: str = ""


class Result(Message):
    """How a run stands, in the run itself and in its stream's last event."""

    status: str
    result: str = Field("", validation_alias=AliasChoices("result", "text"))
    error: Problem = Problem()

    @field_validator("error", mode="wrap")
    @classmethod
    def _of_any_shape(cls, sent: object, validate: Callable[[object], Problem]) -> Problem:
        """Cursor promises none, and an odd one must not hide that the run has ended."""
        try:
            return validate({"message": sent} if isinstance(sent, str) else sent)
        except ValidationError:
            return Problem()


class Run(Result):
    id: RemoteId
    git: Git = Git()
    updated_at: Timestamp | None = None


class RunList(Message):
    items: tuple[Run, ...]


class Created(Message):
    agent: Agent


class Fragment(Message):
    text: str = ""


class ToolArguments(Message):
    command: str = ""
    path: str = ""
    explanation: str = ""


class Truncated(Message):
    result: bool = False


class ToolCall(Message):
    call_id: str = Field(min_length=1)
    name: str = ""
    status: str = ""
    # Each tool has shapes of its own, which Cursor does not document.
    args: Any = None
    result: Any = None
    truncated: Truncated = Truncated()


class Outcome(Message):
    stdout: str = ""
    stderr: str = ""
    error_message: str = ""
    exit_code: int | None = Field(None, ge=-(2**31), lt=2**31)


class ToolResult(Message):
    success: Outcome | None = None
    failure: Outcome | None = None
    error: Outcome | None = None
