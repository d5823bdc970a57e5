"""Plans, questions, messages, Stop and follow-ups."""

import shutil
import time

import psutil
import pytest

from backlog.runner import outbox
from backlog.runner.messages import Blame, EntryKind, Stage
from tests.runner.harness import until


def texts(job, kind):
    return [entry.text for entry in job.entries(kind)]


def test_a_plan_is_approved_and_a_question_answered_even_past_a_full_log(rig, monkeypatch):
    monkeypatch.setattr(outbox, "LOG_ENTRIES", 1)
    prompt = "@say Looking\n@plan Add a\n@run echo unseen\n@ask Which? | Red | Blue\n@write a b"
    job = rig.start().assign(prompt, require_plan_approval=True)

    job.reaches(Stage.NEEDS_APPROVAL)
    assert texts(job, EntryKind.PLAN) == ["Add a"]
    job.tell(approves=True).reaches(Stage.NEEDS_REPLY)
    assert job.entries()[-1].choices == ["Red", "Blue"]
    ending = job.tell("Blue").ending()

    assert (ending.pushed, ending.obeyed) == (True, 2)
    assert "Blue" in ending.summary
    assert len(job.entries(EntryKind.PLAN_APPROVED)) == 1
    assert [entry.title for entry in job.entries()].count("The log is full") == 1
    assert not job.shows("unseen")


def test_what_came_before_a_plan_does_not_answer_it(rig, tmp_path):
    job = rig.start().assign(f"@wait {tmp_path}/go\n@plan Add a", require_plan_approval=True)
    rig.prompted()
    job.tell("@write first 1").tell("@write second 2").tell(approves=True).heard()
    (tmp_path / "go").touch()

    job.reaches(Stage.NEEDS_APPROVAL)
    assert not job.entries(EntryKind.PLAN_APPROVED) + job.entries(EntryKind.USER_MESSAGE)
    assert job.tell(approves=True).ending().obeyed == 4
    messages = ["@write first 1", "@write second 2"]
    assert [each["prompt"] for each in rig.prompts()[1:]] == messages
    assert texts(job, EntryKind.USER_MESSAGE) == messages


def test_an_unapproved_plan_stays_so_in_the_next_claim(rig):
    job = rig.start().assign("@plan Add a\n@write a b", require_plan_approval=True)
    job.reaches(Stage.NEEDS_APPROVAL)
    job.stop()

    job.again("@write c d").reaches(Stage.NEEDS_APPROVAL)
    assert not (rig.clone(job) / "c").exists()


def test_stop_ends_every_process_and_pushes_nothing(rig, tmp_path):
    job = rig.start().assign("@write a b\n@run setsid sleep 60 >/dev/null 2>&1 & echo $! >p\n@hang")
    file = rig.clone(job) / "p"
    child = psutil.Process(int(until(lambda: file.exists() and file.read_text())))
    asked = time.monotonic()
    job.stop()
    ending = job.ending()

    assert time.monotonic() - asked < 5
    assert (ending.stage, ending.pushed) == (Stage.STOPPED, False)
    assert str(rig.clone(job)) in ending.failure
    assert not child.is_running()
    assert not rig.remote.tip("task")


def test_a_follow_up_resumes_with_what_others_pushed(rig):
    first = rig.start().assign("@write a one", setup_command="echo ran >>$HOME/setups")
    first.ending()
    theirs = rig.remote.push("task", {"b": "theirs"})
    trunk = rig.remote.push("trunk", {"c": "newer"})
    second = first.again("@run cp b a && git merge --no-commit origin/trunk")

    assert second.ending().pushed
    assert rig.remote.files() == {"README.md": "Shop", "a": "theirs", "b": "theirs", "c": "newer"}
    assert rig.remote.git("log", "-1", "--format=%P", "task") == f"{theirs} {trunk}"
    assert second.latest("base_commit") == trunk
    assert "newer" not in second.latest("diff")
    assert len({each["session"] for each in rig.prompts()}) == 1
    assert texts(second, EntryKind.USER_MESSAGE) == [second.assignment.follow_up]
    assert (rig.clone(first).parent / "home" / "setups").read_text() == "ran\n"


def test_without_its_clone_a_follow_up_starts_afresh_from_the_branch(rig):
    first = rig.start().assign("The task.\n@run echo one >>a", setup_command="! test -e a")
    first.ending()
    rig.idle()
    shutil.rmtree(rig.clone(first).parent)
    second = first.again("@write b two")

    assert second.ending().pushed
    assert second.shows("afresh")
    assert "The task." in rig.prompts()[1]["prompt"]
    assert rig.remote.files() == {"README.md": "Shop", "a": "one\none", "b": "two"}


def test_a_retry_after_a_quota_error_carries_on(rig):
    first = rig.start().assign("@write a b\n@error quota")
    assert (first.ending().stage, first.ending().blame) == (Stage.FAILED, Blame.QUOTA)

    assert first.again(prompt="The task.").ending().pushed
    assert len({each["session"] for each in rig.prompts()}) == 1


def test_a_commit_that_lands_meanwhile_is_never_pushed_over(rig, tmp_path):
    job = rig.start().assign(f"@write a ours\n@wait {tmp_path}/go")
    rig.prompted()
    theirs = rig.remote.push("task", {"a": "theirs"})
    (tmp_path / "go").touch()

    assert "someone else" in job.ending().failure
    assert rig.remote.tip("task") == theirs
    assert job.again("@run git merge -X ours origin/task").ending().stage is Stage.FINISHED
    assert "conflict" in rig.prompts()[1]["prompt"]
    assert theirs in rig.remote.git("log", "task")


@pytest.mark.parametrize("shared", [False, True])
def test_the_agent_may_rewrite_only_its_own_commits(rig, shared):
    first = rig.start().assign("@write a b")
    first.ending()
    before = rig.remote.push("task", {"c": "d"}) if shared else rig.remote.tip("task")
    ending = first.again("@run git commit -q --amend -m Reworded").ending()

    assert ending.stage is (Stage.FAILED if shared else Stage.FINISHED)
    assert (rig.remote.tip("task") == before) is shared
