"""A board that the last release made, with sessions in every phase, carries on under this one."""

import json
import subprocess
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from backlog.moved import FIELDS
from backlog.simulator.copilot import CopilotSimulator
from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.faults import Drop, Status
from backlog.simulator.jules import JulesSimulator
from backlog.states import OPEN, Phase
from tests import released
from tests.conftest import PASSWORD, REPO
from tests.dispatcher.installing import install_tool
from tests.faults.board import WITHOUT_BUDGET
from tests.processes import ROOT, Deployment, postgresql_database, wait_until

pytestmark = pytest.mark.slow

DELIVERED, FAILED = "needs_review in review", "failed in ready"
# By each item's title: how the release leaves it, and how it ends after the upgrade.
COURSES = {
    "On the default branch": ("waiting in ready", DELIVERED),
    "On a chosen branch": ("waiting in ready", DELIVERED),
    "Unsent": ("sending in in_progress", DELIVERED),
    "Unconfirmed": ("sending in in_progress", DELIVERED),
    "Lost on the way": ("sending in in_progress", FAILED),
    "Queued": ("queued in in_progress", DELIVERED),
    "Running": ("running in in_progress", DELIVERED),
    "Out of sight": ("queued in in_progress", DELIVERED),
    "Planned": ("needs_approval in in_progress", DELIVERED),
    "Asking": ("needs_reply in in_progress", DELIVERED),
    "Steered": ("running in in_progress", DELIVERED),
    "Paused": ("paused in in_progress", DELIVERED),
    "In review": (DELIVERED, "merged in done"),
    "Empty-handed": ("done in review", "done in review"),
    "Merged": ("merged in done", "merged in done"),
    "Closed": ("closed in ready", "closed in ready"),
    "Failed": (FAILED, FAILED),
    "Stopped": ("stopped in ready", "stopped in ready"),
    "Stopped unheard": ("stopped in ready", "stopped in ready"),
    "Given up": (FAILED, DELIVERED),
    "Still alive": ("failed in idea", "needs_review in idea"),
    "At Cursor": ("running in in_progress", DELIVERED),
    "Pushed by Cursor": ("done in review", "done in review"),
    "Fix that works": ("running in in_progress", DELIVERED),
    "Fix that fails": ("running in in_progress", DELIVERED),
}
BEFORE = {title: before for title, (before, _) in COURSES.items()}
AFTER = {title: after for title, (_, after) in COURSES.items()}


