"""Saving and removing the key of a service, which an agent may share with GitHub."""

from django.utils import timezone

from backlog import github, limits
from backlog.agents.protocol import Service
from backlog.agents.registry import PROFILES
from backlog.models import AgentAccount, EventKind, GitHubAccount, KeyStore, PullRequest
from backlog.operations import keys
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_text
from backlog.operations.errors import AgentRefused, Conflict, Invalid


class KeyUnproven(AgentRefused):
    """The key was saved, but the agent rejected it or could not be asked."""


def store_key(*, actor: Actor, service: Service, key: str) -> None:
    actor.require_admin()
    key = clean_text(key, field="key", limit=limits.KEY, required=True)
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise Invalid(
            f"That has a space or a character that no {service.key_label} has. Copy it again.",
            field="key",
        )
    _require_editable_key(service)
    keys.save(service.name, key)  # Before the lock: a keychain may wait to be unlocked.
    _key_changed(service, "Saved", actor)


def forget_key(*, actor: Actor, service: Service) -> None:
    actor.require_admin()
    _require_editable_key(service)
    if keys.location(service.name) is not None:
        keys.forget(service.name)
        _key_changed(service, "Removed", actor)


def _key_changed(service: Service, verb: str, actor: Actor) -> None:
    """Drop what was known of the old key, for everything that shares it."""
    sharing = [name for name, profile in PROFILES.items() if profile.service == service]
    with change():
        # With a sweep due, the poller at once tries the new key of an account that was rejected.
        AgentAccount.objects.filter(pk__in=sharing).update(
            connected_at=None, backoff_until=None, problem="", problem_at=None, swept_at=None
        )
        if service == github.SERVICE:
            GitHubAccount.objects.all().delete()
            PullRequest.objects.exclude(problem="").update(due_at=timezone.now())
        record(EventKind.KEY, f"{verb} the {service.label} {service.key_label}", actor=actor)


def _require_editable_key(service: Service) -> None:
    if not service.key_variable:
        raise Conflict(f"{service.label}'s key stays on each runner, and never comes to the board.")
    if keys.location(service.name) == KeyStore.ENVIRONMENT:
        raise Conflict(
            f"The {service.key_label} comes from {service.key_variable}. "
            "Change or unset that variable, then restart."
        )
