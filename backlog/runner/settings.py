"""A runner's settings: an optional TOML file and a few variables. See docs/runners.md."""

import os
import re
import tomllib
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from backlog.runner.messages import AgentName, Host
from backlog.runner.programs import KNOWN, SHORTEST_SECRET, Program

WORK_DIRS = platformdirs.user_data_path("backlog-dispatcher-runner", appauthor=False)
BOARD_DATA_DIR = platformdirs.user_data_path("backlog-dispatcher", appauthor=False)


class Mistake(Exception):
    """Ends the program with one line, which holds no secret."""


def absolute(path: Path) -> Path:
    return Path(os.path.expanduser(path)).resolve()  # noqa: PTH111  Path's raises for ~nobody.


def default_work_dir() -> Path:
    return absolute(Path(os.environ.get("DISPATCHER_RUNNER_DIR") or WORK_DIRS / "default"))


Folder = Annotated[Path, AfterValidator(absolute)]
Hosts = Annotated[list[Host], Field(max_length=100)]
Positive = Annotated[float, Field(gt=0, le=10**7)]
Amount = Annotated[float, Field(ge=0, le=10**5)]


class AgentSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    command: Annotated[list[str], Field(min_length=1)] | None = None
    hosts: Hosts | None = None
    env: dict[str, str] = Field({}, repr=False)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    work_dir: Folder = Field(default_factory=default_work_dir)
    slots: int = Field(2, ge=1, le=1000)
    git_url: str = Field("", repr=False)
    git_name: str = Field("Backlog Dispatcher", min_length=1)
    git_email: str = Field("dispatcher@localhost", min_length=1)
    allow_hosts: Hosts = []
    readable: list[Folder] = []
    hidden: list[Folder] = []
    agents: dict[AgentName, AgentSettings] = Field({}, max_length=100)

    silence_seconds: Positive = 1800
    setup_seconds: Positive = 1800
    check_seconds: Positive = 1800
    git_seconds: Positive = 900

    keep_days: Amount = 7
    max_disk_gb: Amount = 20
    min_free_gb: Amount = 1

    @cached_property
    def programs(self) -> dict[str, Program]:
        """The agents that the file names, or else each known one that is on PATH."""
        chosen = self.agents or {name: AgentSettings() for name in KNOWN if KNOWN[name].path()}
        programs = {}
        for name, given in chosen.items():
            usual = KNOWN.get(name) or Program(name=name, command=())
            if not (command := tuple(given.command or usual.command)):
                raise Mistake(f"[agents.{name}] needs a `command`, since it is not a known agent.")
            hosts = usual.hosts if given.hosts is None else given.hosts
            programs[name] = replace(
                usual,
                command=command,
                hosts=tuple(dict.fromkeys([*hosts, *self.allow_hosts])),
                env=given.env,
            )
        return programs

    @cached_property
    def secrets(self) -> list[str]:
        """What must not reach the board, should a program print it."""
        ours = [os.environ.get(name, "") for name in ("DISPATCHER_RUNNER_TOKEN", "GITHUB_TOKEN")]
        keys = [key for program in self.programs.values() for key in program.secrets()]
        return [secret for secret in ours + keys if len(secret) >= SHORTEST_SECRET]

    @property
    def mirrors(self) -> Path:
        return self.work_dir / "mirrors"

    @property
    def jobs(self) -> Path:
        return self.work_dir / "jobs"


def read_settings(path: Path | None) -> Settings:
    given: dict[str, Any] = {}
    try:
        if path:
            given = tomllib.loads(path.read_text(encoding="utf-8"))
        settings = Settings.model_validate(given)
    except OSError as error:
        raise Mistake(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        # Only the place, since the rest may quote a key.
        place = "".join(re.findall(r" \(at [^()]+\)$", str(error)))
        raise Mistake(f"{path} is not valid TOML{place}.") from None
    except ValidationError as error:
        raise Mistake(f"{path}: {explain(error)}.") from None

    board_data = Path(os.environ.get("DISPATCHER_DATA_DIR") or BOARD_DATA_DIR)
    private = (settings.work_dir, WORK_DIRS, BOARD_DATA_DIR, board_data, path)
    settings.hidden += [absolute(each) for each in private if each]
    return settings


def explain(error: ValidationError) -> str:
    """pydantic's own message quotes the value, which may be a key."""
    problem = error.errors()[0]
    name = ".".join(part for part in problem["loc"] if isinstance(part, str) and part != "[key]")
    if problem["type"] == "extra_forbidden":
        return f"there is no setting {name!r}"
    if problem["loc"][-1] == "[key]":
        return f"{name!r} must be named in lower-case letters, digits and hyphens"
    if problem["type"] == "string_pattern_mismatch":
        return f"each of {name!r} must be HOST or HOST:PORT, in lower case"
    return f"{name!r} is not valid: {problem['msg']}"
