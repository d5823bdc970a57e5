"""What passes between a job's agent and the people who follow it."""

import asyncio
from collections.abc import Callable

from backlog.runner.messages import Entry, EntryKind, Instruction, Stage, Step
from backlog.runner.outbox import Outbox, cut
from backlog.runner.record import Heard, Record

APPROVED = "Your plan is approved. Carry it out now."
ANSWERED = "You were waiting for a reply to this:\n\n{question}\n\nThe reply is:\n\n{reply}"
# As much as a report can say.
MOST_TOKENS, MOST_USD = 2**53 - 1, 999_999


class Exchange:
    """The conversation's listener."""

    def __init__(self, record: Record, outbox: Outbox) -> None:
        self.record, self.claim, self.outbox = record, record.claim, outbox
        self.files_changed, self.has_heard = asyncio.Event(), asyncio.Event()
        self.on_overspending: Callable[[], None] = lambda: None
        # The agent counts from when it was started, which may be a restart.
        self.tokens_before, self.cost_before = self.claim.tokens or 0, self.claim.cost_usd or 0
        self.last_said: Entry | None = None
        self.last_said_is_logged = True

    # From the agent.

    def log(self, entry: Entry) -> None:
        self.claim.prompt = ""
        logged = self.outbox.log_if_room(entry)
        if entry.kind in (EntryKind.AGENT_MESSAGE, EntryKind.PLAN):
            self.last_said, self.last_said_is_logged = entry, logged

    def todo(self, steps: list[Step]) -> None:
        self.outbox.update(todo=steps)

    def usage(self, *, tokens: int | None, cost_usd: float | None) -> None:
        if tokens is not None:
            self.claim.tokens = min(self.tokens_before + max(tokens, 0), MOST_TOKENS)
        if cost_usd is not None:
            self.claim.cost_usd = min(MOST_USD, self.cost_before + max(0, cost_usd))
        self.outbox.update()
        if self.limit_reached():
            self.on_overspending()

    def edited(self) -> None:
        self.files_changed.set()

    async def ask(self, stage: Stage) -> Instruction:
        claim = self.claim
        if self.last_said and not self.last_said_is_logged:
            self.outbox.log(self.last_said)
        # The board would disregard this wait while it thought that an answer was on its way.
        for heard in claim.inbox:
            if heard.answers or heard.instruction.approves:
                claim.obeyed = max(claim.obeyed, heard.instruction.number)
        claim.question = self.last_said.text if self.last_said else ""
        claim.waiting, claim.asked = stage, claim.reports + 1
        self.outbox.update(stage)
        self.outbox.seal()
        return await self.answer()

    # From people.

    def hear(self, instruction: Instruction) -> None:
        claim = self.claim
        if instruction.number <= claim.heard:
            return
        shown = claim.waiting and self.outbox.shown >= claim.asked
        claim.inbox.append(Heard(instruction=instruction, answers=claim.asked if shown else 0))
        claim.heard = instruction.number
        self.record.save_if_possible()
        self.has_heard.set()

    async def answer(self) -> Instruction:
        """Wait for a word on the plan or question that is waiting, and on no earlier one."""
        claim = self.claim
        while not (heard := next(filter(self._is_answer, claim.inbox), None)):
            self.has_heard.clear()
            await self.has_heard.wait()
            # An approval that approves nothing must not leave the board expecting work.
            for stale in claim.inbox:
                if stale.instruction.approves and not self._is_answer(stale):
                    claim.obeyed = max(claim.obeyed, stale.instruction.number)
                    self.outbox.update()

        instruction = heard.instruction
        self.record.plan_approved |= instruction.approves
        # In case a restart comes before the agent has acted on it.
        claim.prompt = (
            APPROVED
            if instruction.approves
            else ANSWERED.format(question=claim.question, reply=instruction.text)
        )
        self.stop_waiting()
        self._obey(heard)
        self.record.save()
        return instruction

    def stop_waiting(self) -> None:
        self.claim.waiting = None
        self.outbox.update(Stage.WORKING)

    def has_message(self) -> bool:
        return any(not heard.instruction.approves for heard in self.claim.inbox)

    def take_message(self) -> str:
        heard = next(heard for heard in self.claim.inbox if not heard.instruction.approves)
        self._obey(heard)
        return heard.instruction.text

    def log_message(self, text: str) -> None:
        self.outbox.log(Entry(kind=EntryKind.USER_MESSAGE, text=cut(text)))

    def limit_reached(self) -> str:
        """The spending limit that has been reached, if any."""
        claim, assignment = self.claim, self.claim.assignment
        cost, tokens = assignment.cost_limit_usd, assignment.token_limit
        if cost is not None and (claim.cost_usd or 0) >= cost:
            return f"its limit on cost, with ${claim.cost_usd or 0:.2f} spent of ${cost:.2f}"
        if tokens is not None and (claim.tokens or 0) >= tokens:
            return f"its limit on tokens, with {claim.tokens or 0:,} used of {tokens:,}"
        return ""

    def _is_answer(self, heard: Heard) -> bool:
        fits = self.claim.waiting is Stage.NEEDS_APPROVAL or not heard.instruction.approves
        return fits and heard.answers == self.claim.asked

    def _obey(self, heard: Heard) -> None:
        self.claim.inbox.remove(heard)
        self.claim.obeyed = max(self.claim.obeyed, heard.instruction.number)
        if heard.instruction.approves:
            self.outbox.log(Entry(kind=EntryKind.PLAN_APPROVED))
        else:
            self.log_message(heard.instruction.text)
