"""The shape of samples.toml."""

import tomllib
from datetime import timedelta
from importlib.resources import files

from pydantic import BaseModel

from backlog.states import Phase, Status


class Sample(BaseModel, extra="forbid", frozen=True):
    pass


class SampleRepository(Sample):
    name: str
    # The first is the default.
    branches: list[str]
    consent: bool = True
    default_agent: str = ""
    # What its past chores were about.
    parts: list[str] = []


class SamplePull(Sample):
    # Files changed, lines added and lines removed.
    size: tuple[int, int, int] = (2, 14, 0)
    checks: dict[str, str] = {"lint": "success", "tests": "success"}
    review: str = ""
    conflicts: bool = False
    # It is merged while the visitor watches. The others wait for their agent's next push.
    merges: bool = False


class SampleSession(Sample):
    agent: str = "claude"
    phase: Phase
    # How long ago it reached that phase.
    age: timedelta
    # Why, where the reason is ours and not the agent's.
    note: str = ""
    plan: list[str] = ["Read the code and run its tests", "Make the change", "Add tests"]
    # The agent's question or its reason for failing, or a reviewer's comment.
    says: str = ""
    # The rest of what an agent on the runner says and does.
    choices: list[str] = []
    summary: str = "I made the change and added tests."
    patch: str = ""
    # What the check prints, where the patch never passes it.
    failing_test: str = ""
    pull: SamplePull = SamplePull()


class SampleItem(Sample):
    title: str
    repo: str = ""
    status: Status = Status.READY
    description: str = ""
    criteria: list[str] = []
    labels: list[str] = []
    priority: str = "none"
    assignee: str = ""
    # Titles of items further down the file.
    blocked_by: list[str] = []
    # The title of its plan.
    step_of: str = ""
    age: timedelta
    note: str = ""
    session: SampleSession | None = None


class Samples(Sample):
    chores: list[str]
    repositories: list[SampleRepository]
    items: list[SampleItem]


def load() -> Samples:
    text = files("backlog.demo").joinpath("samples.toml").read_text(encoding="utf-8")
    return Samples.model_validate(tomllib.loads(text))
