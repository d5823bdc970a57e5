"""The agent programs that the runner knows. No other file tells one from another."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

SECRET_NAME = re.compile(
    "KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|HEADERS|AUTHORIZATION", re.IGNORECASE
)
JSON_PAIR = re.compile(r'"([\w-]+)"\s*:\s*"([^"]+)"')
# A shorter value, such as the 8192 of a MAX_TOKENS, would blot out ordinary text.
SHORTEST_SECRET = 8


@dataclass(frozen=True)
class ConfigFile:
    """A file of the program's own settings, which is laid in each job's HOME."""

    # Relative to HOME.
    path: str
    text: str
    # Names a folder with a prepared file to use instead. The sandbox cannot write there.
    folder_variable: str = ""


@dataclass(frozen=True)
class Program:
    """With only a name and a command, it is a plain ACP agent."""

    name: str
    command: tuple[str, ...]
    hosts: tuple[str, ...] = ()
    # As given in the runner's settings.
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Taken from the runner's own environment, as the keys are.
    passed: tuple[str, ...] = ()
    # Any one of these will do.
    keys: tuple[str, ...] = ()
    package: str = ""
    # Values of ACP's session options, set wherever the agent offers them.
    working: Mapping[str, str] = field(default_factory=dict)
    planning: Mapping[str, str] = field(default_factory=lambda: {"mode": "plan"})
    # What it needs to run unattended, and to call nobody but its model.
    quiet: Mapping[str, str] = field(default_factory=dict)
    config: ConfigFile | None = None
    # For a program that cannot be given a model over ACP.
    model_variable: str = ""
    # How often it reports its context's size for each call of the model. 0 if that is not known.
    reports_per_call: int = 0

    def environment(self) -> dict[str, str]:
        usual = {name: os.environ[name] for name in self.keys + self.passed if os.environ.get(name)}
        return {**self.quiet, **usual, **self.env}

    def secrets(self) -> list[str]:
        named = list(self.environment().items())
        # Some programs take all their settings as JSON in one variable.
        named += [pair for _, value in named for pair in JSON_PAIR.findall(value)]
        return [v for name, v in named if SECRET_NAME.search(name) and len(v) >= SHORTEST_SECRET]

    def settle_in(self, home: Path, model: str = "") -> dict[str, str]:
        """Lay its settings in a job's HOME, and give the environment to start it with."""
        environment = self.environment()
        if model and self.model_variable:
            environment[self.model_variable] = model
        if self.config:
            text = self.config.text
            if prepared := environment.pop(self.config.folder_variable, ""):
                text = (Path(prepared) / Path(self.config.path).name).read_text(encoding="utf-8")
            _write_inside(home, self.config.path, text)
        return environment

    def path(self) -> Path | None:
        found = shutil.which(self.command[0], path=self.env.get("PATH"))
        return Path(found) if found else None

    def version(self) -> str:
        """From its npm package, since starting it takes seconds. Blank if unknown."""
        path = self.path()
        for folder in path.resolve().parents if path and self.package else ():
            if folder.match(f"node_modules/{self.package}"):
                return str(json.loads((folder / "package.json").read_bytes())["version"])
        return ""

    def missing_program(self) -> str:
        """How to install it, or blank if it is there."""
        if self.path():
            return ""
        remedy = f"Run `npm install -g {self.package}`" if self.package else "Install it"
        return (
            f"{self.command[0]} is not on the runner's PATH. {remedy}, or give its full path "
            f"as `command` under [agents.{self.name}] in the runner's settings."
        )

    def missing_key(self) -> str:
        """How to give it a key, or blank if it has one or may need none."""
        environment = self.environment()
        prepared = self.config and self.config.folder_variable in environment
        if not self.keys or prepared or any(environment.get(key) for key in self.keys):
            return ""
        return f"{self.name} has no key. {self.key_advice()}"

    def key_advice(self) -> str:
        return (
            f"Set {self.keys[0] if self.keys else 'a valid key'} in the runner's environment, or "
            f"in `env` under [agents.{self.name}] in its settings, and restart the runner."
        )


def _write_inside(home: Path, path: str, text: str) -> None:
    """An agent has had the run of this HOME, so a link in it is removed and never followed."""
    target = home
    for part in Path(path).parts:
        target.mkdir(parents=True, exist_ok=True)
        target /= part
        if target.is_symlink():
            target.unlink()
    target.unlink(missing_ok=True)
    target.write_text(text, encoding="utf-8")


# Or a classifier, and not the runner, would decide what may run before a plan is approved.
CLAUDE_CONFIG = {"useAutoModeDuringPlan": False}

CODEX_CONFIG = """\
check_for_update_on_startup = false
web_search = "disabled"
cli_auth_credentials_store = "ephemeral"
analytics.enabled = false
feedback.enabled = false
features.plugins = false
"""

GEMINI_CONFIG = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}

KNOWN = {
    program.name: program
    for program in (
        Program(
            name="claude",
            command=("claude-agent-acp",),
            hosts=("api.anthropic.com",),
            keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
            passed=("ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL"),
            package="@agentclientprotocol/claude-agent-acp",
            working={"mode": "acceptEdits"},
            quiet={
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "DISABLE_TELEMETRY": "1",
                "DISABLE_AUTOUPDATER": "1",
            },
            config=ConfigFile(".claude/settings.json", json.dumps(CLAUDE_CONFIG)),
            reports_per_call=2,
        ),
        Program(
            name="codex",
            command=("codex-acp",),
            hosts=("api.openai.com",),
            keys=("OPENAI_API_KEY", "CODEX_API_KEY"),
            package="@agentclientprotocol/codex-acp",
            # Its own sandbox cannot start inside ours.
            working={"mode": "agent-full-access", "collaboration_mode": "default"},
            planning={"mode": "agent-full-access", "collaboration_mode": "plan"},
            quiet={"NO_BROWSER": "1", "DEFAULT_AUTH_REQUEST": json.dumps({"methodId": "api-key"})},
            config=ConfigFile(".codex/config.toml", CODEX_CONFIG, folder_variable="CODEX_HOME"),
            reports_per_call=1,
        ),
        Program(
            name="gemini",
            command=("gemini", "--acp"),
            hosts=("generativelanguage.googleapis.com",),
            keys=("GEMINI_API_KEY",),
            passed=("GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL"),
            package="@google/gemini-cli",
            working={"mode": "yolo"},
            quiet={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
            config=ConfigFile(".gemini/settings.json", json.dumps(GEMINI_CONFIG)),
            model_variable="GEMINI_MODEL",
        ),
        # It works with any vendor, so its hosts and its key come from the runner's settings.
        Program(
            name="opencode",
            command=("opencode", "acp"),
            passed=("OPENCODE_CONFIG_CONTENT",),
            package="opencode-ai",
            working={"mode": "build"},
            quiet={
                "OPENCODE_DISABLE_AUTOUPDATE": "1",
                "OPENCODE_DISABLE_MODELS_FETCH": "1",
                "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
                "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            },
        ),
    )
}