class Script:
    """Calls the functions of script.py, in a process of the board's own version."""

    def __init__(self, board):
        source = Path(__file__).with_name("script.py").read_text()
        command = [*board.program, "shell", "--no-imports", "--command", source]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        popen = subprocess.Popen(command, env=board.env, cwd=board.folder, **pipes)
        self._process = board.enter_context(popen)

    def __getattr__(self, function):
        def call(*arguments, **options):
            print(f"{function}(*{arguments}, **{options})", file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
            assert answer, f"The script failed in {function}{arguments}."
            return json.loads(answer)

        return call

    def tick_until(self, condition):
        wait_until(lambda: self.tick() or condition(), self.standing)


class Agents(ExitStack):
    def __init__(self):
        super().__init__()
        self.github = self.enter_context(CopilotSimulator())
        self.jules = self.enter_context(JulesSimulator(github=self.github))
        self.cursor = self.enter_context(CursorSimulator(github=self.github))
        self.jules.activity_lists_per_minute = self.cursor.requests_per_minute = None
        self.cursor.rations_repositories = False
        for each in (self.github, self.jules, self.cursor):
            each.add_source(REPO, branches=["main", "dev"])
        self.env = {
            "GITHUB_API_URL": self.github.url,
            "GITHUB_TOKEN": self.github.key,
            "JULES_API_URL": self.jules.url,
            "JULES_API_KEY": self.jules.key,
            "CURSOR_API_URL": self.cursor.url,
            "CURSOR_API_KEY": self.cursor.key,
            "DISPATCHER_POLL_SECONDS": "1",
            "DISPATCHER_IDLE_POLL_SECONDS": "1",
        }

    @property
    def tasks(self):
        return [*self.jules.sessions, *self.cursor.sessions, *self.github.sessions]

    def __getitem__(self, title):
        """The latest task of that name, or None."""
        named = [task for task in self.tasks if task.prompt.lstrip("# ").startswith(f"{title}\n")]
        return named[-1] if named else None

    def pull(self, title):
        return self.github.pull(self[title].pull_request_url)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    source = released.unpack(tmp_path_factory.mktemp("source"))
    return install_tool(source, tmp_path_factory.mktemp("release"))


@pytest.fixture
def agents():
    with Agents() as agents:
        yield agents


@pytest.fixture
def make_board(tmp_path_factory, agents):
    with ExitStack() as stack:

        def make(database):
            url = stack.enter_context(postgresql_database()) if database == "postgresql" else ""
            folder = tmp_path_factory.mktemp("board")
            env = agents.env | {"DATABASE_URL": url, "PYTHONPATH": str(ROOT)}
            board = stack.enter_context(Deployment(folder, **env))
            board.program = [*WITHOUT_BUDGET, "manage"]
            return board

        yield make


@pytest.fixture
def make_old_board(make_board, release, agents):
    """Gives the board, its script, and all of its rows."""

    def make(database):
        board = make_board(database)
        board.program, board.env["PYTHONPATH"] = [release], ""
        board.run("user", "add", "admin", "--role", "admin", "--password-stdin", stdin=PASSWORD)
        script = Script(board)
        fill(script, agents)
        assert script.standing() == BEFORE
        fields = script.fields()
        rows = script.rows(fields)
        sessions = rows["AgentSession"]
        assert {session["phase"] for session in sessions} == set(Phase.values)
        for field in (*FIELDS, "steered_at", "watch_until"):
            assert any(session[field] for session in sessions), f"No session has {field} set."
        return board, fields, rows

    return make


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_board_is_migrated_whole_and_carries_on(make_old_board, agents, database):
    board, fields, rows = make_old_board(database)

    board.program, board.env["PYTHONPATH"] = [*WITHOUT_BUDGET, "manage"], str(ROOT)
    board.run("migrate")

    script = Script(board)
    assert script.rows(fields) == rows
    carry_on(board, script, agents, AFTER)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_backup_and_an_export_are_taken_whole(make_old_board, make_board, agents, database):
    old, fields, rows = make_old_board("sqlite")
    old.run("backup", "board.sqlite3")
    export = old.folder / "board.json"
    export.write_text(old.run("export").stdout)

    imported = make_board(database)
    imported.run("user", "add", "admin", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    imported.run("import", export)
    again = json.loads(imported.run("export").stdout)
    exported = json.loads(export.read_text())
    assert not list(changes(exported | {"items": []}, again))
    assert {item["title"] for item in exported["items"]} == COURSES.keys()
    for item, arrived in zip(exported["items"], again["items"], strict=True):
        allowed = {"sessions.id", "latest_session_id", "events.session_id"}
        if BEFORE[item["title"]].split()[0] in OPEN:  # An imported session is only history.
            allowed |= {"status", "sessions.phase", "sessions.note"}
            assert arrived["status"] == "ready"
        assert set(changes(item, arrived)) <= allowed

    restored = make_board(database)
    restored.run("restore", old.folder / "board.sqlite3")
    script = Script(restored)
    assert set(changes(rows, script.rows(fields))) == {
        *("Installation.revision", "AgentSession.attempted_at", "AgentSession.read_due_at")
    }
    # A restored board cannot know that this one was not sent after the backup.
    carry_on(restored, script, agents, AFTER | {"Unsent": FAILED})


def fill(old, agents):
    jules = agents.jules
    old.set_up()
    old.pause(True)
    old.dispatch("On the default branch", queue=True)
    old.dispatch("On a chosen branch", queue=True, branch="dev")
    for title in list(COURSES)[6:]:
        agent = "cursor" if "Cursor" in title else "copilot" if "Fix" in title else "jules"
        old.dispatch(title, agent, require_plan_approval=title == "Planned")

    for title in ("Running", "At Cursor", "Stopped unheard"):
        agents[title].work()
    for title in ("In review", "Merged", "Closed", "Fix that works", "Fix that fails"):
        agents[title].complete()
    for title in ("Empty-handed", "Pushed by Cursor"):
        agents[title].complete(pull_request=False)
    for title in ("Asking", "Steered"):
        agents[title].ask("Which database?")
    agents["Planned"].propose_plan()
    agents["Failed"].fail()
    jules.pause(agents["Paused"])
    agents.pull("Merged").merge()
    agents.pull("Closed").close("Not this way.")
    old.stop("Stopped")
    jules.inject(Status(400), on="archive")
    old.stop("Stopped unheard")
    for title in ("Given up", "Still alive"):
        old.backdate(title, "attempted_at")
        agents[title].vanish()
    old.tick_until(lambda: old.titles(phase__in=["merged", "closed"]) == ["Closed", "Merged"])
    old.tick_until(lambda: old.titles(phase="failed") == ["Failed", "Given up", "Still alive"])

    old.move("Still alive", "idea")
    agents["Still alive"].vanished = False
    for title in ("Fix that works", "Fix that fails"):
        old.say(title, f"{title}, again")
        agents[f"{title}, again"].work()
    old.tick_until(lambda: old.titles(stray=True))
    jules.state_lags = True
    old.say("Steered", "PostgreSQL.")
    old.backdate("Out of sight", "attempted_at")
    agents["Out of sight"].vanish()
    old.tick_until(lambda: old.titles(not_found_reads__gt=0))

    old.dispatch("Queued")
    old.view("Queued")
    jules.inject(Status(503), on="list_sessions", times=None)
    for title, starts in [("Unconfirmed", True), ("Lost on the way", False)]:
        jules.inject(Drop(), on="create", after=starts)
        old.dispatch(title)
    old.backdate("Lost on the way", "attempted_at")
    old.work_at_once(False)
    old.dispatch("Unsent")
    old.backdate("Unsent", "phase_since")
    jules.heal()


def carry_on(board, script, agents, endings):
    jules = agents.jules
    assert script.titles(is_follow_up=True) == ["Fix that fails", "Fix that works"]
    assert script.titles(uses_default_branch=True) == ["On the default branch"]
    jules.state_lags = False
    for title in ("Given up", "Out of sight"):
        agents[title].vanished = False
    jules.add_source(REPO, default_branch="trunk", branches=["trunk", "main", "dev"])

    server = board.serve()
    script.pause(False)
    script.approve("Planned")
    script.say("Asking", "SQLite.")
    agents.pull("In review").merge()
    agents["Fix that works, again"].complete()
    agents["Fix that fails, again"].fail()
    for title, (before, _) in COURSES.items():
        if "needs_review" in endings[title] and before != DELIVERED and "Fix" not in title:
            wait_until(lambda title=title: agents[title], lambda: server.output).complete()
    wait_until(lambda: script.standing() == endings, script.standing)
    # The release never sent a stop twice, so that is left to a person.
    wait_until(lambda: script.titles(stray=True) == ["Stopped unheard"], script.standing)
    assert not agents["Stopped unheard"].archived
    script.stop("Stopped unheard")
    wait_until(lambda: agents["Stopped unheard"].archived)

    started = Counter(task.prompt.lstrip("# ").partition("\n")[0] for task in agents.tasks)
    never = {"Lost on the way"} | ({"Unsent"} if endings["Unsent"] == FAILED else set())
    follow_ups = ["Fix that works, again", "Fix that fails, again"]
    assert started == Counter([*COURSES.keys() - never, *follow_ups])
    assert [text for task in jules.sessions for text in task.messages] == ["SQLite.", "PostgreSQL."]
    assert jules.count("approve_plan") == 1
    assert agents["On the default branch"].branch == "trunk"
    assert agents["On a chosen branch"].branch == "dev"
    assert server.stop() == 0
    assert "Traceback" not in server.output


def changes(old, new, path=""):
    """The path to each value that is lost or different. Additions are no change."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from changes(value, new.get(key, "lost"), f"{path}.{key}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list) and len(new) >= len(old):
        for pair in zip(old, new, strict=False):
            yield from changes(*pair, path)
    elif old != new:
        yield path
