"""The real Claude Code and Codex programs, inside the real sandbox, against a scripted model."""

import asyncio
import subprocess
from dataclasses import replace

import psutil
import pytest

from backlog.runner.conversation import AgentFailed, converse
from backlog.runner.messages import Blame, EntryKind, Stage
from backlog.runner.programs import KNOWN
from backlog.runner.sandbox import Sandbox
from tests import requirements
from tests.loops import run_apart
from tests.runner.listening import APPROVE, Listener, until
from tests.runner.scripted_model import (
    INPUT_TOKENS,
    KEY,
    OUTPUT_TOKENS,
    Ask,
    Fail,
    Plan,
    Run,
    Say,
    ScriptedModel,
    Write,
)

pytestmark = pytest.mark.slow
both = pytest.mark.parametrize("job", ["claude", "codex"], indirect=True)
PER_CALL = INPUT_TOKENS + OUTPUT_TOKENS
ANOTHER_MODEL = {"claude": "sonnet", "codex": "gpt-5.6-luna"}


class Job:
    def __init__(self, name, folder, model):
        self.model, self.listener, self.blocked = model, Listener(), []
        self.program = replace(KNOWN[name], **model.agent_settings(name, folder))
        self.sandbox = Sandbox(
            confined=True, folder=folder / "job", hosts=[model.host], on_blocked=self.blocked.append
        )
        self.clone = self.sandbox.clone
        subprocess.run(["git", "init", "--quiet", self.clone], check=True)

    async def talk(self, steps, **options):
        self.model.steps.extend(steps)
        async with converse(
            self.program, self.sandbox, self.listener, silence_seconds=60, **options
        ) as self.conversation:
            return await self.conversation.turn("Do the task.")

    def run(self, *steps, answers=(), **options):
        self.listener.answers = list(answers)
        return run_apart(self.talk(steps, **options))

    def failure(self, *steps, **options):
        with pytest.raises(AgentFailed) as caught:
            self.run(*steps, **options)
        return caught.value


