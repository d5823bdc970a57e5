"""A conversation with the scripted agent, over real pipes and with no sandbox."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from acp import schema
from pydantic import TypeAdapter

from backlog.runner import transcript
from backlog.runner.conversation import AgentFailed, converse
from backlog.runner.messages import LONGEST_TEXT, Blame, EntryKind, Stage, StepStatus
from backlog.runner.programs import Program
from backlog.runner.questions import questions_in
from backlog.runner.sandbox import Sandbox
from backlog.runner.wire import Wire
from tests.loops import run_apart
from tests.processes import ROOT
from tests.runner.listening import APPROVE, Listener, until

AGENT = (sys.executable, "-IS", str(Path(__file__).with_name("scripted_agent.py")))
KEY = "sk-dummy-0123456789"


class Job:
    def __init__(self, folder):
        self.sandbox = Sandbox(confined=False, folder=folder)
        self.clone = self.sandbox.clone
        self.record = folder / "prompts"
        env = {"SCRIPTED_AGENT_PROMPTS": str(self.record), "MODEL_API_KEY": KEY}
        self.program = Program("scripted", AGENT, env=env)
        self.listener = Listener()

    def open(self, silence_seconds=20, **options):
        return converse(
            self.program, self.sandbox, self.listener, silence_seconds=silence_seconds, **options
        )

    def run(self, *prompts, answers=(), **options):
        """The last words of the last turn."""

        async def talk():
            async with self.open(**options) as self.conversation:
                return [await self.conversation.turn(prompt) for prompt in prompts][-1]

        self.listener.answers = list(answers)
        return run_apart(talk())

    def failure(self, *prompts, **options):
        with pytest.raises(AgentFailed) as caught:
            self.run(*prompts, **options)
        return caught.value

    def prompts(self):
        return [json.loads(line) for line in self.record.read_text().splitlines()]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_work_is_logged_in_order(job):
    words = job.run(
        "@say Let me look.\n@todo [x] Look | [>] Write | Test\n@write src/a.txt hello\n"
        "@run cat src/a.txt; exit 4\n@say It is written."
    )

    look, edit, command, written = job.listener.entries
    assert (look.text, written.text, words) == ("Let me look.", "It is written.", "It is written.")
    assert edit.title == "Edited src/a.txt"
    assert (command.command, command.output) == ("cat src/a.txt; exit 4", "hello\n")
    assert command.exit_code == 4
    assert [step.status for step in job.listener.steps] == list(StepStatus)[::-1]
    assert job.listener.edits == 2


def test_words_and_a_slow_command_are_logged_while_the_turn_goes_on(job, monkeypatch):
    monkeypatch.setattr(transcript, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(transcript, "SLOW_SECONDS", 0.01)
    waiting = "until [ -e end ]; do sleep 0.01; done"

    async def talk():
        async with job.open() as conversation:
            turn = asyncio.create_task(conversation.turn(f"@say Hello\n@wait go\n@run {waiting}"))
            await until(lambda: job.listener.texts(EntryKind.AGENT_MESSAGE) == ["Hello"])
            (job.clone / "go").touch()
            await until(lambda: job.listener.entries[-1].command == waiting)
            (job.clone / "end").touch()
            await turn

    run_apart(talk())
    assert [entry.exit_code for entry in job.listener.entries if entry.command] == [None, 0]


def test_long_text_keeps_its_start_and_end_and_says_that_it_was_cut(job):
    words = job.run(f"@run seq 100000\n@say start{'x' * 100_000}end")

    output = job.listener.entries[0].output
    assert (output[:4], output[-7:]) == ("1\n2\n", "100000\n")
    assert (words[:5], words[-3:]) == ("start", "end")
    assert "left out" in output
    assert "left out" in words
    assert len(words) <= LONGEST_TEXT


@pytest.mark.parametrize("kind", ["line", "request"])
def test_an_enormous_message_is_left_out_and_the_turn_goes_on(job, kind):
    assert job.run(f"@flood 2 {kind}\n@say Still here") == "Still here"
    assert "left out" in job.listener.entries[0].title


def test_the_key_is_in_nothing_that_is_passed_on(job):
    failure = job.failure(
        f"@say {KEY}\n@run echo $MODEL_API_KEY {KEY}\n@todo {KEY}\n@plan {KEY}\n@write {KEY} x\n"
        f"@ask {KEY}? | {KEY}\n@error Bad {KEY}",
        answers=["x"],
    )

    everything = repr([job.listener.entries, job.listener.steps, failure])
    assert KEY not in everything
    assert everything.count("[redacted]") >= 9


def test_a_key_is_caught_wherever_it_is_split_or_the_text_is_cut():
    for padding in range(150):
        excerpt = transcript.Excerpt(200, [KEY])
        for character in f"{'.' * padding}{KEY}{'.' * (150 - padding)}":
            excerpt.add(character)
        assert "sk-" not in str(excerpt)
        assert "789" not in str(excerpt)


def test_nothing_is_written_until_the_plan_is_approved(job):
    async def look():
        assert not (job.clone / "a.txt").exists()

    job.listener.on_ask = look
    job.run("@plan Write a\n@write a.txt hi", answers=["Add a test", APPROVE], plan_first=True)

    (stage, first), (_, second) = job.listener.asked
    assert (stage, first.kind, first.text) == (Stage.NEEDS_APPROVAL, EntryKind.PLAN, "Write a")
    assert "Add a test" in second.text
    assert [prompt["mode"] for prompt in job.prompts()] == ["plan", "plan"]
    assert (job.clone / "a.txt").exists()


@pytest.mark.parametrize("planning", [{"mode": "plan"}, {"mode": "one-that-it-lacks"}])
def test_an_agent_that_offers_no_plan_still_waits_for_approval(job, planning):
    async def look():
        assert not (job.clone / "a.txt").exists()

    job.program = replace(job.program, planning=planning)
    job.listener.on_ask = look
    job.run("@write a.txt hi", "Thanks", answers=["Think again", APPROVE], plan_first=True)

    assert job.listener.texts(EntryKind.PLAN) == ["I would write a.txt."] * 2
    assert "Think again" in job.prompts()[1]["prompt"]
    assert job.prompts()[2]["mode"] == "default"
    assert (job.clone / "a.txt").exists()


def test_a_command_that_needs_leave_does_not_run_before_approval(job):
    job.run("@run touch a.txt\n@plan Nothing", answers=[APPROVE], plan_first=True)
    assert not (job.clone / "a.txt").exists()


def test_a_plan_without_text_is_the_agents_last_message(job):
    job.run("@say First this\n@plan", answers=[APPROVE], plan_first=True)
    assert job.listener.texts(EntryKind.PLAN) == ["First this"]


def test_a_plan_that_nobody_asked_for_is_logged_and_approved(job):
    job.run("@plan Write a\n@write a.txt hi")

    assert (job.listener.texts(EntryKind.PLAN), job.listener.asked) == (["Write a"], [])
    assert (job.clone / "a.txt").exists()


def test_each_question_of_a_form_is_asked_in_turn(job):
    words = job.run(
        "@ask Colour? | Red | Blue && Size? | S | L && Name?", answers=["blue", "Huge", "Ada"]
    )

    assert [(stage, entry.text, entry.choices) for stage, entry in job.listener.asked] == [
        (Stage.NEEDS_REPLY, "Colour?", ["Red", "Blue"]),
        (Stage.NEEDS_REPLY, "Size?", ["S", "L"]),
        (Stage.NEEDS_REPLY, "Name?", []),
    ]
    assert words == "You answered: Blue, Huge, Ada"


@pytest.mark.parametrize(
    ("field", "answer", "filled"),
    [
        ({"type": "boolean"}, "no", {"q": False}),
        ({"type": "boolean"}, "perhaps", None),
        ({"type": "integer"}, "12", {"q": 12}),
        ({"type": "integer"}, "a dozen", None),
        ({"type": "array", "items": {"enum": ["A", "B", "C"]}}, "a, C", {"q": ["A", "C"]}),
        ({"type": "string", "oneOf": [{"const": "r", "title": "Retry"}]}, "Retry", {"q": "r"}),
    ],
)
def test_an_answer_takes_its_fields_type(field, answer, filled):
    (question,) = questions_in("Which?", {"q": field})
    assert question.fill(answer) == filled


def test_a_resumed_session_repeats_neither_its_log_nor_its_spending(job):
    job.run("@say Earlier\n@usage 100 0.5", "@usage 20 0.25")
    first = job.conversation
    assert (first.resumed, job.listener.tokens, job.listener.cost_usd) == (False, 120, 0.75)

    job.listener = Listener()
    job.run("@say Later\n@usage 7 1", resume=first.session_id, plan_first=True, answers=[APPROVE])

    assert (job.conversation.resumed, job.conversation.session_id) == (True, first.session_id)
    assert "Earlier" not in repr(job.listener.entries)
    assert (job.listener.tokens, job.listener.cost_usd) == (7, 1)
    assert job.prompts()[2]["mode"] == "plan"


def test_tokens_are_estimated_before_the_turn_ends(job):
    job.program = replace(job.program, reports_per_call=1)
    job.failure("@usage 100 0\n@usage 150 0\n@crash")
    assert job.listener.tokens == 250


@pytest.mark.parametrize("corrupt", ["{", "{}"], ids=["refused", "crashes the agent"])
def test_a_corrupt_session_is_replaced(job, corrupt):
    sessions = job.sandbox.home / ".scripted-agent"
    sessions.mkdir(parents=True)
    (sessions / "old").write_text(corrupt)

    assert job.run("@say Afresh", resume="old") == "Afresh"
    assert not job.conversation.resumed
    assert job.conversation.session_id != "old"


def test_a_model_is_chosen(job):
    job.run("Go", model="large")

    assert job.prompts()[0]["model"] == job.conversation.model == "large"
    assert job.conversation.models == ["small", "large"]


def test_a_model_that_is_not_offered_is_refused_before_any_prompt(job):
    assert "small, large" in str(job.failure("Go", model="huge"))
    assert not job.record.exists()


@pytest.mark.parametrize(
    ("prompt", "blame", "cause"),
    [
        ("@stop refusal", Blame.TASK, "refused"),
        ("@stop max_tokens", Blame.TASK, "tokens"),
        ("@stop cancelled", Blame.TASK, "cancelled"),
        ("@stop nonsense", Blame.TASK, "not valid"),
        ("@crash", Blame.TASK, "out of cheese"),
        ("@error Something odd", Blame.TASK, "Something odd"),
        ("@error 401", Blame.RUNNER, "[agents.scripted]"),
        ("@say Invalid API key · Fix external API key", Blame.RUNNER, "rejected"),
        ("@error quota", Blame.QUOTA, "quota"),
        ("@say API Error: Request rejected (429)", Blame.QUOTA, "quota"),
    ],
)
def test_a_failure_has_a_cause_and_a_blame(job, prompt, blame, cause):
    failure = job.failure(prompt)
    assert failure.blame == blame
    assert cause in str(failure)


def test_a_summary_that_speaks_of_errors_is_no_failure(job):
    words = "Invalid API key errors now give a 401, and a spent quota a 429."
    assert job.run(f"@say {words}") == words


def test_a_missing_program_comes_with_its_install_command(job):
    job.program = Program("gone", ("no-such-agent",), package="@vendor/agent")
    failure = job.failure("Go")

    assert failure.blame == Blame.RUNNER
    assert "npm install -g @vendor/agent" in str(failure)


def test_a_hang_while_starting_is_the_runners_trouble(job):
    job.program = replace(job.program, env={"SCRIPTED_AGENT_START": "@hang"})
    assert job.failure("Go", silence_seconds=0.1).blame == Blame.RUNNER


@pytest.mark.slow
def test_silence_is_a_hang_unless_a_person_is_being_waited_for(job):
    job.listener.on_ask = lambda: asyncio.sleep(3)
    failure = job.failure("@ask Well?\n@hang", answers=["Yes"], silence_seconds=2)

    assert "said nothing" in str(failure)
    assert job.listener.entries[-1].text == "You answered: Yes"
    assert not psutil.pid_exists(job.prompts()[0]["pid"])


def test_a_crash_is_noticed_while_a_person_is_being_waited_for(job):
    async def kill():
        psutil.Process(job.prompts()[0]["pid"]).kill()
        await asyncio.Event().wait()

    job.listener.on_ask = kill
    assert "exited" in str(job.failure("@ask Well?"))


@pytest.mark.parametrize("directive", ["@wait never", "@hang", "@ask Well?"])
def test_cancelling_the_task_ends_the_agent(job, directive):
    async def work():
        async with job.open() as conversation:
            await conversation.turn(f"@usage 5 0\n{directive}")

    async def stop():
        task = asyncio.create_task(work())
        await until(lambda: job.listener.cost_usd is not None)
        task.cancel()
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()

    job.listener.on_ask = lambda: asyncio.Event().wait()
    run_apart(stop())
    assert not psutil.pid_exists(job.prompts()[0]["pid"])


def test_a_listeners_trouble_ends_the_turn(job):
    def full(steps):
        raise OSError("No space left on device")

    job.listener.todo = full
    with pytest.raises(OSError, match="No space"):
        job.run("@todo One\n@wait never")


def test_both_sides_keep_to_the_schema_and_the_agent_is_lent_no_files_or_terminal(job, monkeypatch):
    sent, received = [], []
    send, receive = Wire.send, Wire.receive

    async def sending(wire, message):
        sent.append(message)
        await send(wire, message)

    async def receiving(wire):
        received.append(await receive(wire))
        return received[-1]

    monkeypatch.setattr(Wire, "send", sending)
    monkeypatch.setattr(Wire, "receive", receiving)
    script = "@todo A\n@plan P\n@write a b\n@run true\n@ask Q | A\n@usage 1 1\n@flood 0.01"
    job.run(script, answers=["A"], model="large")

    shapes = {
        "initialize": schema.InitializeResponse,
        "session/new": schema.NewSessionResponse,
        "session/set_mode": schema.SetSessionModeResponse,
        "session/set_config_option": schema.SetSessionConfigOptionResponse,
        "session/prompt": schema.PromptResponse,
        "session/update": schema.SessionNotification,
        "session/request_permission": schema.RequestPermissionRequest,
        "elicitation/create": schema.CreateFormSessionElicitationRequest,
    }
    asked = {message["id"]: message["method"] for message in sent if "method" in message}
    seen = set()
    for message in filter(None, received):
        method = message.get("method") or asked[message["id"]]
        TypeAdapter(shapes[method]).validate_python(message.get("params", message.get("result")))
        seen.add(method)
    assert seen == set(shapes)
    assert set(sent[0]["params"]["clientCapabilities"]) == {"elicitation", "_meta"}


MEASURE = """
import asyncio, pathlib, sys, psutil
from backlog.runner.conversation import converse
from backlog.runner.programs import Program
from backlog.runner.sandbox import Sandbox
from tests.runner.listening import Listener

async def main(folder, prompt, *command):
    listener = Listener()
    listener.log = lambda entry: None
    sandbox = Sandbox(confined=False, folder=pathlib.Path(folder))
    async with converse(Program("a", command), sandbox, listener, silence_seconds=60) as agent:
        before = psutil.Process().memory_info().rss
        await agent.turn(prompt)
    peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
    print(peak - before)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("kind", ["output", "words", "commands", "line"])
def test_a_flood_takes_little_memory(tmp_path, kind):
    command = [sys.executable, "-c", MEASURE, tmp_path, f"@flood 100 {kind}", *AGENT]
    assert int(subprocess.check_output(command, cwd=ROOT)) < 5_000_000
