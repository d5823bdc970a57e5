from backlog.demo.samples import SampleRepository, SampleSession
from backlog.models import AgentSession
from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.github import GitHubSimulator
from backlog.states import Phase

# A run takes four steps.
SECONDS_PER_STEP = 5


class CursorStandIn:
    def __init__(self, github: GitHubSimulator) -> None:
        self.simulator = CursorSimulator(key="demo-key", autopilot=SECONDS_PER_STEP, github=github)
        # Filling the board takes more requests than Cursor allows in a minute.
        self.simulator.requests_per_minute = None

    def connect(self, repository: SampleRepository) -> None:
        self.simulator.add_source(repository.name, repository.branches[0], repository.branches)

    def act_out(self, session: AgentSession, sample: SampleSession) -> str:
        remote = self.simulator.add_session(
            session.prompt, str(session.repository), session.title, created_at=session.created_at
        )
        remote.work("Ran the existing tests", "pytest -q", "24 passed in 1.31s\n")
        remote.work("Made the change")
        if sample.phase == Phase.STOPPED:
            remote.cancel()
        elif sample.phase != Phase.RUNNING:
            remote.work("Added tests", "pytest -q", "26 passed\n")
            remote.complete()
        return remote.id
