"""What a runner tells the board of its agents, and of how a claim ended."""

import pytest

from backlog.runner.programs import KNOWN, Program


def test_the_summary_is_what_was_said_to_people_and_not_to_the_check(rig):
    prompt = "@write a wrong\n@say Rounded it.\n@later @write a right"
    first = rig.start().assign(prompt, check_command="grep -q right a")
    assert (first.ending().summary, first.ending().changed) == ("Rounded it.", True)
    assert len(rig.prompts()) == 2

    ending = first.again("@say Yes.").ending()
    assert (ending.summary, ending.changed) == ("Yes.", False)


def test_the_reply_to_a_message_is_added_to_the_summary(rig, tmp_path):
    job = rig.start().assign(f"@wait {tmp_path}/go\n@say First.")
    rig.prompted()
    job.tell("@say Second.").heard()
    (tmp_path / "go").touch()
    assert job.ending().summary == "First.\n\nSecond."


@pytest.mark.parametrize(
    ("work", "is_kept"),
    [("@say Hm", False), ("@write a b", True), ("@run git commit --allow-empty -m Mine", True)],
)
def test_a_failure_speaks_of_unpushed_work_only_if_there_is_any(rig, work, is_kept):
    job = rig.start().assign(f"{work}\n@error 401", setup_command="touch from-setup")
    assert (str(rig.clone(job)) in job.ending().failure) == is_kept


@pytest.mark.parametrize(("env", "missing"), [({}, "MODEL_KEY"), ({"MODEL_KEY": "dummy"}, "")])
def test_an_offer_names_the_key_that_it_lacks(rig, monkeypatch, env, missing):
    monkeypatch.setitem(KNOWN, "scripted", Program("scripted", (), keys=("MODEL_KEY",)))
    rig.start(env=env).idle()
    assert rig.board.check_ins[-1].offers[0].missing_key == missing
