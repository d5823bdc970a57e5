"""`dispatcher serve --demo`: a sample board, and simulated agents to dispatch to."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings

from backlog.agents.registry import PROFILES
from backlog.core.actors import Actor
from backlog.demo.board import add_visitor, seed
from backlog.demo.copilot import CopilotStandIn
from backlog.demo.cursor import CursorStandIn
from backlog.demo.jules import JulesStandIn
from backlog.demo.runner import AGENTS, RunnerStandIn, checking_in
from backlog.models import User
from backlog.people.accounts import sign_in_link
from backlog.simulator.copilot import CopilotSimulator
from backlog.simulator.runner import RunnerSimulator

# A Copilot task takes five steps, and any pull request is merged after eighteen.
GITHUB_SECONDS_PER_STEP = 5
A_YEAR = 365 * 24 * 60 * 60


@contextmanager
def running() -> Iterator[str]:
    """Keep the demo going, and give the link that signs a visitor in."""
    with prepared() as (visitor, runner), checking_in(runner):
        yield sign_in_link(visitor)


@contextmanager
def prepared() -> Iterator[tuple[User, RunnerSimulator]]:
    """Start the simulators and fill an empty board. Checking the runner in is up to the caller."""
    # These limits would end the samples that show Sending and Running.
    settings.UNCONFIRMED_SECONDS = settings.MAX_RUNTIME_SECONDS = A_YEAR
    # A visitor should not wait a minute to see a check or a merge.
    settings.IDLE_POLL_SECONDS = 3 * settings.POLL_SECONDS
    github = CopilotSimulator(key="demo-token", autopilot=GITHUB_SECONDS_PER_STEP)
    in_clouds: dict[str, CopilotStandIn | CursorStandIn | JulesStandIn] = {
        "copilot": CopilotStandIn(github),
        "cursor": CursorStandIn(github),
        "jules": JulesStandIn(github),
    }
    with ExitStack() as stack:
        for agent, stand_in in in_clouds.items():
            stack.enter_context(stand_in.simulator)
            service = PROFILES[agent].service.name
            settings.API_URLS = {**settings.API_URLS, service: stand_in.simulator.url}
            settings.API_KEYS = {**settings.API_KEYS, service: stand_in.simulator.key}
        logging.disable(logging.INFO)  # The samples' past would bury the link.
        try:
            visitor = add_visitor()
            runner = RunnerStandIn(github, Actor.of(visitor))
            seed({**dict.fromkeys(AGENTS, runner), **in_clouds}, github, Actor.of(visitor))
        finally:
            logging.disable(logging.NOTSET)
        yield visitor, runner.simulator
