"""A real board and real runners, with a bare git remote and the simulated GitHub.

with Team(tmp_path) as team:
    team.set_up_scripted()
    session = team.dispatch("@write a.txt hello")
    team.reaches(session, "needs_review")
"""

import json
from contextlib import ExitStack

from backlog.simulator.github import GitHubSimulator
from tests.conftest import PASSWORD, REPO
from tests.dispatcher.journeys import assistant_at
from tests.journeys.commands import run_together
from tests.journeys.machine import ADD_SCRIPTED, SCRIPTED, Machine, scripted_agent
from tests.processes import Deployment, free_port, wait_until
from tests.runner.harness import Remote

ENDED = ("needs_review", "done", "failed", "stopped")


class Team(ExitStack):
    # What the scripted agent goes by.
    agent = SCRIPTED

    def __init__(self, folder):
        super().__init__()
        self.env = {}
        self.folder, self.port, self.machines = folder, free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        with ExitStack() as stack:
            self.remote = Remote(self.folder)
            self.github = stack.enter_context(GitHubSimulator(key="the-boards-github-token"))
            self.github.add_source(REPO, default_branch="trunk")
            self.deployment = stack.enter_context(
                Deployment(
                    self.folder,
                    GITHUB_API_URL=self.github.url,
                    GITHUB_TOKEN=self.github.key,
                    DISPATCHER_POLL_SECONDS="1",
                    **self.env,
                )
            )
            self.start_board()
            self.push(stack.pop_all())
        return self

    def start_board(self):
        self.board = self.deployment.serve(port=self.port)

    def run(self, *commands):
        return run_together(self.deployment, *commands, stdin=PASSWORD)

    def set_up(self, *commands):
        """An admin with an assistant, then the commands. Gives what the last one prints."""
        _, token, *printed = self.run(
            ["user", "add", "admin", "--role", "admin", "--password-stdin"],
            ["token", "create", "admin"],
            *commands,
        )
        self.assistant = self.enter_context(assistant_at(self.url, token))
        return printed[-1]

    def set_up_scripted(self, *repo_settings, **options):
        """The scripted agent on one runner, with consent. Gives that runner's machine."""
        enable = ["agent", "enable", self.agent, "--daily", "1000"]
        token = self.set_up(ADD_SCRIPTED, enable, ["runner", "add", "first"])
        machine = self.machine("first", token, **options).start()
        self.run(
            ["consent", "grant", REPO, "--agent", self.agent], ["repo", "set", REPO, *repo_settings]
        )
        return machine

    def machine(self, name, token, **options):
        usual = {"url": self.url, "agents": scripted_agent(self.folder / "prompts", self.agent)}
        machine = Machine(self.deployment, name, token=token, remote=self.remote, **usual | options)
        self.machines.append(machine)
        return machine

    def dispatch(self, *lines, title="Fix the cart total", **options):
        task = {"prompt": "\n".join(lines), "title": title, "repo": REPO, "agent": self.agent}
        return self.assistant.call("create_session", **task, **options)

    def tell(self, tool, session, **arguments):
        return self.assistant.call(tool, session_id=session["id"], **arguments)

    def reaches(self, session, phase):
        """The session, once it is in that phase. Ending in another fails at once."""

        def arrived():
            now = self.tell("wait_for_session", session, wait_seconds=1)
            assert now["phase"] == phase or now["phase"] not in ENDED, (now, self.logs())
            return now if now["phase"] == phase else None

        return wait_until(arrived, lambda: f"{self.tell('get_session', session)}\n{self.logs()}")

    def column(self, session):
        return self.assistant.call("get_item", item_id=session["item_id"])["status"]

    def log(self, session):
        pages = self.assistant.pages("list_activities", session_id=session["id"])
        return [entry["text"] for page in pages for entry in page["activities"]]

    def prompts(self, containing):
        """Those that the scripted agent was given, on any runner."""
        file = self.folder / "prompts"
        given = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        return [each for each in given if containing in each["prompt"]]

    def branches(self):
        return set(self.remote.git("branch", "--format=%(refname:short)").split())

    def logs(self):
        processes = [self.board, *(machine.process for machine in self.machines)]
        return "\n".join(process.output[-3000:] for process in processes)
