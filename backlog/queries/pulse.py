"""What an open page needs in order to stay current."""

from functools import cached_property

from django.db.models import Max

from backlog.models import Event, EventKind, Installation, User
from backlog.queries.health import poller_silent_since
from backlog.queries.inbox import inbox_count, personal_differences

# A tab that was hidden for hours should not read out all that it missed.
MOST_ANNOUNCEMENTS = 20
SILENT = "-silent"


class Pulse:
    """Read this before a page's own data, so that a change in between is not missed."""

    def __init__(self) -> None:
        installation = Installation.load()
        self.number, self.board_number = installation.revision, installation.board_revision
        self.silent_since = poller_silent_since(installation)

    @property
    def revision(self) -> str:
        return self.revision_at(self.number)

    def revision_at(self, number: int) -> str:
        # A poller that has died raises no revision, yet pages must learn of it.
        return f"{number}{SILENT if self.silent_since else ''}"

    @cached_property
    def last_event(self) -> int:
        return Event.objects.aggregate(last=Max("id"))["last"] or 0

    @cached_property
    def needing_a_person(self) -> int:
        return inbox_count()

    @cached_property
    def personal(self) -> dict[int, int]:
        return personal_differences()

    def needing(self, person: User) -> int:
        return self.needing_a_person + self.personal.get(person.pk, 0)

    def phase_changes(self, *, after: int) -> list[Event]:
        events = Event.objects.filter(
            kind=EventKind.PHASE, item__isnull=False, id__gt=after, id__lte=self.last_event
        )
        newest = events.select_related("item").only("text", "phase", "item__title").reverse()
        return list(newest[:MOST_ANNOUNCEMENTS])[::-1]
