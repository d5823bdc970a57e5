"""Inventing how an item went: its sessions, and the phases that each went through."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random
from typing import NamedTuple

from backlog.agents.protocol import Capability, Profile
from backlog.states import Phase

# How often a session ends in each way.
ENDINGS = {Phase.MERGED: 73, Phase.FAILED: 14, Phase.CLOSED: 9, Phase.STOPPED: 4}
# What an agent may stop for, if it is able to: how often, and for about how many minutes.
PAUSES = {
    Capability.APPROVE_PLAN: (Phase.NEEDS_APPROVAL, 0.35, 20),
    Capability.REPLY: (Phase.NEEDS_REPLY, 0.25, 45),
}
WORK_MINUTES, REVIEW_MINUTES, RETRY_MINUTES = 16, 170, 60


class Step(NamedTuple):
    phase: Phase
    at: datetime


def attempts(chance: Random, agent: Profile, at: datetime) -> list[list[Step]]:
    """One session after another, until one is merged."""
    steps = list(_session(chance, agent, at))
    last = steps[-1]
    if last.phase == Phase.MERGED:
        return [steps]
    return [steps, *attempts(chance, agent, last.at + _about(chance, RETRY_MINUTES))]


def _session(chance: Random, agent: Profile, at: datetime) -> Iterator[Step]:
    yield Step(Phase.SENDING, at)
    yield Step(Phase.RUNNING, at := at + _about(chance, 1))
    for capability, (phase, odds, minutes) in PAUSES.items():
        if agent.can(capability) and chance.random() < odds:
            yield Step(phase, at := at + _about(chance, 3))
            yield Step(Phase.RUNNING, at := at + _about(chance, minutes))
    at += _about(chance, WORK_MINUTES)
    [ending] = chance.choices(list(ENDINGS), list(ENDINGS.values()))
    if ending in (Phase.MERGED, Phase.CLOSED):
        yield Step(Phase.NEEDS_REVIEW, at)
        at += _about(chance, REVIEW_MINUTES)
    yield Step(ending, at)


def _about(chance: Random, minutes: int) -> timedelta:
    """Mostly near the figure, and now and then far over it."""
    return timedelta(minutes=minutes * chance.lognormvariate(0, 0.6))
