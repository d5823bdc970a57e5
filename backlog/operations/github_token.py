"""The GitHub token, as an admin manages it in Settings."""

from django.utils import timezone

from backlog.agents.errors import AgentError
from backlog.github import SERVICE
from backlog.models import GitHubAccount, PullRequest
from backlog.operations.actors import Actor
from backlog.operations.changes import change
from backlog.operations.errors import AgentRefused
from backlog.operations.github import report_problem, verify_token
from backlog.operations.service_keys import KeyUnproven, forget_key, store_key


def save_token(*, actor: Actor, token: str) -> None:
    store_key(actor=actor, service=SERVICE, key=token)
    try:
        check_token(actor=actor)
    except AgentRefused as refusal:
        raise KeyUnproven(f"The token is saved. {refusal}") from refusal


def remove_token(*, actor: Actor) -> None:
    forget_key(actor=actor, service=SERVICE)


def check_token(*, actor: Actor) -> None:
    """Test the connection, and try again at once whatever could not be read."""
    actor.require_admin()
    try:
        verify_token()
    except AgentError as error:
        report_problem(str(error))
        raise AgentRefused(str(error)) from error
    with change():
        GitHubAccount.note(connected_at=timezone.now())
        PullRequest.objects.exclude(problem="").update(due_at=timezone.now())
