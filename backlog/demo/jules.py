from backlog.demo.samples import SampleRepository, SampleSession
from backlog.models import AgentSession
from backlog.simulator.github import GitHubSimulator
from backlog.simulator.jules import JulesSimulator

# A run takes six steps.
SECONDS_PER_STEP = 3.5


class JulesStandIn:
    def __init__(self, github: GitHubSimulator) -> None:
        self.simulator = JulesSimulator(key="demo-key", autopilot=SECONDS_PER_STEP, github=github)

    def connect(self, repository: SampleRepository) -> None:
        self.simulator.add_source(repository.name, repository.branches[0], repository.branches)

    def act_out(self, session: AgentSession, sample: SampleSession) -> str:
        """Its one sample is paused. The autopilot goes on when a person writes."""
        remote = self.simulator.add_session(
            session.prompt,
            str(session.repository),
            session.title,
            state="IN_PROGRESS",
            created_at=session.created_at,
            automation_mode="AUTO_CREATE_PR",
            autopilot=True,
        )
        remote.propose_plan(sample.plan)
        remote.approve_plan(originator="system")
        remote.work("Ran the existing tests", "pytest -q", "24 passed in 1.31s\n")
        remote.state = "PAUSED"
        return remote.id
