"""One item, with all that happened to it."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from backlog.models import AgentSession, BacklogItem, Event, Label, Patch, Repository, User
from backlog.queries.blockers import stranded_items


class Timeline(NamedTuple):
    events: list[Event]
    # How many earlier events were left out.
    earlier: int


class Links(NamedTuple):
    blocked_by: list[BacklogItem]
    blocks: list[BacklogItem]
    # A blocker was archived unfinished, so a person has to release this item.
    stranded: bool


def links_of(item: BacklogItem) -> Links:
    brief = ("title", "status")
    return Links(
        blocked_by=list(item.blocked_by.only(*brief).order_by("pk")),
        blocks=list(item.blocks.only(*brief).order_by("pk")),
        stranded=stranded_items().filter(pk=item.pk).exists(),
    )


def sessions_of(item: BacklogItem) -> list[AgentSession]:
    """Newest first, each with `has_patch`."""
    sessions = item.sessions.select_related(
        "account", "repository", "pull_request", "poll"
    ).order_by("-id")
    return list(sessions.annotate(has_patch=Exists(Patch.objects.filter(session=OuterRef("pk")))))


def timeline(subject: BacklogItem | AgentSession, *, most: int | None = None) -> Timeline:
    """The latest events, oldest first."""
    events = list(subject.events.reverse()[:most])[::-1]
    return Timeline(events, subject.events.count() - most if len(events) == most else 0)


def patch_text(session: AgentSession) -> str | None:
    return Patch.objects.filter(session=session).values_list("diff", flat=True).first()


def connected_repositories() -> list[str]:
    connected = Repository.objects.filter(sources__isnull=False).distinct()
    return list(connected.values_list("name", flat=True))


def assignable_people() -> list[str]:
    return list(User.objects.filter(is_active=True).values_list("username", flat=True))


def labels_on(item_ids: Collection[int]) -> list[str]:
    return list(Label.objects.filter(items__in=item_ids).distinct().values_list("name", flat=True))


def possibly_under_way(item_ids: Collection[int]) -> list[int]:
    """Those of the items on which a session that we gave up on may still be working."""
    sessions = AgentSession.objects.given_up().filter(item__in=item_ids)
    return list(sessions.order_by("item_id").values_list("item_id", flat=True).distinct())
