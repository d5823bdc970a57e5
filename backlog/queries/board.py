"""The board's columns, in a number of queries that does not grow with the number of items."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from heapq import nsmallest
from typing import NamedTuple

from django.db.models import Case, Count, Exists, Expression, F, Model, OuterRef, Q, QuerySet, When
from django.db.models.functions import Lower
from django.utils import timezone

from backlog.models import BacklogItem, Label, Repository, User
from backlog.queries.blockers import blocker_in, links, numbered
from backlog.queries.forge import parse_repo
from backlog.queries.offers import Offer, Offers
from backlog.queries.plans import Progress, progress_of
from backlog.queries.pull_requests import FACT_FIELDS
from backlog.queries.queue import Queue, Wait, load_queue
from backlog.queries.search import find
from backlog.states import Status

PAGE = 20

SORTS: dict[str, Expression | F] = {
    "id": F("pk"),
    "title": Lower("title"),
    "status": Case(*(When(status=each, then=place) for place, each in enumerate(Status))),
    "priority": F("priority"),
    "repository": Lower("repository__name"),
    "assignee": Lower("assignee__username"),
    "moved": F("moved_at"),
}

_ORDER = ("position", "id")
_SESSION_FIELDS = (
    *("phase", "phase_since", "note", "last_activity_at"),
    *("poll__problem", "poll__failing_since", "poll__seen_at"),
    *("remote_state", "remote_state_unknown", "pull_request_url", "history", "item", "branch"),
    *("account__rejected_at", "account__problem"),
    *(f"pull_request__{name}" for name in FACT_FIELDS),
)
_CARD_FIELDS = (
    *("title", "status", "position", "priority", "moved_at", "parent", "unread"),
    *("repository__name", "repository__default_agent", "assignee__username"),
    *(f"latest_session__{name}" for name in _SESSION_FIELDS),
)


@dataclass(frozen=True, kw_only=True)
class Filters:
    q: str = ""
    repo: str = ""
    label: str = ""
    assignee: str = ""

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(frozen=True)
class Card:
    item: BacklogItem
    offer: Offer | None
    wait: Wait | None
    # The unfinished items that block it, such as "#3 and #7".
    blockers: str
    labels: list[str]
    # If it is a plan.
    progress: Progress | None = None

    @property
    def contents(self) -> list[object]:
        """All that was loaded for it. While this stays the same, so does the drawn card."""
        item, offer, session = self.item, self.offer, self.item.latest_session
        rows: list[Model | None] = [item, item.repository, item.assignee, session]
        if session:
            rows += [session.account, session.pull_request, session.poll]
        fields = [row and vars(row) | {"_state": None} for row in rows]
        # Ages are shown in minutes for an hour, and throughout an open session.
        minutes = (timezone.now() - item.moved_at) // timedelta(minutes=1)
        age = minutes if minutes < 60 or item.has_open_session else minutes - minutes % 60
        button = offer and (offer.label, offer.reason)
        return [fields, age, button, self.wait, self.blockers, self.labels, self.progress]


@dataclass(frozen=True)
class Page:
    status: Status
    cards: list[Card]
    has_more: bool
    queue: Queue

    @property
    def last(self) -> BacklogItem:
        return self.cards[-1].item


class Column(NamedTuple):
    page: Page
    total: int

    @property
    def has_uncounted(self) -> bool:
        """A search that matches too much to count gives only the number of cards shown."""
        return self.page.has_more and self.total == len(self.page.cards)


def columns(*, sizes: Mapping[Status, int], filters: Filters) -> list[Column]:
    """The first so many cards of each column named in `sizes`."""
    found = find(filters.q)
    items = _filtered(filters).filter(found.condition)
    if found.are_few:
        heads, totals = _sorted_here(items, sizes)
    elif found.condition:
        pages = _pages(_heads(items, sizes), sizes)
        return [Column(page, len(page.cards)) for page in pages]
    else:
        heads = _heads(items, sizes)
        totals = dict(items.values_list("status").annotate(total=Count("*")))
    return [Column(page, totals.get(page.status, 0)) for page in _pages(heads, sizes)]


def page_below(*, status: Status, position: float, item_id: int, filters: Filters) -> Page:
    sizes = {status: PAGE}
    return _pages(_heads(matching(filters).filter(below(position, item_id)), sizes), sizes)[0]


def sorted_list(filters: Filters, *, by: str, descending: bool) -> QuerySet[BacklogItem]:
    """All but the archive, unless it is searched. What has no value comes last either way."""
    items = matching(filters) if filters.q else matching(filters).exclude(status=Status.ARCHIVED)
    key = SORTS[by]
    order = key.desc(nulls_last=True) if descending else key.asc(nulls_last=True)
    related = ("repository", "assignee", "latest_session__account", "latest_session__pull_request")
    return items.select_related(*related).defer("description").order_by(order, "position", "pk")


def ids_in(status: Status, *, filters: Filters, most: int) -> list[int]:
    return _first_ids(matching(filters), status, most)


def below(position: float, item_id: int) -> Q:
    """What comes after a place in a column, written so that the index can seek to it."""
    return Q(position__gte=position) & (Q(position__gt=position) | Q(pk__gt=item_id))


def matching(filters: Filters) -> QuerySet[BacklogItem]:
    return _filtered(filters).filter(find(filters.q).condition)


def filter_choices() -> dict[str, list[str]]:
    """The repositories and labels that are in use, and everyone."""
    in_repository = BacklogItem.objects.filter(repository=OuterRef("pk"))
    labelled = BacklogItem.labels.through.objects.filter(label=OuterRef("pk"))
    return {
        "repo": [*Repository.objects.filter(Exists(in_repository)).values_list("name", flat=True)],
        "label": [*Label.objects.filter(Exists(labelled)).values_list("name", flat=True)],
        "assignee": [*User.objects.values_list("username", flat=True)],
    }


def _filtered(filters: Filters) -> QuerySet[BacklogItem]:
    items = BacklogItem.objects.all()
    if filters.repo:
        named = Repository.objects.named(parse_repo(filters.repo) or filters.repo)
        items = items.filter(repository=named.values("pk")[:1])
    if filters.label:
        items = items.filter(labels=Label.objects.named(filters.label).values("pk")[:1])
    if filters.assignee:
        person = User.objects.named(filters.assignee)
        items = items.filter(assignee=person) if person else items.none()
    return items


def _heads(items: QuerySet[BacklogItem], sizes: Mapping[Status, int]) -> list[int]:
    """From the index. One id more than a column shows tells that it goes on."""
    return [pk for status, size in sizes.items() for pk in _first_ids(items, status, size + 1)]


def _first_ids(items: QuerySet[BacklogItem], status: Status, most: int) -> list[int]:
    return list(items.filter(status=status).order_by(*_ORDER).values_list("pk", flat=True)[:most])


def _sorted_here(
    items: QuerySet[BacklogItem], sizes: Mapping[Status, int]
) -> tuple[list[int], dict[str, int]]:
    """The head of each column and its total. For a few items, one query serves them all."""
    places = defaultdict(list)
    for status, position, pk in items.values_list("status", *_ORDER):
        places[status].append((position, pk))
    heads = [pk for status, size in sizes.items() for _, pk in nsmallest(size + 1, places[status])]
    return heads, {status: len(each) for status, each in places.items()}


def _pages(heads: list[int], sizes: Mapping[Status, int]) -> list[Page]:
    rows = BacklogItem.objects.filter(pk__in=heads).order_by(*_ORDER)
    rows = rows.select_related(
        "repository",
        "assignee",
        "latest_session__account",
        "latest_session__pull_request",
        "latest_session__poll",
    )
    shown, offers, queue = list(rows.only(*_CARD_FIELDS)), Offers.load(), load_queue(heads)
    blockers, labels, plans = _blockers(shown), _labels(heads), progress_of(heads)
    cards = [
        Card(
            item,
            None if item.pk in plans else offers.for_item(item),
            queue.by_item.get(item.pk) if item.status == Status.READY else None,
            numbered(blockers[item.pk]),
            labels[item.pk],
            plans.get(item.pk),
        )
        for item in shown
    ]
    pages = []
    for status, size in sizes.items():
        column = [card for card in cards if card.item.status == status]
        pages.append(Page(status, column[:size], has_more=len(column) > size, queue=queue))
    return pages


def _labels(item_ids: list[int]) -> Mapping[int, list[str]]:
    names = defaultdict(list)
    for item_id, name in Label.objects.filter(items__in=item_ids).values_list("items", "name"):
        names[item_id].append(name)
    return names


def _blockers(items: Sequence[BacklogItem]) -> Mapping[int, list[int]]:
    unstarted = [item.pk for item in items if item.status in (Status.IDEA, Status.READY)]
    return links(Q(from_backlogitem__in=unstarted), blocker_in(BacklogItem.objects.unfinished()))
