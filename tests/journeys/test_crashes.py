"""Kill the board, or the runner, at each step between a claim and its pull request."""

from uuid import uuid4

import psutil
import pytest

from backlog.simulator.faults import Stall
from tests.journeys.holds import Gates, Proxy
from tests.journeys.team import Team
from tests.processes import PATIENCE_SECONDS, wait_until

pytestmark = pytest.mark.slow

STEPS = (
    "claimed but unanswered",
    "cloning",
    "setup",
    "working",
    "waiting for approval",
    "checking",
    "pushing",
    "pushed but unanswered",
    "pushed but unreported",
    "reported but unopened",
    "opened but unanswered",
)


class HeldTeam(Team):
    # The board offers no plan approval for an agent that an admin added.
    agent = "claude"

    def set_up_holds(self):
        gates = self.gates = Gates(self.folder / "gates")
        self.proxy = self.enter_context(Proxy(self.url))
        self.callback(self.release)
        self.runner = self.set_up_scripted(
            *("--setup", gates.command("setup"), "--check", gates.command("checking")),
            url=self.proxy.url,
        )
        hook = f"[uploadpack]\npackObjectsHook = {gates.command('cloning')}\n"
        (self.runner.home / ".gitconfig").write_text(hook)

    def hold(self, step, task):
        """Gives a test of whether the task has got that far."""
        github, forever = self.github, Stall(PATIENCE_SECONDS)
        match step:
            case "claimed but unanswered":
                return self.proxy.hold(answer=task)
            case "cloning":
                self.remote.push("trunk", {"news.txt": task})
                return self.gates.close(step)
            case "waiting for approval":
                return lambda: self.assistant.call("list_stuck_sessions")["sessions"]
            case "pushing" | "pushed but unanswered":
                hook = "pre-receive" if step == "pushing" else "post-receive"
                self.remote.hook(hook, self.gates.command(hook))
                return self.gates.close(hook)
            case "pushed but unreported":
                return self.proxy.hold(request='"stage":"finished"')
            case "reported but unopened":
                github.inject(forever, on="list_pulls", times=None)
                return lambda: any(task in call.query.get("head", "") for call in github.calls)
            case "opened but unanswered":
                github.inject(forever, on="open_pull", after=True)
                return lambda: any(pull.title == task for pull in github.pulls)
        return self.gates.close(step)

    def release(self):
        self.gates.open()
        self.proxy.open()
        self.github.heal()


@pytest.fixture(scope="module")
def shared_team(tmp_path_factory):
    with HeldTeam(tmp_path_factory.mktemp("crashes")) as team:
        team.set_up_holds()
        yield team


@pytest.fixture
def team(shared_team):
    yield shared_team
    shared_team.release()


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("victim", ["board", "runner"])
def test_nothing_starts_twice_or_is_lost(team, victim, step):
    task, branches = uuid4().hex, team.branches()
    work = f"@write done.txt {task}"
    planned = step == "waiting for approval"
    # An agent that is restarted while its plan waits does the work at its next prompt.
    plan = [f"@later {work}", "@plan Write it."] if planned else []

    is_held = team.hold(step, task)
    script = (*plan, work, f"@run {team.gates.command('working')}")
    session = team.dispatch(*script, title=task, require_plan_approval=planned)
    wait_until(is_held, team.logs)
    assert team.column(session) == "in_progress"

    (team.board if victim == "board" else team.runner).kill()
    team.release()
    (team.start_board if victim == "board" else team.runner.start)()
    if planned:
        team.tell("approve_plan", team.reaches(session, "needs_approval"))
    session = team.reaches(session, "needs_review")

    given, *reminders = team.prompts(task)
    # A runner that died before noting the agent's first word repeats the task, as part of resuming.
    assert len(reminders) <= ((victim, step) == ("runner", "working"))
    assert all(each["session"] == given["session"] for each in reminders)
    [branch] = team.branches() - branches
    [pull] = [pull for pull in team.github.pulls if pull.title == task]
    opened = [c for c in team.github.calls if c.name == "open_pull" and c.body["title"] == task]
    assert len(opened) == 1
    assert (pull.head, pull.url) == (branch, session["pull_request_url"])
    assert "check passed" in pull.body
    assert team.remote.files(branch)["done.txt"] == task
    assert team.remote.git("rev-list", "--count", f"trunk..{branch}") == "1"
    assert team.column(session) == "review"
    assert sum(entry.count("Edited done.txt") for entry in team.log(session)) <= 1 + planned
    assert any(entry.startswith("Check passed") for entry in team.log(session))
    assert not psutil.pid_exists(given["pid"])
