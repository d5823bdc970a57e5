from typing import Protocol

from backlog.demo.samples import SampleRepository, SampleSession
from backlog.models import AgentSession


class StandIn(Protocol):
    """What the demo needs from a simulated agent."""

    def connect(self, repository: SampleRepository) -> None: ...

    def act_out(self, session: AgentSession, sample: SampleSession) -> str:
        """Make the agent's side of a session, as far along as the sample, and give its id."""
