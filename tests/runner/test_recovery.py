"""A board that is away, a runner that restarts, and a disk that fills."""

import errno
import os
import shutil
from pathlib import Path

import psutil
import pytest
import time_machine

from backlog.runner import board, job
from backlog.runner.disk import Disk
from backlog.runner.messages import REPORT, Blame, Check, Stage
from backlog.runner.record import Record
from backlog.runner.settings import Mistake, read_settings
from tests.loops import run_apart
from tests.runner.harness import until


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(board, "RETRY_SECONDS", [0.05])


def test_reports_outlast_the_boards_absence_and_a_restart(rig):
    rig.board.refuse = lambda path, body: 503 if path == REPORT else None
    claim = rig.start().assign("@say One\n@write a b\n@say Two")
    until(lambda: (kept := Record.read(rig.job_folder(claim))) and kept.claim.ending)
    rig.leave()
    assert rig.board.check_ins[-1].leaving
    rig.board.refuse = lambda path, body: None
    rig.start()

    assert claim.ending().pushed
    assert [report.number for report in claim.reports] == list(range(1, len(claim.reports) + 1))
    assert claim.shows("One")
    assert len(rig.prompts()) == 1
    assert len({state.instance for state in rig.board.check_ins}) == 1


def test_a_refused_report_does_not_hold_up_the_ending(rig):
    rig.board.refuse = lambda path, body: 400 if path == REPORT and b"Poison" in body else None

    assert rig.start().assign("@write a b\n@say Poison").ending().pushed


def test_a_claim_that_is_offered_again_only_repeats_its_ending(rig):
    claim = rig.start().assign("@write a b")
    claim.ending()
    rig.idle()
    ending = rig.board.offer(claim.assignment.model_copy(update={"reported": 90})).ending()

    assert (ending.stage, ending.pushed) == (Stage.FINISHED, True)
    assert len(rig.prompts()) == 1


def test_a_later_claim_outranks_one_under_way(rig):
    first = rig.start().assign("@hang")
    agent = psutil.Process(rig.prompted()["pid"])
    later = first.assignment.model_copy(update={"claim": 2, "follow_up": "@write a b"})

    assert rig.board.offer(later).ending().pushed
    assert not agent.is_running()


def test_a_removed_runner_ends_its_jobs_and_keeps_their_work(rig):
    conflicts = [409, 409]
    rig.board.refuse = lambda path, body: conflicts and conflicts.pop()
    claim = rig.start().assign("@write a b\n@hang")
    agent = psutil.Process(rig.prompted()["pid"])
    until((rig.clone(claim) / "a").exists)
    rig.board.refuse = lambda path, body: 401
    rig.board.ring()
    rig.thread.join()

    assert isinstance(rig.error, Mistake)
    assert not agent.is_running()
    assert (rig.clone(claim) / "a").exists()


def interrupted(rig):
    claim = rig.start().assign("The task.\n@write a b\n@hang")
    until(lambda: claim.entries())
    rig.leave()
    return claim


def test_a_restart_resumes_the_conversation(rig):
    claim = interrupted(rig)
    rig.start()

    assert claim.ending().pushed
    first, second = rig.prompts()
    assert first["session"] == second["session"]
    assert "The task." not in second["prompt"]


@pytest.mark.parametrize("change", ["corrupt session", "wider hosts", "stop", "crash loop"])
def test_what_must_not_resume_ends_without_a_second_start(rig, change):
    claim = interrupted(rig)
    if change == "corrupt session":
        for file in (rig.clone(claim).parent / "home" / ".scripted-agent").iterdir():
            file.write_text("{")
    elif change == "stop":
        claim.stop()
    elif change == "crash loop":
        kept = Record.read(rig.job_folder(claim))
        kept.claim.restarts = job.MOST_RESTARTS + 1
        kept.save()
    rig.start(allow_hosts=["wider.invalid"] * (change == "wider hosts"))

    assert claim.ending().stage is (Stage.STOPPED if change == "stop" else Stage.FAILED)
    assert len(rig.prompts()) == 1
    assert (rig.clone(claim) / "a").exists()


