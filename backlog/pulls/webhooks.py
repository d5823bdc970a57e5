"""A webhook is only a hint. It marks pull requests and issues as due; the forge is then asked."""

from django.db.models import Q
from django.utils import timezone
from pydantic import AliasChoices, AliasPath, Field

from backlog.agents.http import WireModel
from backlog.core.workers import wake
from backlog.forge.wire import Count
from backlog.models import IssueWatch, Repository
from backlog.queries.pull_requests import followed
from backlog.text.storable import storable

_OF_CHECKS = ("check_run", "check_suite", "workflow_run", "workflow_job")


class Hint(WireModel):
    """Whatever an event of any kind says of where it happened."""

    repo: str = Field("", validation_alias=AliasPath("repository", "full_name"))
    number: Count = Field(
        0,
        validation_alias=AliasChoices(
            AliasPath("pull_request", "number"), AliasPath("issue", "number")
        ),
    )
    commit: str = Field(
        "",
        validation_alias=AliasChoices("sha", *(AliasPath(kind, "head_sha") for kind in _OF_CHECKS)),
    )
    ref: str = ""
    issue: dict[str, object] | None = None


def take_hint(hint: Hint) -> None:
    named = Q(number=hint.number)
    if hint.commit:
        named |= Q(head_sha=storable(hint.commit))
    if branch := hint.ref.removeprefix("refs/heads/"):
        named |= Q(Q(head_branch=branch) | Q(base_branch=branch), closed_at=None)
    home, now = Q(repository__in=Repository.objects.named(storable(hint.repo))), timezone.now()
    if followed().filter(home, named).update(due_at=now):
        wake("follow")
    if hint.issue and IssueWatch.objects.filter(home).update(due_at=now):
        wake("sync_issues")
