"""A job from its claim to its push."""

import os

import pytest

from backlog.runner import work
from backlog.runner.clone import take_diff
from backlog.runner.messages import LONGEST_DIFF, Blame, Check, EntryKind, Stage
from tests.runner.harness import until


def test_a_task_is_set_up_done_checked_and_pushed(rig):
    job = rig.start().assign(
        "@todo [x] Read | Write\n@write cart.py fixed\n@usage 120 0.5\n@say It adds up now.",
        setup_command="echo installing; touch 'from setup' kept; echo more >>README.md",
        check_command="grep fixed cart.py && touch from-check",
        model="large",
    )
    ending = job.ending()

    assert (ending.stage, ending.pushed, ending.check) == (Stage.FINISHED, True, Check.PASSED)
    assert (ending.summary, ending.tokens, ending.cost_usd) == ("It adds up now.", 120, 0.5)
    assert rig.remote.files() == {"README.md": "Shop", "cart.py": "fixed"}
    assert rig.remote.git("log", "--format=%s", "trunk..task") == "Fix the cart total"
    assert (job.latest("base_branch"), job.latest("model")) == ("trunk", "large")
    assert job.latest("base_commit") == rig.remote.tip("trunk")
    assert "+fixed" in job.latest("diff")
    assert len(job.latest("todo")) == 2
    assert [e.output for e in job.entries() if e.command] == ["installing\n", "fixed\n"]
    rig.idle()
    assert rig.board.check_ins[-1].offers[0].models == ["small", "large"]


def test_with_no_change_nothing_is_pushed(rig):
    job = rig.start().assign("@say I fixed it.", setup_command="touch x", check_command="false")
    ending = job.ending()

    assert (ending.stage, ending.pushed, ending.check) == (Stage.FINISHED, False, Check.NOT_RUN)
    assert ending.summary == "I fixed it."
    assert not rig.remote.tip("task")


def test_the_agents_own_commits_count_and_its_hooks_never_run(rig, tmp_path):
    hooks = " ".join(f".git/hooks/{name}" for name in ("pre-commit", "pre-push", "post-commit"))
    job = rig.start().assign(
        "@write a one\n@run git checkout -qb aside && git add a && git commit -qm Mine\n"
        f"@run printf '#!/bin/sh\\ntouch {tmp_path}/ran' | tee {hooks}; chmod +x {hooks}\n"
        "@write made changed\n@write 'odd\" two",
        setup_command="touch made",
    )

    assert job.ending().pushed
    assert set(rig.remote.files()) == {"README.md", "a", "made", "'odd\""}
    assert "Mine" in rig.remote.git("log", "task")
    assert not rig.remote.tip("aside")
    assert not (tmp_path / "ran").exists()
    git_folder = rig.clone(job) / ".git"
    assert {path.stat().st_nlink for path in git_folder.rglob("*") if path.is_file()} == {1}
    assert "url" not in (git_folder / "config").read_text()


def test_a_failing_check_goes_back_with_its_output(rig):
    check = "date +%N >report; cat a; grep -q right a"
    job = rig.start().assign("@write a wrong\n@later @write a right", check_command=check)

    assert job.ending().check is Check.PASSED
    assert "wrong" in rig.prompts()[1]["prompt"]
    assert rig.remote.files() == {"README.md": "Shop", "a": "right"}


def test_a_check_goes_back_three_times_and_then_the_work_is_pushed_anyway(rig):
    ending = rig.start().assign("@write a b", check_command="false").ending()

    assert (ending.stage, ending.pushed, ending.check) == (Stage.FINISHED, True, Check.FAILED)
    assert len(rig.prompts()) == 4


def test_the_diff_shows_while_the_agent_works(rig, tmp_path):
    job = rig.start().assign(f"@write a early\n@wait {tmp_path}/go\n@run git status --short")

    until(lambda: "+early" in (job.latest("diff") or ""))
    (tmp_path / "go").touch()
    job.ending()
    assert job.shows("?? a")


def test_a_long_diff_keeps_the_files_that_fit(tmp_path):
    files = [f"diff --git a/{n} b/{n}\n+{'x' * n}\n" for n in (1, LONGEST_DIFF * 2, 2)]
    (tmp_path / "diff").write_text("".join(files))

    assert take_diff(tmp_path / "diff").startswith(f"{files[0]}{files[2]}\nThis diff is too long")


