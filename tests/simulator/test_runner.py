"""The simulated runner, with everything that it says held against the real messages."""

from uuid import uuid4

import pytest

from backlog.runner import messages
from backlog.runner.messages import Assignment, Check, CheckIn, Instruction, Orders, Report, Stage
from backlog.simulator.runner import Refused, RunnerSimulator


class Board:
    """It repeats its orders for ever, so the runner must tell which are new."""

    def __init__(self):
        self.job = uuid4()
        self.start, self.instructions, self.stop = [], [], []
        self.reports, self.holding = [], []
        self.down = False

    def assign(self, **fields):
        usual = {"claim": 1, "agent": "claude", "repo": "acme/shop", "prompt": "Fix it"}
        place = {"job": self.job, "hosts": [], "git_url": "", "branch": "fix", "title": "Fix"}
        self.start.append(Assignment(**usual | place | fields))

    def instruct(self, **fields):
        number = len(self.instructions) + 1
        self.instructions.append(Instruction(job=self.job, claim=1, number=number, **fields))

    def post(self, path, body):
        if self.down:
            return 503, None
        if path == messages.REPORT:
            self.reports.append(Report.model_validate(body, extra="forbid"))
            return 204, None
        assert path == messages.CHECK_IN
        self.holding = CheckIn.model_validate(body, extra="forbid").holding
        orders = Orders(bell=0, start=self.start, instructions=self.instructions, stop=self.stop)
        return 200, orders.model_dump(mode="json")


@pytest.fixture
def board():
    return Board()


@pytest.fixture
def runner(board):
    return RunnerSimulator(board.post, autopilot=1)


@pytest.fixture
def run(board, runner, clock):
    """Let the autopilot go as far as it can, and give the last report."""

    def run_():
        runner.check_in()
        clock.shift(60)
        runner.check_in()
        return board.reports[-1]

    return run_


def test_the_autopilot_waits_for_people_and_fixes_its_check(board, runner, run):
    board.assign(require_plan_approval=True)
    assert run().stage == Stage.NEEDS_APPROVAL
    board.instruct(text="Make it smaller")
    assert run().stage == Stage.NEEDS_APPROVAL
    board.instruct(approves=True)
    question = run()
    assert question.stage == Stage.NEEDS_REPLY
    board.instruct(text=question.entries[0].choices[0])

    last = run()

    assert (last.stage, last.check, last.pushed) == (Stage.FINISHED, Check.PASSED, True)
    assert [r.number for r in board.reports] == list(range(1, last.number + 1))
    checks = [
        r.entries[0].exit_code for r in board.reports if r.stage == Stage.CHECKING and r.entries
    ]
    assert checks == [1, 0]
    assert (last.obeyed, len(runner.sessions[0].messages), board.holding) == (3, 2, [])


def test_a_follow_up_is_a_new_claim_on_the_same_job(board, runner, run):
    board.assign()
    runner.sessions[0].complete(patch="first\n")
    board.assign(claim=2, follow_up="Add a test")

    last = run()

    assert (last.claim, last.stage, last.diff[:6]) == (2, Stage.FINISHED, "first\n")
    assert [job.messages for job in runner.sessions] == [["Add a test"]]


@pytest.mark.parametrize("assigned", [{"prompt": "[sim:fail]"}, {"reported": 4}])
def test_a_tag_or_a_lost_record_fails_the_job(board, run, assigned):
    board.assign(**assigned)
    assert (run().stage, len(board.reports)) == (Stage.FAILED, 1)


def test_a_stop_is_reported_once(board, run):
    board.assign()
    board.stop.append(board.job)
    assert (run().stage, len(board.reports)) == (Stage.STOPPED, 1)


def test_reports_wait_for_the_end_of_a_silence_or_an_outage(board, runner):
    board.assign()
    [job] = runner.sessions
    runner.silent = True
    job.work()
    job.complete()
    runner.silent, board.down = False, True
    with pytest.raises(Refused):
        runner.check_in()
    assert board.reports == []

    board.down = False
    runner.check_in()

    assert [report.stage for report in board.reports] == [Stage.WORKING, Stage.FINISHED]
