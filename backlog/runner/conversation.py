"""One run of an agent program, driven over the Agent Client Protocol."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

import acp
from acp import schema

from backlog.runner import verdicts
from backlog.runner.messages import LONGEST_LINE, Blame, EntryKind, Instruction, Stage
from backlog.runner.programs import Program
from backlog.runner.questions import Value, questions_in
from backlog.runner.sandbox import Running, Sandbox
from backlog.runner.spending import Spending
from backlog.runner.transcript import EDITS, OUTPUT_CAPABILITY, Listener, ToolCall, Transcript
from backlog.runner.verdicts import LONGEST_COMPLAINT, AgentFailed
from backlog.runner.watchdog import EXIT_SECONDS, Watchdog
from backlog.runner.wire import Wire

__all__ = ["AgentFailed", "Conversation", "Listener", "converse"]

# No `fs` or `terminal`: this side of the conversation is outside the sandbox.
CAPABILITIES = schema.ClientCapabilities(
    elicitation=schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities()),
    field_meta=OUTPUT_CAPABILITY,
)
# For an agent to save its session, before its processes are ended.
CANCEL_SECONDS = 0.3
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

        self._program, self._sandbox, self._listener = program, sandbox, listener
        self._transcript = Transcript(listener, program.secrets(), sandbox.clone.resolve())
        self._wire = Wire(process.stdin, process.stdout, self._note_skipped)
        self._watchdog = Watchdog(program, process, self._wire, self._transcript, silence_seconds)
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

    async def open(self, resume: str, model: str, plan_first: bool) -> bool:
        """False if the session to resume could not be loaded."""
        cwd = str(self._sandbox.clone.resolve())
        session: schema.LoadSessionResponse | schema.NewSessionResponse
        hello = await self._watchdog.call(self.agent.initialize(acp.PROTOCOL_VERSION, CAPABILITIES))
        if resume and hello.agent_capabilities and hello.agent_capabilities.load_session:
            try:
                session = await self._watchdog.call(self.agent.load_session(cwd, resume))
            except AgentFailed:
                return False
            self.session_id, self.resumed = resume, True
        else:
            session = await self._watchdog.call(self.agent.new_session(cwd))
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
        await self._watchdog.call(self._set_mode())
        self._watchdog.starting = False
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
                await self._watchdog.call(self._set_mode())
                prompt = GO_AHEAD
            else:
                prompt = f"{REVISE}\n\n{self._changes}"

    # What the agent calls.

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if not self._in_turn:
            return
        with suppress(acp.RequestError), self._watchdog.passing_on_trouble():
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
        with self._watchdog.passing_on_trouble():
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
        with self._watchdog.passing_on_trouble():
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
        return await self._watchdog.wait_for_person(self._listener.ask(stage))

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
        accepted = wanted in ("", self.model) or bool(self._program.model_variable)
        if option and not accepted:
            accepted = await self._watchdog.call(self._try_model(option.id, wanted))
        if not accepted:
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
            return (await self._watchdog.call(asyncio.shield(request))).stop_reason
        except asyncio.CancelledError:
            with suppress(Exception):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await self.agent.cancel(self.session_id)
                    await request
            raise
        finally:
            self._in_turn = False
            request.cancel()
            self._watchdog.stop_waiting()
            self._transcript.end_turn()
            self._spending.end_turn(self._wire.turn_tokens)
            self._report_usage()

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
