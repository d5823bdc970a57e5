from backlog import states
from backlog.demo.samples import SampleRepository, SampleSession
from backlog.models import AgentSession
from backlog.simulator.github import GitHubSimulator
from backlog.simulator.jules import JulesSimulator, Session
from backlog.simulator.samples import CODE_PATCH, FULL_PATCH
from backlog.states import Phase

# A run takes six steps.
SECONDS_PER_STEP = 3.5


class JulesStandIn:
    def __init__(self, github: GitHubSimulator) -> None:
        self.simulator = JulesSimulator(key="demo-key", autopilot=SECONDS_PER_STEP, github=github)

    def connect(self, repository: SampleRepository) -> None:
        self.simulator.add_source(repository.name, repository.branches[0], repository.branches)

    def act_out(self, session: AgentSession, sample: SampleSession) -> str:
        remote = self.simulator.add_session(
            session.prompt,
            str(session.repository),
            session.title,
            state="QUEUED" if sample.phase == Phase.QUEUED else "IN_PROGRESS",
            created_at=session.created_at,
            require_plan_approval=session.require_plan_approval,
            automation_mode="AUTO_CREATE_PR" if session.open_pull_request else None,
            # The autopilot leaves the others alone until a person approves or writes.
            autopilot=sample.phase not in states.WORKING,
        )
        if sample.phase != Phase.QUEUED:
            remote.propose_plan(sample.plan)
            if sample.phase != Phase.NEEDS_APPROVAL:
                _carry_out_plan(remote, sample)
        return remote.id


def _carry_out_plan(remote: Session, sample: SampleSession) -> None:
    remote.approve_plan(originator="system")
    remote.work("Ran the existing tests", "pytest -q", "24 passed in 1.31s\n")
    match sample.phase:
        case Phase.NEEDS_REPLY:
            remote.ask(sample.says)
        case Phase.FAILED:
            remote.fail(sample.says)
        case Phase.PAUSED:
            remote.state = "PAUSED"
        case _:
            remote.work("Made the change", patch=CODE_PATCH)
            remote.work("Added tests", "pytest -q", "26 passed\n", patch=FULL_PATCH, image=True)
            remote.complete(pull_request=sample.phase != Phase.DONE)
