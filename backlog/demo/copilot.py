from backlog.demo.samples import SampleRepository, SampleSession
from backlog.models import AgentSession
from backlog.simulator.copilot import CopilotSimulator
from backlog.states import Phase


class CopilotStandIn:
    def __init__(self, github: CopilotSimulator) -> None:
        self.simulator = github

    def connect(self, repository: SampleRepository) -> None:
        self.simulator.add_source(repository.name, repository.branches[0], repository.branches)

    def act_out(self, session: AgentSession, sample: SampleSession) -> str:
        task = self.simulator.add_session(
            session.prompt, str(session.repository), session.title, "queued", session.created_at
        )
        if sample.phase == Phase.RUNNING:
            task.open_draft()
        elif sample.phase != Phase.QUEUED:
            task.complete()
        return task.id
