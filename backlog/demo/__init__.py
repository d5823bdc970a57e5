"""`dispatcher serve --demo`: a sample board, and simulated agents to dispatch to."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings

from backlog.agents.registry import PROFILES
from backlog.demo.board import seed
from backlog.demo.copilot import CopilotStandIn
from backlog.demo.cursor import CursorStandIn
from backlog.demo.jules import JulesStandIn
from backlog.demo.stand_in import StandIn
from backlog.operations import people
from backlog.simulator.copilot import CopilotSimulator

STAND_INS: dict[str, Callable[[CopilotSimulator], StandIn]] = {
    "jules": JulesStandIn,
    "copilot": CopilotStandIn,
    "cursor": CursorStandIn,
}
# A Copilot task takes five steps, and any pull request is merged after eighteen.
GITHUB_SECONDS_PER_STEP = 5
A_YEAR = 365 * 24 * 60 * 60


@contextmanager
def running() -> Iterator[str]:
    """Start the simulators, fill an empty board, and give the link that signs a visitor in."""
    # These limits would end the samples that show Sending and Running.
    settings.UNCONFIRMED_SECONDS = settings.MAX_RUNTIME_SECONDS = A_YEAR
    # A visitor should not wait a minute to see a check or a merge.
    settings.IDLE_POLL_SECONDS = 3 * settings.POLL_SECONDS
    github = CopilotSimulator(key="demo-token", autopilot=GITHUB_SECONDS_PER_STEP)
    stand_ins = {agent: make(github) for agent, make in STAND_INS.items()}
    with ExitStack() as stack:
        for agent, stand_in in stand_ins.items():
            stack.enter_context(stand_in.simulator)
            service = PROFILES[agent].service.name
            settings.API_URLS = {**settings.API_URLS, service: stand_in.simulator.url}
            settings.API_KEYS = {**settings.API_KEYS, service: stand_in.simulator.key}
        logging.disable(logging.INFO)  # The samples' past would bury the link.
        try:
            visitor = seed(stand_ins, github)
        finally:
            logging.disable(logging.NOTSET)
        yield people.sign_in_link(visitor)