@pytest.fixture
def job(request, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", requirements.agent_tools())
    for program in KNOWN.values():
        for name in program.keys + program.passed:
            monkeypatch.delenv(name, raising=False)
    with ScriptedModel() as model:
        yield Job(request.param, tmp_path, model)


@both
def test_it_works_and_resumes_after_a_restart(job):
    command = "cat a.txt; echo $ANTHROPIC_API_KEY$OPENAI_API_KEY; exit 3"
    words = job.run(Write("a.txt", "hello"), Run(command), Say("It is written."))

    edit, ran, _ = job.listener.entries
    assert words == "It is written."
    assert edit.title == "Edited a.txt"
    assert (ran.command, ran.exit_code) == (command, 3)
    assert "hello\n[redacted]" in ran.output
    assert job.listener.tokens == 3 * PER_CALL
    assert job.program.version()
    assert job.blocked == []
    cost = job.listener.cost_usd
    assert bool(cost) == (job.program.name == "claude")

    job.listener = Listener()
    job.run(Run("touch b.txt"), Say("Again."), resume=job.conversation.session_id)

    assert job.conversation.resumed
    assert job.model.heard("It is written.")
    assert (job.clone / "b.txt").exists()
    assert job.listener.texts(EntryKind.AGENT_MESSAGE) == ["Again."]
    assert job.listener.tokens == 2 * PER_CALL
    if cost:
        # Roughly, since a title may be paid for too. The session's total would be 5/3 of it.
        assert 0 < job.listener.cost_usd < cost * 1.1


@both
def test_it_asks_plans_again_and_works_once_approved(job):
    async def look():
        assert not (job.clone / "a.txt").exists()

    job.listener.on_ask = look
    job.run(
        Ask("Which colour?", ["Red", "Blue"]),
        Ask("Which size?", ["Small", "Large"]),
        Plan("First plan"),
        Plan("Second plan"),
        Write("a.txt", "hello"),
        Run("touch b.txt"),
        answers=["Blue", "Rather enormous", "Add a test", APPROVE],
        plan_first=True,
    )

    stages, entries = zip(*job.listener.asked, strict=True)
    assert stages == (Stage.NEEDS_REPLY,) * 2 + (Stage.NEEDS_APPROVAL,) * 2
    assert entries[0].text.startswith("Which colour?")
    assert entries[0].choices[:2] == ["Red", "Blue"]
    assert [entry.text for entry in entries[2:]] == ["First plan", "Second plan"]
    assert job.model.heard('="Blue"') or job.model.heard('["Blue"]')
    assert job.model.heard("Rather enormous")
    assert job.model.heard("Add a test")
    assert {"a.txt", "b.txt"} <= {path.name for path in job.clone.iterdir()}


@both
def test_a_plan_in_plain_words_waits_too(job):
    job.run(Say("I would write a."), Write("a.txt", "hi"), answers=[APPROVE], plan_first=True)

    assert job.listener.texts(EntryKind.PLAN) == ["I would write a."]
    assert (job.clone / "a.txt").exists()


@pytest.mark.parametrize("job", ["claude"], indirect=True)
def test_claude_is_refused_an_edit_before_approval(job):
    steps = Write("a.txt", "hi"), Run("touch b.txt"), Plan("A plan")
    job.run(*steps, answers=[APPROVE], plan_first=True)

    assert [path.name for path in job.clone.iterdir()] == [".git"]


@pytest.mark.parametrize("job", ["codex"], indirect=True)
def test_codex_which_does_not_ask_is_stopped_by_an_edit_before_approval(job):
    assert "before its plan" in str(job.failure(Write("a.txt", "hi"), plan_first=True))


@pytest.mark.parametrize("job", ["codex"], indirect=True)
@pytest.mark.parametrize("variable", KNOWN["codex"].keys)
def test_codex_needs_only_a_key_and_keeps_it_off_the_disk(job, variable):
    config = job.program.config
    pointed = f'openai_base_url = "http://{job.model.host}/v1"\nmodel = "gpt-5.5"\n{config.text}'
    job.program = replace(job.program, env={variable: KEY}, config=replace(config, text=pointed))

    assert job.run(Say("Hello.")) == "Hello."
    assert job.model.keys == {f"Bearer {KEY}"}
    assert not (job.sandbox.home / ".codex/auth.json").exists()
    assert job.blocked == []


@both
def test_a_model_is_chosen_and_a_lost_session_replaced(job):
    wanted = ANOTHER_MODEL[job.program.name]
    job.run(model=wanted, resume="01a2c218-73f3-7d51-a61e-ea47380c4431")

    assert wanted in job.conversation.models
    assert wanted in job.model.requests[-1]["model"]
    assert not job.conversation.resumed


@both
def test_an_unknown_model_is_refused(job):
    assert ANOTHER_MODEL[job.program.name] in str(job.failure(model="no-such-model"))
    assert job.model.requests == []


@both
def test_a_cancel_ends_its_command_and_leaves_the_session_fit_to_resume(job):
    def sleepers():
        return [p for p in psutil.Process().children(recursive=True) if p.name() == "sleep"]

    async def stop():
        task = asyncio.create_task(job.talk([Run("touch started; sleep 600")]))
        await until(lambda: (job.clone / "started").exists() and sleepers(), seconds=60)
        (sleeper,) = sleepers()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        assert not sleeper.is_running()

    run_apart(stop())
    job.run(resume=job.conversation.session_id)
    assert job.conversation.resumed


@both
@pytest.mark.parametrize(("status", "blame"), [(401, Blame.RUNNER), (429, Blame.QUOTA)])
def test_the_models_refusal_is_a_failure(job, status, blame):
    failure = job.failure(Fail(status))

    assert failure.blame == blame
    assert KEY not in repr([failure, job.listener.entries])