def test_a_plan_waits_through_a_restart(rig):
    claim = rig.start().assign("@plan Add a", require_plan_approval=True)
    claim.reaches(Stage.NEEDS_APPROVAL)
    rig.leave()
    seen = len(rig.board.check_ins)
    rig.start()
    until(lambda: len(rig.board.check_ins) > seen)

    assert claim.reports[-1].stage is Stage.NEEDS_APPROVAL
    assert claim.tell(approves=True).ending().stage is Stage.FINISHED
    assert [each["mode"] for each in rig.prompts()] == ["plan", "default"]


def test_a_full_disk_fails_the_job_and_still_says_so(rig, monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    claim = rig.start().assign(f"@write a b\n@wait {tmp_path}/go")
    rig.prompted()
    monkeypatch.setattr(Path, "replace", full)
    (tmp_path / "go").touch()
    ending = claim.ending()

    assert (ending.stage, ending.blame) == (Stage.FAILED, Blame.RUNNER)
    assert "disk is full" in ending.failure
    assert claim.entries()


def test_below_the_floor_the_runner_says_why_it_takes_no_work(rig):
    rig.start(min_free_gb=shutil.disk_usage(rig.folder).free / 10**9 + 100).idle()

    assert "GB free" in rig.board.check_ins[-1].problem


def test_tidying_spares_unpushed_work_until_the_announced_time(rig):
    pushed = rig.start().assign("@write a b")
    failed = rig.assign("@write a b\n@crash", branch="other")
    pushed.ending()
    kept_until = failed.ending() and Record.read(rig.job_folder(failed)).kept_until
    assert f"{kept_until:%Y-%m-%d %H:%M}" in failed.ending().failure
    rig.idle()
    rig.leave()

    def tidy(**settings):
        rig.configure(**settings)
        disk = Disk(read_settings(rig.config), in_use=set)
        run_apart(disk.tidy())
        left = rig.clone(pushed), rig.clone(failed), *rig.work_dir.glob("mirrors/*")
        return [path.exists() for path in left], bool(disk.problem())

    assert tidy() == ([True, True, True], False)
    assert tidy(max_disk_gb=0, keep_days=0) == ([False, True], True)
    with time_machine.travel(kept_until):
        assert tidy() == ([False, False], False)
    assert not list(rig.work_dir.glob("trash*"))


def test_a_lock_that_a_killed_git_left_does_not_block_the_mirror(rig):
    rig.start().assign("Look").ending()
    [mirror] = rig.work_dir.glob("mirrors/*")
    (mirror / "refs/heads/trunk.lock").touch()
    tip = rig.remote.push("trunk", {"new": "file"})
    claim = rig.assign("Look again")

    assert claim.ending().stage is Stage.FINISHED
    assert claim.latest("base_commit") == tip


@pytest.mark.slow
@pytest.mark.parametrize("step", ["setup", "turn", "check", "pre-receive", "post-receive"])
def test_a_runner_killed_at_any_step_finishes_the_job_once(rig, tmp_path, step):
    pid = tmp_path / "pid"
    stall = f"test -e {pid} || {{ echo $$ >{pid}; sleep 60; }}"
    at = {step: stall}
    if step.endswith("receive"):
        rig.remote.hook(step, stall)
    runner = rig.spawn()
    claim = rig.assign(
        f"The task.\n@run echo once >>a\n@run {at.get('turn', 'true')}",
        setup_command=at.get("setup", ""),
        check_command=f"touch report; {at.get('check', '')}",
    )
    stalled = psutil.Process(int(until(lambda: pid.exists() and pid.read_text())))
    if step == "turn":
        until(claim.entries)
    runner.kill()
    rig.spawn()
    ending = claim.ending()

    assert (ending.stage, ending.pushed, ending.check) == (Stage.FINISHED, True, Check.PASSED)
    assert rig.remote.files() == {"README.md": "Shop", "a": "once"}
    assert sum("The task." in each["prompt"] for each in rig.prompts()) == 1
    assert not stalled.is_running() or stalled.status() == psutil.STATUS_ZOMBIE


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["output", "words", "commands", "line"])
def test_a_flood_of_log_is_capped_and_costs_little_memory(rig, kind):
    runner = rig.spawn()
    claim = rig.assign(f"@flood 100 {kind}\n@write a b")
    process, sizes = psutil.Process(runner.popen.pid), []
    until(lambda: sizes.append(process.memory_info().rss) or claim.ended, patience=600)

    assert claim.ending().pushed
    assert sum(len(report.model_dump_json()) for report in claim.reports) < 7_000_000
    assert max(sizes) < 80 * 2**20
