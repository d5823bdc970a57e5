"""A few weeks of finished, archived work, so that Insights has something to show.

It is written straight to the tables, since playing it through the workers would slow the start.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from backlog.agents.registry import PROFILES, RUNNER_PROFILES
from backlog.core.actors import Actor
from backlog.demo.attempts import Step, attempts
from backlog.demo.samples import SampleRepository, Samples
from backlog.forge.types import PullState
from backlog.models import (
    AgentAccount,
    AgentSession,
    BacklogItem,
    Event,
    EventKind,
    PullRequest,
    Repository,
)
from backlog.sessions import prompts
from backlog.simulator.github import GitHubSimulator
from backlog.simulator.runner.autopilot import MODELS, cost_of
from backlog.states import Phase, Status

LENGTH = timedelta(weeks=5)
# The same figures on every start, give or take the day of the week.
SEED = 7
# Of the work, in hundredths.
SHARES = {"claude": 44, "codex": 28, "copilot": 13, "cursor": 11, "jules": 4}
USUAL_TOKENS = 240_000
WEEKEND_ODDS = 0.15
FAILURE = "The tests did not pass, and it could not find out why."


def add_past(board: Samples, github: GitHubSimulator, sender: Actor) -> None:
    chance = Random(SEED)
    rows = Rows(chance, github, sender)
    chores = [
        (repository, chore.format(part))
        for repository in board.repositories
        for part in repository.parts
        for chore in board.chores
    ]
    chance.shuffle(chores)
    starts = sorted(_working_hour(chance) for _ in chores)
    for (repository, title), start in zip(chores, starts, strict=True):
        [agent] = chance.choices(list(SHARES), list(SHARES.values()))
        sessions = attempts(chance, (PROFILES | RUNNER_PROFILES)[agent], start)
        if sessions[-1][-1].at < timezone.now():
            rows.add(repository, title, agent, sessions)
    rows.save()


def _working_hour(chance: Random) -> datetime:
    midnight = timezone.now().replace(hour=0, minute=0)
    while True:
        day = midnight - timedelta(days=chance.randrange(1, LENGTH.days))
        if day.isoweekday() <= 5 or chance.random() < WEEKEND_ODDS:
            return day + timedelta(hours=chance.uniform(8, 17))


@dataclass
class Rows:
    """Unsaved rows, gathered so that each table takes one insert."""

    chance: Random
    github: GitHubSimulator
    sender: Actor
    items: list[BacklogItem] = field(default_factory=list)
    pulls: list[PullRequest] = field(default_factory=list)
    sessions: list[AgentSession] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def add(
        self, home: SampleRepository, title: str, agent: str, sessions: list[list[Step]]
    ) -> None:
        repository = Repository.objects.ensure(home.name)
        item = BacklogItem(
            title=title,
            repository=repository,
            status=Status.ARCHIVED,
            previous_status=Status.DONE,
            moved_by_person=True,
            position=-len(self.items),
            created_at=sessions[0][0].at,
            moved_at=sessions[-1][-1].at,
        )
        self.items.append(item)
        for steps in sessions:
            first, last = steps[0], steps[-1]
            session = AgentSession(
                account_id=agent,
                item=item,
                repository=repository,
                branch=home.branches[0],
                title=title,
                prompt=prompts.compose(title=title, description="", criteria=[]),
                sender=self.sender.user,
                sent_by=self.sender.name,
                created_at=first.at,
                attempted_at=first.at,
                counted_at=first.at,
                phase=last.phase,
                phase_since=last.at,
                note=FAILURE if last.phase == Phase.FAILED else "",
            )
            if session.profile.on_runners:
                session.model = MODELS[agent]
                session.tokens = round(USUAL_TOKENS * self.chance.lognormvariate(0, 0.6))
                session.cost_usd = cost_of(agent, session.tokens)
            if last.phase in (Phase.MERGED, Phase.CLOSED):
                session.pull_request = pull = self._pull(repository, title, *steps[-2:])
                session.pull_request_url, session.pull_request_title = pull.url, title
            self.sessions.append(session)
            self.events.extend(_events(session, steps))

    def save(self) -> None:
        BacklogItem.objects.bulk_create(self.items)
        PullRequest.objects.bulk_create(self.pulls)
        AgentSession.objects.bulk_create(self.sessions)
        Event.objects.bulk_create(sorted(self.events, key=lambda event: event.created_at))
        newest = AgentSession.objects.filter(item=OuterRef("pk")).order_by("-pk").values("pk")
        BacklogItem.objects.update(latest_session=Subquery(newest[:1]))
        for agent in SHARES:
            theirs = [session for session in self.sessions if session.agent == agent]
            AgentAccount.objects.filter(pk=agent).update(
                dispatched_count=len(theirs),
                completed_count=sum(bool(session.pull_request_url) for session in theirs),
                failed_count=sum(session.phase == Phase.FAILED for session in theirs),
            )

    def _pull(self, repository: Repository, title: str, opened: Step, ended: Step) -> PullRequest:
        # It takes a number on the simulated GitHub, which would otherwise give that out again.
        remote = self.github.open_pull(repository.name, head="chores", title=title, autopilot=False)
        merged = ended.phase == Phase.MERGED
        remote.closed_at, remote.merged_at = ended.at, ended.at if merged else None
        pull = PullRequest(
            repository=repository,
            number=remote.number,
            url=remote.url,
            state=PullState.MERGED if merged else PullState.CLOSED,
            changed_files=self.chance.randint(1, 6),
            additions=self.chance.randint(5, 120),
            deletions=self.chance.randint(0, 40),
            opened_at=opened.at,
            merged_at=remote.merged_at,
            closed_at=remote.closed_at,
            seen_at=ended.at,
            due_at=None,
        )
        self.pulls.append(pull)
        return pull


def _events(session: AgentSession, steps: Sequence[Step]) -> Iterator[Event]:
    label = session.profile.label
    for phase, at in steps:
        event = Event(item=session.item, session=session, phase=phase, created_at=at)
        if phase == Phase.SENDING:
            event.kind, event.actor = EventKind.DISPATCHED, session.sent_by
            event.text = f"Dispatched to {label} on {session.repository}, branch {session.branch}"
        else:
            event.kind, event.text = EventKind.PHASE, f"{label}: {phase.label}"
        yield event
