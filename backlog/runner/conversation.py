"""One run of an agent program, driven over the Agent Client Protocol."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from backlog.runner import verdicts
from backlog.runner.messages import LONGEST_LINE, Blame, EntryKind, Instruction, Stage
from backlog.runner.programs import Program
from backlog.runner.questions import Value, questions_in
from backlog.runner.sandbox import Running, Sandbox
from backlog.runner.spending import Spending
from backlog.runner.transcript import EDITS, OUTPUT_CAPABILITY, Listener, ToolCall, Transcript
from backlog.runner.verdicts import AgentFailed
from backlog.runner.wire import Wire

__all__ = ["AgentFailed", "Conversation", "Listener", "converse"]

T = TypeVar("T")

# No `fs` or `terminal`: this side of the conversation is outside the sandbox.
CAPABILITIES = schema.ClientCapabilities(
    elicitation=schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities()),
    field_meta=OUTPUT_CAPABILITY,
)
# For an agent to save its session, before its processes are ended.
CANCEL_SECONDS = 0.3
EXIT_SECONDS = 1
LONGEST_COMPLAINT = 2_000
MOST_REMINDERS = 3

PLAN_ONLY = "Change nothing yet. Reply with your plan, which a person must approve first."
REVISE = "The plan is not approved. Change nothing yet, and offer a new plan with these changes:"
GO_AHEAD = "The plan is approved. Carry it out now."


@asynccontextmanager
async def converse(
    program: Program,
    sandbox: Sandbox,
    listener: Listener,
    *,
    resume: str = "",
    model: str = "",
    plan_first: bool = False,
    silence_seconds: float,
) -> AsyncIterator["Conversation"]:
    """Start the program with a session ready for a prompt. Leaving ends all its processes."""
    if advice := program.missing_program():
        raise AgentFailed(advice, Blame.RUNNER)
    try:
        environment = program.settle_in(sandbox.home, model)
    except OSError as error:
        raise AgentFailed(
            f"The settings of {program.name} could not be put in place: {error}. "
            "Correct that on the runner, and try again.",
            Blame.RUNNER,
        ) from error

    # A session that will not load may take the program down with it, so that is started again.
    for session_id in (resume, ""):
        async with sandbox.start(program.command, env=environment) as process:
            conversation = Conversation(program, sandbox, process, listener, silence_seconds)
            async with conversation.agent:
                if not await conversation.open(session_id, model, plan_first):
                    continue
                yield conversation
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), EXIT_SECONDS)
            return


class Conversation:
    def __init__(
        self,
        program: Program,
        sandbox: Sandbox,
        process: Running,
        listener: Listener,
        silence_seconds: float,
    ) -> None:
        self.session_id = ""
        self.resumed = False
        self.model = ""
        self.models: list[str] = []

        self._program, self._sandbox, self._process = program, sandbox, process
        self._listener, self._silence_seconds = listener, silence_seconds
        self._transcript = Transcript(listener, program.secrets(), sandbox.clone.resolve())
        self._wire = Wire(process.stdin, process.stdout, self._note_skipped)
        self.agent = acp.connect_to_agent(
            cast(acp.Client, self), self._wire, use_unstable_protocol=True
        )
        # What the agent offers, by the id of the option.
        self._offered: dict[str, list[str]] = {}
        self._first_mode = ""

        # Outside a turn, updates are a loaded session's history.
        self._in_turn = False
        self._planning = False
        self._changes: str | None = None
        self._refused = False
        self._one_question = asyncio.Lock()
        self._asking: set[asyncio.Task[Instruction]] = set()
        self._trouble: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    async def open(self, resume: str, model: str, plan_first: bool) -> bool:
        """False if the session to resume could not be loaded."""
        cwd = str(self._sandbox.clone.resolve())
        session: schema.LoadSessionResponse | schema.NewSessionResponse
        hello = await self._call(self.agent.initialize(acp.PROTOCOL_VERSION, CAPABILITIES))
        if resume and hello.agent_capabilities and hello.agent_capabilities.load_session:
            try:
                session = await self._call(self.agent.load_session(cwd, resume))
            except AgentFailed:
                return False
            self.session_id, self.resumed = resume, True
        else:
            session = await self._call(self.agent.new_session(cwd))
            self.session_id = session.session_id
        self._spending = Spending(
            self._sandbox.folder / "session-cost",
            resumed=self.resumed,
            reports_per_call=self._program.reports_per_call,
        )

        selects = [
            option
            for option in session.config_options or []
            if isinstance(option, schema.SessionConfigOptionSelect)
        ]
        self._offered = {option.id: _values(option) for option in selects}
        if session.modes:
            self._offered["mode"] = [mode.id for mode in session.modes.available_modes]
            self._first_mode = next((mode for mode in self._offered["mode"] if mode != "plan"), "")
        await self._choose_model(model, next((o for o in selects if o.category == "model"), None))
        self._planning = plan_first
        await self._call(self._set_mode())
        return True

    async def turn(self, prompt: str) -> str:
        """The agent's last words, once it has done the work. Cancelling this cancels the agent."""
        if self._planning and not self._can_set(self._program.planning):
            prompt = f"{prompt}\n\n{PLAN_ONLY}"
        reminders = 0
        while True:
            self._changes, self._refused = None, False
            stop_reason = await self._prompt(prompt)
            # A refusal from this side ends some agents' turns as cancelled.
            excused = self._changes is not None or (self._refused and reminders < MOST_REMINDERS)
            if not (excused and stop_reason == "cancelled"):
                verdicts.judge(self._program, stop_reason, self._transcript.last_words)
            if not self._planning:
                return self._transcript.last_words

            if self._changes is None and stop_reason == "cancelled":
                prompt, reminders = PLAN_ONLY, reminders + 1
            elif self._changes is None and await self._review(self._transcript.last_words):
                await self._call(self._set_mode())
                prompt = GO_AHEAD
            else:
                prompt = f"{REVISE}\n\n{self._changes}"

    # What the agent calls.

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if not self._in_turn or self._trouble.done():
            return
        with suppress(acp.RequestError), self._passing_on_trouble():
            if isinstance(update, schema.UsageUpdate):
                self._spending.take(update)
                self._report_usage()
            else:
                self._transcript.take(update)
            # Not every agent asks first.
            if self._planning and self._transcript.has_edited:
                raise AgentFailed(verdicts.EDITED_EARLY)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        with self._passing_on_trouble():
            granted = self._in_turn and await self._permits(self._transcript.note(tool_call))
        self._refused |= self._planning and not granted
        for kind in ("allow_once", "allow_always") if granted else ("reject_once",):
            for option in options:
                if option.kind == kind:
                    chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                    return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def create_elicitation(
        self, message: str, mode: object, **_: Any
    ) -> schema.CreateElicitationResponse:
        if not (self._in_turn and isinstance(mode, schema.ElicitationFormSessionMode)):
            return schema.DeclineElicitationResponse(action="decline")
        form = mode.requested_schema.model_dump(by_alias=True, exclude_none=True)
        answers: dict[str, Value] = {}
        self._transcript.forget(mode.tool_call_id or "")
        with self._passing_on_trouble():
            async with self._one_question:
                for question in questions_in(message, form.get("properties", {})):
                    filled = None
                    while filled is None:
                        choices = list(question.choices)
                        self._transcript.log(EntryKind.AGENT_MESSAGE, "", question.text, choices)
                        filled = question.fill((await self._ask(Stage.NEEDS_REPLY)).text)
                    answers |= filled
        return schema.AcceptElicitationResponse(action="accept", content=answers)

    # Plans.

    async def _permits(self, call: ToolCall) -> bool:
        if call.kind != "switch_mode":
            # A plan is often written to a file in HOME.
            harmless = call.kind in ("read", "search", "think", "fetch") or (
                call.kind in EDITS
                and bool(call.paths)
                and not self._transcript.paths_in_clone(call)
            )
            return harmless or not self._planning
        if self._changes is not None:
            # It has yet to hear the changes, which only a new prompt can tell it.
            await self.agent.cancel(self.session_id)
            return False
        async with self._one_question:
            return await self._review(call.plan or self._transcript.last_words or call.result)

    async def _review(self, plan: str) -> bool:
        self._transcript.log_plan(plan.strip() or "The agent did not write its plan down.")
        if self._planning:
            answer = await self._ask(Stage.NEEDS_APPROVAL)
            self._planning = not answer.approves
            self._changes = None if answer.approves else answer.text
        return not self._planning

    async def _ask(self, stage: Stage) -> Instruction:
        task = asyncio.create_task(self._listener.ask(stage))
        self._asking.add(task)
        try:
            return await task
        finally:
            self._asking.discard(task)
            self._wire.heard_at = time.monotonic()

    # The session's settings.

    def _can_set(self, options: Mapping[str, str]) -> bool:
        return all(value in self._offered.get(name, ()) for name, value in options.items())

    async def _set_mode(self) -> None:
        options = self._program.planning if self._planning else self._program.working
        if not (options and self._can_set(options)):
            options = {"mode": self._first_mode} if self._first_mode else {}
        for name, value in options.items():
            if name == "mode":
                await self.agent.set_session_mode(self.session_id, value)
            else:
                await self.agent.set_config_option(name, self.session_id, value)

    async def _choose_model(
        self, wanted: str, option: schema.SessionConfigOptionSelect | None
    ) -> None:
        if option:
            self.model = self._transcript.clean(option.current_value, LONGEST_LINE)
            self.models = [self._transcript.clean(v, LONGEST_LINE) for v in _values(option)[:200]]
        settled = wanted in ("", self.model) or self._program.model_variable
        if not (settled or (option and await self._call(self._try_model(option.id, wanted)))):
            offered = ", ".join(self.models)[:LONGEST_COMPLAINT]
            advice = f"Choose one of: {offered}." if offered else "Leave the model blank."
            raise AgentFailed(f"The agent does not offer the model {wanted}. {advice}")
        self.model = wanted or self.model

    async def _try_model(self, option_id: str, model: str) -> bool:
        """The agent is the judge, since it may take a name that it does not list."""
        try:
            await self.agent.set_config_option(option_id, self.session_id, model)
        except acp.RequestError:
            return False
        return True

    # Turns.

    async def _prompt(self, prompt: str) -> str:
        self._in_turn, self._wire.turn_tokens = True, None
        self._transcript.start_turn()
        block = schema.TextContentBlock(type="text", text=prompt)
        request = asyncio.create_task(self.agent.prompt(self.session_id, [block]))
        try:
            return (await self._call(asyncio.shield(request))).stop_reason
        except asyncio.CancelledError:
            with suppress(Exception):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await self.agent.cancel(self.session_id)
                    await request
            raise
        finally:
            self._in_turn = False
            for task in (request, *self._asking):
                task.cancel()
            self._transcript.end_turn()
            self._spending.end_turn(self._wire.turn_tokens)
            self._report_usage()

    async def _call(self, request: Awaitable[T]) -> T:
        """Await the agent's answer for as long as it shows life, or is waiting for a person."""
        task = asyncio.ensure_future(request)
        self._wire.heard_at = time.monotonic()
        try:
            while not task.done():
                silent = 0 if self._asking else time.monotonic() - self._wire.heard_at
                if silent >= self._silence_seconds:
                    raise self._ended(f"said nothing for {self._silence_seconds:g} seconds")
                awaited: list[asyncio.Future[Any]] = [task, self._trouble]
                timeout = self._silence_seconds - silent
                await asyncio.wait(awaited, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
                if self._trouble.done():
                    raise self._trouble.result()
            return await self._explained(task)
        finally:
            task.cancel()

    async def _explained(self, task: asyncio.Future[T]) -> T:
        try:
            return task.result()
        except acp.RequestError as error:
            said = f"{error} {json.dumps(error.data, ensure_ascii=False) if error.data else ''}"
            said = self._transcript.clean(said.strip(), LONGEST_COMPLAINT)
            raise verdicts.from_error(self._program, said, error.code) from None
        except ValidationError:
            raise self._ended("gave an answer that is not valid ACP") from None
        except ConnectionError:
            try:
                code = await asyncio.wait_for(self._process.wait(), EXIT_SECONDS)
            except TimeoutError:
                raise self._ended("closed its connection") from None
            raise self._ended(f"exited with code {code}") from None

    def _ended(self, how: str) -> AgentFailed:
        complaint = self._transcript.clean(self._process.stderr_tail)[-LONGEST_COMPLAINT:].strip()
        last = f" Its last output was:\n{complaint}" if complaint else ""
        if self.session_id:
            return AgentFailed(f"The agent {how}, so its work was stopped. Try again.{last}")
        advice = "Run `dispatcher runner check` on the runner."
        return AgentFailed(f"While starting, the agent {how}. {advice}{last}", Blame.RUNNER)

    @contextmanager
    def _passing_on_trouble(self) -> Iterator[None]:
        """The SDK would only log a listener's exception, such as a full disk, and carry on."""
        try:
            yield
        except Exception as error:
            if not self._trouble.done():
                self._trouble.set_result(error)
            raise acp.RequestError.internal_error() from error

    def _note_skipped(self) -> None:
        if self._in_turn:
            self._transcript.log(EntryKind.PROGRESS, "A message of over 1 MB was left out")

    def _report_usage(self) -> None:
        tokens, cost_usd = self._spending.tokens, self._spending.cost_usd
        if tokens is not None or cost_usd is not None:
            self._listener.usage(tokens=tokens, cost_usd=cost_usd)


def _values(option: schema.SessionConfigOptionSelect) -> list[str]:
    return [
        choice.value
        for item in option.options
        for choice in (
            item.options if isinstance(item, schema.SessionConfigSelectGroup) else [item]
        )
    ]
