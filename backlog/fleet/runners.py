"""Adding and removing runners."""

import secrets

from backlog.core.actors import Actor
from backlog.core.changes import change, record
from backlog.core.cleaning import clean_line
from backlog.core.refusals import Conflict, Invalid, Missing
from backlog.models import EventKind, Job, Runner
from backlog.people.accounts import change_as_admin, find_user
from backlog.people.tokens import digest
from backlog.sessions.jobs import fail_jobs

PREFIX = "bdr_"
OWN_RUNNER = "local"
MOST_RUNNERS = 500


def add_runner(*, actor: Actor, name: str, owner: str = "") -> str:
    """Give the new runner's token, which cannot be had again."""
    actor.require_admin()
    name = clean_line(name, field="name", limit=Runner.NAME_LIMIT, required=True)
    secret = _new_secret()
    with change_as_admin(actor):
        person = find_user(owner) if owner else None
        if person and not (person.is_active and person.can_edit):
            raise Invalid(f"{person} cannot dispatch, so the runner would idle.", field="owner")
        if _named(name):
            raise Invalid(f"There is already a runner called {name}.", field="name")
        if Runner.objects.count() >= MOST_RUNNERS:
            raise Conflict(f"There can be {MOST_RUNNERS} runners at most. Remove one first.")
        Runner.objects.create(name=name, owner=person, token_hash=digest(secret))
        whose = f", for {person} alone" if person else ""
        record(EventKind.TOKEN, f"Added the runner {name}{whose}", actor=actor)
    return secret


def token_for_own_runner() -> str:
    """For `serve --runner`. Each start replaces the token, so that none has to be stored."""
    with change():
        if (runner := _named(OWN_RUNNER)) is None:
            return add_runner(actor=Actor.shell(), name=OWN_RUNNER)
        secret = _new_secret()
        Runner.objects.filter(pk=runner.pk).update(token_hash=digest(secret), online=False)
    return secret


def find_runner(name: str) -> Runner:
    if runner := _named(clean_line(name, field="name", limit=Runner.NAME_LIMIT)):
        return runner
    raise Missing(f"There is no runner called {name}.")


def remove_runner(*, actor: Actor, runner_id: int) -> Runner:
    """Its token stops working at once, and whatever it was doing fails."""
    with change_as_admin(actor):
        runner = Runner.objects.filter(pk=runner_id).first()
        if runner is None:
            raise Missing("That runner has been removed already.")
        why = f"Its runner, {runner}, was removed. Any unpushed work is on that machine."
        fail_jobs(Job.objects.claimed().filter(runner=runner), f"{why} Dispatch the item again.")
        runner.delete()
        record(EventKind.TOKEN, f"Removed the runner {runner}", actor=actor)
    return runner


def authenticate(secret: str) -> Runner | None:
    return Runner.objects.filter(token_hash=digest(secret)).first()


def _named(name: str) -> Runner | None:
    # Not iexact, which SQLite applies to ASCII only.
    return next((r for r in Runner.objects.all() if r.name.casefold() == name.casefold()), None)


def _new_secret() -> str:
    return PREFIX + secrets.token_urlsafe(32)
