"""Stands where a job does in a conversation: it keeps what it is told, and answers from a list."""

import asyncio
from uuid import uuid4

from backlog.runner.messages import Instruction

APPROVE = object()


class Listener:
    def __init__(self, *answers):
        self.answers = list(answers)
        self.entries, self.steps, self.asked = [], [], []
        self.tokens = self.cost_usd = None
        self.edits = 0
        self.on_ask = lambda: asyncio.sleep(0)

    def log(self, entry):
        self.entries.append(entry)

    def todo(self, steps):
        self.steps = steps

    def usage(self, *, tokens, cost_usd):
        self.tokens, self.cost_usd = tokens, cost_usd

    def edited(self):
        self.edits += 1

    async def ask(self, stage):
        self.asked.append((stage, self.entries[-1]))
        await self.on_ask()
        answer = self.answers.pop(0)
        said = {"approves": True} if answer is APPROVE else {"text": answer}
        return Instruction(job=uuid4(), claim=1, number=len(self.asked), **said)

    def texts(self, kind):
        return [entry.text for entry in self.entries if entry.kind == kind]


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