def test_jobs_share_a_mirror_without_racing(rig):
    rig.start(git_url=str(rig.folder / "{repo}.git"))
    fields = {"repo": "remote", "git_url": "unused"}
    jobs = [rig.assign(f"@write a {n}", branch=f"task-{n}", **fields) for n in range(4)]

    assert [job.ending().failure for job in jobs] == [""] * 4
    assert [rig.remote.files(f"task-{n}")["a"] for n in range(4)] == list("0123")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"git_url": "/nowhere.git"}, "could not fetch"),
        ({"git_url": "ext::touch ran"}, "not allowed"),
        ({"git_url": "--upload-pack=touch ran"}, "could not fetch"),
        ({"base_branch": "gone"}, "no branch"),
        ({"base_branch": "trunk~0"}, "branch's name"),
        ({"branch": "--mirror"}, "branch's name"),
        ({"branch": "task:trunk"}, "branch's name"),
        ({"branch": "trunk"}, "own base"),
        ({"setup_command": "echo no such package; exit 4"}, "no such package"),
        ({"setup_command": "sleep 60"}, "out of time"),
        ({"hosts": ["other.invalid"]}, "model.invalid"),
        ({"may_be_unconfined": False}, "no sandbox"),
        ({"agent": "another"}, "no longer offers"),
        ({"reported": 3}, "lost its record"),
        ({"token_limit": 0}, "limit"),
    ],
)
def test_what_cannot_start_fails_with_its_cause(rig, fields, cause):
    limit = 0.1 if cause == "out of time" else 60
    ending = rig.start(setup_seconds=limit).assign("@write a b", **fields).ending()

    assert ending.stage is Stage.FAILED
    assert cause in ending.failure
    assert not rig.prompts()
    assert not any("ran" in files for _, _, files in os.walk(rig.folder))


@pytest.mark.parametrize(
    ("directive", "blame"),
    [("@error 401", Blame.RUNNER), ("@crash", Blame.TASK), ("@hang", Blame.TASK)],
)
def test_an_agents_failure_is_no_success_and_its_work_is_kept(rig, directive, blame):
    rig.start(silence_seconds=1.5 if directive == "@hang" else 60)
    job = rig.assign(f"@write a b\n{directive}")
    ending = job.ending()

    assert (ending.stage, ending.blame, ending.pushed) == (Stage.FAILED, blame, False)
    assert str(rig.clone(job)) in ending.failure
    assert (rig.clone(job) / "a").exists()


def test_a_program_that_is_not_on_the_path_is_the_runners_trouble(rig):
    ending = rig.start(command=["no-such-agent"]).assign("Hello").ending()

    assert (ending.stage, ending.blame) == (Stage.FAILED, Blame.RUNNER)
    assert "PATH" in ending.failure


def test_a_refused_push_keeps_the_work_for_a_follow_up(rig, monkeypatch):
    monkeypatch.setattr(work, "PUSH_PAUSES", [0])
    hook = rig.remote.hook("pre-receive", "echo see https://me:hunter22@forge.invalid; exit 1")
    job = rig.start().assign("@write a b")
    ending = job.ending()

    assert (ending.stage, ending.pushed) == (Stage.FAILED, False)
    assert "forge.invalid" in ending.failure
    assert "hunter22" not in ending.failure
    hook.unlink()
    assert job.again("Try again").ending().pushed
    assert rig.remote.files()["a"] == "b"


def test_no_key_reaches_the_board(rig):
    rig.start(env={"MODEL_KEY": "dummy-model-key"})
    job = rig.assign("@run env | tee leak", check_command="cat leak")

    assert job.ending().pushed
    assert job.shows("MODEL_KEY")
    assert "dummy-model-key" not in repr(job.reports)


def test_a_turn_that_overspends_is_cancelled(rig, monkeypatch):
    monkeypatch.setattr(work, "OVERSPENT_GRACE_SECONDS", 0)
    ending = rig.start().assign("@write a b\n@usage 5 2\n@hang", cost_limit_usd=1).ending()

    assert (ending.stage, ending.pushed, ending.cost_usd) == (Stage.FAILED, False, 2)
    assert "$1.00" in ending.failure


def test_work_that_ends_over_the_limit_is_delivered_without_another_prompt(rig):
    job = rig.start().assign("@write a b\n@usage 500 0", token_limit=100, check_command="false")
    ending = job.ending()

    assert (ending.stage, ending.pushed, ending.check) == (Stage.FINISHED, True, Check.FAILED)
    assert len(rig.prompts()) == 1
    assert any("limit" in entry.title for entry in job.entries(EntryKind.PROGRESS))
