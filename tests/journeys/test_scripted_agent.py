"""The scripted agent's work, through real `serve` and `runner start` processes."""

import psutil
import pytest

from tests.journeys.machine import SCRIPTED
from tests.journeys.team import Team
from tests.processes import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path) as team:
        yield team


def add_runner(team, name):
    [token] = team.run(["runner", "add", name])
    return team.machine(name, token).start()


def test_from_an_assistants_dispatch_to_a_pull_request(team):
    team.set_up_scripted("--check", "grep -q rounded total.txt")

    session = team.dispatch("@write total.txt rounded", "@say Each line is rounded.")
    session = team.reaches(session, "needs_review")

    [pull] = team.github.pulls
    assert (pull.url, pull.base, pull.draft) == (session["pull_request_url"], "trunk", False)
    assert "Each line is rounded." in pull.body
    assert "check passed" in pull.body
    assert team.remote.files(pull.head) == {"README.md": "Shop", "total.txt": "rounded"}
    assert team.column(session) == "review"


def test_a_follow_up_resumes_on_its_runner_and_starts_afresh_on_another(team):
    first = team.set_up_scripted()
    session = team.reaches(team.dispatch("@say The task.", "@write a.txt 1"), "needs_review")
    add_runner(team, "second")

    def follow_up(message):
        team.reaches(team.tell("send_message", session, message=message), "needs_review")
        [given] = team.prompts(message)
        return given

    [task], resumed = team.prompts("The task."), follow_up("@write b.txt 2")
    assert (resumed["session"], resumed["prompt"]) == (task["session"], "@write b.txt 2")
    assert not any("afresh" in entry for entry in team.log(session))

    assert first.process.stop() == 0
    afresh = follow_up("@run cat b.txt > c.txt")
    assert afresh["session"] != task["session"]
    assert "The task." in afresh["prompt"]
    assert any("afresh" in entry for entry in team.log(session))

    [pull] = team.github.pulls
    assert team.branches() == {"trunk", pull.head}
    files = team.remote.files(pull.head)
    assert [files[name] for name in ("a.txt", "b.txt", "c.txt")] == ["1", "2", "2"]
    assert team.column(session) == "review"


def test_removing_a_runner_ends_its_task_and_no_other_takes_it_unasked(team):
    first, go = team.set_up_scripted(), team.folder / "go"
    session = team.dispatch("@write a.txt 1", f"@wait {go}")
    [given] = wait_until(lambda: team.prompts("@wait"), team.logs)
    add_runner(team, "second")

    team.run(["runner", "remove", "first"])

    assert "removed" in team.reaches(session, "failed")["note"]
    assert team.column(session) == "ready"
    assert first.process.wait() != 0
    assert "token" in first.process.output
    assert not psutil.pid_exists(given["pid"])
    assert list(first.work_dir.glob("jobs/*/work/clone/a.txt"))
    assert (team.prompts("@wait"), team.branches()) == ([given], {"trunk"})

    go.touch()
    again = team.assistant.call("dispatch_item", item_id=session["item_id"], agent=SCRIPTED)
    team.reaches(again, "needs_review")
    assert len(team.github.pulls) == 1
