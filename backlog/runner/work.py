"""A claim's work, from the fetch to the push. Each step is noted before it is taken."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress

from backlog.runner import disk
from backlog.runner.clone import Clone
from backlog.runner.conversation import Conversation, converse
from backlog.runner.exchange import Exchange
from backlog.runner.messages import Blame, Check, Entry, EntryKind, Stage
from backlog.runner.mirror import GitFailed
from backlog.runner.outbox import cut
from backlog.runner.programs import Program
from backlog.runner.record import Next
from backlog.runner.sandbox import Result

CHECK_ROUNDS = 3
PUSH_PAUSES = (1, 5)
DIFF_PAUSE_SECONDS = 0.5
# Usage often comes just before a turn ends, and then the work is still worth delivering.
OVERSPENT_GRACE_SECONDS = 1

AFRESH = (
    "You are taking over this task. Any work on it so far is in the working folder.\n\n"
    "{task}\n\nThat is the background. What is asked of you now:\n\n{follow_up}"
)
RETRY = "An error interrupted you. Carry on with the task, which was:\n\n{task}"
RESTARTED = "You were interrupted by a restart. Carry on from where you were.\n\n{unheard}"
FIX = (
    "The repository's check, `{command}`, {outcome}. Find the cause and fix it, without "
    "weakening the check. The end of its output:\n\n{output}"
)
MERGE_FIRST = (
    "\n\nOthers have pushed commits that conflict with your work. "
    "First run `git merge origin/{branch}`, and resolve the conflicts."
)


class Failed(Exception):
    """With the cause and the next step."""

    def __init__(self, message: str, blame: Blame = Blame.TASK) -> None:
        super().__init__(message)
        self.blame = blame


class Work:
    def __init__(
        self, program: Program, clone: Clone, exchange: Exchange, models: dict[str, list[str]]
    ) -> None:
        self.program, self.clone, self.exchange, self.models = program, clone, exchange, models
        self.mirror, self.settings = clone.mirror, clone.mirror.settings
        self.record, self.claim, self.outbox = exchange.record, exchange.claim, exchange.outbox
        self.assignment = self.claim.assignment
        self.conversation: Conversation | None = None
        self.running = AsyncExitStack()

    async def do(self) -> None:
        steps = {
            Next.PREPARE: self._prepare,
            Next.PROMPT: self._prompt,
            Next.FINISH_TURN: self._resume_turn,
            Next.COMMIT: self._commit,
            Next.CHECK: self._check,
        }
        async with self.running:
            while self.claim.next is not Next.PUSH:
                self.claim.next = await steps[self.claim.next]()
                self.outbox.flush()  # Or a crash would lose the log of a step that is not repeated.
                self.record.save()
        await self._push()

    # Before the agent.

    async def _prepare(self) -> Next:
        record, assignment = self.record, self.assignment
        self.outbox.update(Stage.PREPARING)
        base = await self._fetch()
        base_tip, tip = await self.mirror.tip(base), await self.mirror.tip(assignment.branch)
        if not base_tip:
            raise Failed(
                f"{assignment.repo} has no branch {base!r}. Choose one that exists, and try again."
                if base
                else f"{assignment.repo} has no default branch. Push one, or name a branch."
            )

        is_new = not (record.ready and record.workspace.exists())
        if is_new:
            self.outbox.update(base_branch=base, base_commit=base_tip)
            await self._make_clone(base_tip)
        merged = True
        if tip or not is_new:
            merged = await self.clone.take_in(
                base=base,
                base_tip=base_tip,
                branch=assignment.branch,
                tip=tip,
                known=record.base_tip,
                delivered=record.base_tip if is_new else record.remote_tip,
            )
        record.shared |= tip not in ("", record.remote_tip, record.head)
        record.ready, record.base_branch = True, base
        record.base_tip, record.remote_tip = base_tip, tip
        self.claim.prompt = "" if merged else MERGE_FIRST.format(branch=assignment.branch)
        return Next.PROMPT

    async def _fetch(self) -> str:
        """Gives the name of the base branch."""
        assignment = self.assignment
        base = assignment.base_branch or self.record.base_branch
        for name in (assignment.branch, *filter(None, [base])):
            if not await self.mirror.is_branch_name(name):
                raise Failed(f"{name!r} cannot be a branch's name. Choose another.")
        try:
            await self.mirror.fetch()
            base = base or await self.mirror.default_branch()
        except GitFailed as error:
            raise Failed(
                f"The runner could not fetch {assignment.repo}. Check its git credentials and "
                f"`git_url`, and try again. git said:\n{error}"
            ) from None
        if base == assignment.branch:
            raise Failed(f"A task may not push to its own base, {base!r}. Choose another base.")
        return base

    async def _make_clone(self, commit: str) -> None:
        """From nothing, since the setup has the network and must meet none of the agent's files."""
        record = self.record
        record.ready, record.session_id, record.base_tip = False, "", commit
        record.save()
        await disk.remove(record.workspace)
        await self.mirror.clone(
            self.clone.sandbox.clone, branch=self.assignment.branch, commit=commit
        )
        if command := self.assignment.setup_command:
            limit = self.settings.setup_seconds
            result = await self.clone.run(command, timeout=limit, open_network=True)
            self._log_command("Setup", command, result, limit)
            if result.exit_code:
                raise Failed(
                    f"The setup command {outcome(result, limit)}, so the agent did not start. "
                    "Correct it in the repository's settings, and try again. Its output ended:\n"
                    f"{result.output[-2000:]}"
                )

    # The agent.

    async def _prompt(self) -> Next:
        claim, assignment = self.claim, self.assignment
        self._require_funds()
        conversation = await self._converse()
        if not claim.turns:
            claim.prompt = self._opening(conversation.resumed) + claim.prompt
            if assignment.follow_up:
                self.exchange.log_message(assignment.follow_up)
        elif not claim.prompt:
            claim.prompt = self.exchange.take_message()
        return await self._turn(conversation, claim.prompt)

    def _opening(self, resumed: bool) -> str:
        task, follow_up = self.assignment.prompt, self.assignment.follow_up
        if resumed:
            return follow_up or RETRY.format(task=task)
        if not follow_up:
            return task
        self.outbox.note(
            "Started afresh",
            "The earlier conversation could not be resumed. "
            "The agent has the work so far, with the task as background.",
        )
        return AFRESH.format(task=task, follow_up=follow_up)

    async def _resume_turn(self) -> Next:
        if self.claim.waiting:
            await self.exchange.answer()  # The agent need not run until there is one.
        self._require_funds()
        conversation = await self._converse()
        return await self._turn(conversation, RESTARTED.format(unheard=self.claim.prompt).strip())

    async def _converse(self) -> Conversation:
        if self.conversation:
            return self.conversation
        record, assignment = self.record, self.assignment
        conversation = await self.running.enter_async_context(
            converse(
                self.program,
                self.clone.sandbox,
                self.exchange,
                resume=record.session_id,
                model=assignment.model,
                plan_first=assignment.require_plan_approval and not record.plan_approved,
                silence_seconds=self.settings.silence_seconds,
            )
        )
        if self.claim.turns and not conversation.resumed:
            raise Failed(
                "The runner was restarted, and the agent's conversation could not be resumed. "
                "The task was not started a second time. Send a follow-up, or dispatch it again."
            )
        self.models[self.program.name] = conversation.models or []
        self.outbox.update(model=cut(conversation.model, 200) or None)
        self.conversation = conversation
        return conversation

    async def _turn(self, conversation: Conversation, prompt: str) -> Next:
        claim, record = self.claim, self.record
        claim.next, claim.turns = Next.FINISH_TURN, claim.turns + 1
        record.session_id, record.unpushed = conversation.session_id, True
        record.save()
        self.outbox.update(Stage.WORKING)

        showing = asyncio.create_task(self._show_changes())
        try:
            async with asyncio.timeout(None) as deadline:
                self.exchange.on_overspending = lambda: cut_short(deadline)
                words = await conversation.turn(prompt)
        except TimeoutError:
            self._require_funds()
            raise
        finally:
            self.exchange.on_overspending = lambda: None
            showing.cancel()
            await asyncio.wait([showing])
        if not claim.fixing:
            claim.summary = cut(f"{claim.summary}\n\n{words}".strip())
        claim.prompt, claim.fixing = "", False
        self.exchange.stop_waiting()
        return self._message_or(Next.COMMIT)

    async def _show_changes(self) -> None:
        shown = None
        while await self.exchange.files_changed.wait():
            await asyncio.sleep(DIFF_PAUSE_SECONDS)
            self.exchange.files_changed.clear()
            started = time.monotonic()
            # The agent may be in the middle of anything, and the next edit brings another try.
            with suppress(GitFailed, OSError):
                diff = await self.clone.live_diff(self.record.base_tip)
                if hash(diff) != shown:
                    self.outbox.update(diff=diff)
                    shown = hash(diff)
            await asyncio.sleep(3 * (time.monotonic() - started))

    def _require_funds(self) -> None:
        if limit := self.exchange.limit_reached():
            raise Failed(
                f"The session reached {limit}, so the agent was stopped. "
                "An admin can raise the limit in Settings."
            )

    def _message_or(self, otherwise: Next) -> Next:
        can_prompt = self.exchange.has_message() and not self.exchange.limit_reached()
        return Next.PROMPT if can_prompt else otherwise

    # After the agent.

    async def _commit(self) -> Next:
        record, assignment = self.record, self.assignment
        if self.claim.check_rounds:
            message = "Fix what the check found"
        elif assignment.follow_up and record.remote_tip:
            message = f"Follow up: {assignment.title}"
        else:
            message = assignment.title.strip() or "Do the task"
        head = await self.clone.hand_over(cut(message, 500), base_tip=record.base_tip)
        if is_new := head != record.head:
            record.head, record.check = head, Check.NOT_RUN

        base = await self.mirror.merge_base(record.base_tip, head)
        if not base:
            raise Failed(
                f"The agent left a commit that shares no history with {record.base_branch}. "
                "Try again."
            )
        diff = await self.clone.diff(base, head)
        self.outbox.update(diff=diff, base_branch=record.base_branch, base_commit=base)
        record.unpushed = head not in (record.remote_tip, base) and bool(diff or record.remote_tip)
        self.claim.changed |= is_new and record.unpushed
        if record.unpushed and assignment.check_command:
            return Next.CHECK
        return self._message_or(Next.PUSH)

    async def _check(self) -> Next:
        claim, command, limit = (
            self.claim,
            self.assignment.check_command,
            self.settings.check_seconds,
        )
        self.outbox.update(Stage.CHECKING)
        result = await self.clone.run(command, timeout=limit)
        self._log_command("Check", command, result, limit)
        self.record.check = Check.FAILED if result.exit_code else Check.PASSED
        if not result.exit_code or self.exchange.limit_reached():
            return self._message_or(Next.PUSH)
        if claim.check_rounds == CHECK_ROUNDS:
            self.outbox.note(f"The check still fails after {CHECK_ROUNDS} tries to fix it")
            return self._message_or(Next.PUSH)
        claim.check_rounds, claim.fixing = claim.check_rounds + 1, True
        self.outbox.note(
            f"The check went back to the agent ({claim.check_rounds} of {CHECK_ROUNDS})"
        )
        claim.prompt = FIX.format(
            command=command, outcome=outcome(result, limit), output=result.output
        )
        return Next.PROMPT

    async def _push(self) -> None:
        record, branch = self.record, self.assignment.branch
        if limit := self.exchange.limit_reached():
            self.outbox.note(
                "The spending limit was reached",
                f"The session reached {limit}. Its work so far is delivered, "
                "and the agent is given no further prompt or message.",
            )
        if not record.unpushed:
            return
        self.outbox.update(Stage.PUSHING)
        for pause in (*PUSH_PAUSES, None):
            try:
                await self._push_once()
                break
            except GitFailed as error:
                if pause is None:
                    raise Failed(
                        f"The runner could not push {branch}. Check that its git credentials may "
                        f"write to {self.assignment.repo}, and try again. git said:\n{error}"
                    ) from None
                await asyncio.sleep(pause)
        record.remote_tip, record.unpushed = record.head, False
        self.outbox.note(f"Pushed {branch}")

    async def _push_once(self) -> None:
        record, branch, head = self.record, self.assignment.branch, self.record.head
        try:
            await self.mirror.push(head, branch)
        except GitFailed:
            await self.mirror.fetch()
            tip = await self.mirror.tip(branch)
            if tip and await self.mirror.descends(tip, ancestor=head):
                return  # It got there before a restart.
            if not tip or await self.mirror.descends(head, ancestor=tip):
                raise
            if record.shared or tip != record.remote_tip:
                raise Failed(
                    f"{branch} has commits from someone else, and the runner never pushes over "
                    "those. Send a follow-up, which takes them in first."
                ) from None
            # The agent rewrote commits that are all its own.
            await self.mirror.push(head, branch, replacing=tip)

    def _log_command(self, title: str, command: str, result: Result, limit: float) -> None:
        self.outbox.log(
            Entry(
                kind=EntryKind.PROGRESS,
                title=f"{title} {outcome(result, limit)}",
                command=cut(command),
                output=cut(result.output),
                exit_code=result.exit_code,
            )
        )


def outcome(result: Result, limit: float) -> str:
    if result.timed_out:
        return f"ran out of time after {limit:g} s"
    return f"failed with exit code {result.exit_code}" if result.exit_code else "passed"


def cut_short(deadline: asyncio.Timeout) -> None:
    if deadline.when() is None:
        deadline.reschedule(asyncio.get_running_loop().time() + OVERSPENT_GRACE_SECONDS)
