"""Filling an empty board with the samples."""

from collections.abc import Mapping
from datetime import timedelta

from django.utils import timezone

from backlog.demo import past, samples
from backlog.demo.samples import SampleItem, SampleRepository
from backlog.demo.sessions import replay
from backlog.demo.stand_in import StandIn
from backlog.models import AgentAccount, BacklogItem, EgressConsent, Role, User
from backlog.operations import accounts, choosing, consent, items, people, sources
from backlog.operations.actors import Actor
from backlog.operations.repositories import set_for_agents
from backlog.simulator.github import GitHubSimulator

# The samples take a few slots; a visitor gets the rest.
CAPS = {"concurrent": 15, "daily": 100}
COMMANDS = {"setup_command": "pip install -r requirements.txt", "check_command": "pytest -q"}
FIRST_NOTE_AFTER = timedelta(minutes=40)


def add_visitor() -> User:
    """The admin whom a visitor signs in as."""
    return people.add_user(actor=Actor(name="demo", role=Role.ADMIN), name="demo", role=Role.ADMIN)


def seed(stand_ins: Mapping[str, StandIn], github: GitHubSimulator, admin: Actor) -> None:
    member = Actor.of(people.add_user(actor=admin, name="member", role=Role.MEMBER))

    board = samples.load()
    for agent, stand_in in stand_ins.items():
        _set_up(agent, stand_in, board.repositories, admin)
    for repository in board.repositories:
        set_for_agents(actor=admin, repo=repository.name, **COMMANDS)
    EgressConsent.objects.update(granted_at=timezone.now() - past.LENGTH)
    past.add_past(board, github, member)
    # Each new item goes to the top of its column.
    for sample in reversed(board.items):
        item = _add_item(sample, author=member, commenter=admin)
        if sample.session:
            replay(item, sample.session, stand_ins[sample.session.agent], github, member)
    # A visitor's first requests should not wait for the budget that seeding spent.
    AgentAccount.objects.update(budget_spent_until=timezone.now())


def _set_up(
    agent: str, stand_in: StandIn, repositories: list[SampleRepository], admin: Actor
) -> None:
    for repository in repositories:
        stand_in.connect(repository)
        if repository.consent:
            consent.grant_consent(actor=admin, repo=repository.name, agent=agent)
        if repository.default_agent == agent:
            choosing.set_default_agent(actor=admin, repo=repository.name, agent=agent, default=True)
    accounts.set_enabled(actor=admin, agent=agent, enabled=True)
    accounts.set_caps(actor=admin, agent=agent, **CAPS)
    accounts.check_connection(actor=admin, agent=agent)
    sources.refresh_sources(actor=admin, agent=agent)


def _add_item(sample: SampleItem, *, author: Actor, commenter: Actor) -> BacklogItem:
    item = items.create_item(
        actor=author,
        status=sample.status,
        title=sample.title,
        repo=sample.repo,
        description=sample.description,
        acceptance_criteria=sample.criteria,
        labels=sample.labels,
        priority=sample.priority,
        assignee=sample.assignee,
        blocked_by=[BacklogItem.objects.get(title=title).pk for title in sample.blocked_by],
    )
    created_at = timezone.now() - sample.age
    BacklogItem.objects.filter(pk=item.pk).update(created_at=created_at, moved_at=created_at)
    item.events.update(created_at=created_at)
    if sample.note:
        items.add_note(actor=commenter, item_id=item.pk, text=sample.note)
        item.events.filter(created_at__gt=created_at).update(
            created_at=created_at + FIRST_NOTE_AFTER
        )
    return item
