"""A machine that runs `dispatcher runner start`, with a HOME and an environment of its own."""

import json
import os
import sys
from uuid import uuid4

from tests.processes import DISPATCHER, Process
from tests.runner.harness import AGENT

SCRIPTED = "scripted"
ADD_SCRIPTED = ["agent", "add", SCRIPTED, "--label", "Scripted", "--recipient", "nobody"]
# As a service has: no key, proxy or setting of whoever runs the tests.
INHERITED = ("PATH", "LANG", "PYTHONDONTWRITEBYTECODE", "SSL_CERT_DIR")


def scripted_agent(prompts, name=SCRIPTED):
    """Its table for the runner's settings. It notes each prompt in the file `prompts`."""
    return (
        f"[agents.{name}]\n"
        f"command = {json.dumps([sys.executable, '-IS', str(AGENT)])}\n"
        'hosts = ["model.invalid"]\n'
        f"env.SCRIPTED_AGENT_PROMPTS = {json.dumps(str(prompts))}\n"
    )


class Machine:
    def __init__(self, deployment, name, *, url, token, remote, agents, sandbox=False, **env):
        self.deployment, self.name, self.sandbox = deployment, name, sandbox
        self.folder = deployment.folder / name
        self.home, self.work_dir = self.folder / "home", self.folder / "work"
        self.home.mkdir(parents=True)
        self.config = self.folder / "settings" / "runner.toml"
        self.config.parent.mkdir()
        settings = {
            "work_dir": str(self.work_dir),
            "git_url": str(remote.path),
            "min_free_gb": 0,
            "readable": [str(AGENT.parent)],
        }
        lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
        self.config.write_text("\n".join([*lines, agents]))
        self.env = {
            **{name: os.environ[name] for name in INHERITED if name in os.environ},
            "HOME": str(self.home),
            "DISPATCHER_DATA_DIR": str(deployment.data_dir),
            "DISPATCHER_URL": url,
            "DISPATCHER_RUNNER_TOKEN": token,
            **env,
        }

    def start(self):
        """Returns once the board has heard from it."""
        command = [*DISPATCHER, "runner", "start", "--config", self.config]
        command += [] if self.sandbox else ["--no-sandbox"]
        self.process = Process(command, env=self.env, log=self.folder / f"{uuid4().hex}.log")
        self.deployment.callback(self.process.kill)
        self.process.wait_for("Working for the board")
        return self

    def kill(self):
        self.process.kill()
