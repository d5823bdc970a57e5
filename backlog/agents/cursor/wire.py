"""Cursor's answers and stream events as it sends them."""

from typing import Any

from pydantic import ConfigDict, Field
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


class Run(Message):
    id: RemoteId
    status: str
    result: str = ""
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


class ToolCall(Message):
    call_id: str = Field(min_length=1)
    name: str = ""
    status: str = ""
    # Each tool has shapes of its own, which Cursor does not document.
    args: Any = None
    result: Any = None


class Outcome(Message):
    stdout: str = ""
    stderr: str = ""
    error_message: str = ""
    exit_code: int | None = Field(None, ge=-(2**31), lt=2**31)


class ToolResult(Message):
    success: Outcome | None = None
    failure: Outcome | None = None
    error: Outcome | None = None


class Result(Message):
    status: str
    text: str = ""
