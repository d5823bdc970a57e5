"""Filling an empty board with the samples."""

from collections.abc import Mapping
from datetime import timedelta

from django.utils import timezone

from backlog.admin import keys
from backlog.admin.agents import set_caps, set_enabled
from backlog.admin.repositories import set_default_agent, set_for_agents
from backlog.connections import sources
from backlog.core.actors import Actor
from backlog.demo import past, samples
from backlog.demo.samples import SampleItem, SampleRepository
from backlog.demo.sessions import replay
from backlog.demo.stand_in import StandIn
from backlog.items import edit
from backlog.models import AgentAccount, BacklogItem, EgressConsent, Role, User
from backlog.people.accounts import add_user
from backlog.sessions import consent
from backlog.simulator.github import GitHubSimulator

# The samples take a few slots; a visitor gets the rest.
CAPS = {"concurrent": 15, "daily": 100}
COMMANDS = {"setup_command": "pip install -r requirements.txt", "check_command": "pytest -q"}
FIRST_NOTE_AFTER = timedelta(minutes=40)


def add_visitor() -> User:
    """The admin whom a visitor signs in as."""
    return add_user(actor=Actor(name="demo", role=Role.ADMIN), name="demo", role=Role.ADMIN)


def seed(stand_ins: Mapping[str, StandIn], github: GitHubSimulator, admin: Actor) -> None:
    member = Actor.of(add_user(actor=admin, name="member", role=Role.MEMBER))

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
    for sample in board.items:
        if sample.step_of:
            step, plan = map(_id_of, (sample.title, sample.step_of))
            edit.update_item(actor=member, item_id=step, parent_id=plan)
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
            set_default_agent(actor=admin, repo=repository.name, agent=agent, default=True)
    set_enabled(actor=admin, agent=agent, enabled=True)
    set_caps(actor=admin, agent=agent, **CAPS)
    keys.check_connection(actor=admin, agent=agent)
    sources.refresh_sources(actor=admin, agent=agent)


def _id_of(title: str) -> int:
    return BacklogItem.objects.get(title=title).pk


def _add_item(sample: SampleItem, *, author: Actor, commenter: Actor) -> BacklogItem:
    item = edit.create_item(
        actor=author,
        status=sample.status,
        title=sample.title,
        repo=sample.repo,
        description=sample.description,
        acceptance_criteria=sample.criteria,
        labels=sample.labels,
        priority=sample.priority,
        assignee=sample.assignee,
        blocked_by=[*map(_id_of, sample.blocked_by)],
    )
    created_at = timezone.now() - sample.age
    BacklogItem.objects.filter(pk=item.pk).update(created_at=created_at, moved_at=created_at)
    item.events.update(created_at=created_at)
    if sample.note:
        edit.add_note(actor=commenter, item_id=item.pk, text=sample.note)
        item.events.filter(created_at__gt=created_at).update(
            created_at=created_at + FIRST_NOTE_AFTER
        )
    return item
