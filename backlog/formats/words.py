"""Other trackers' words for a status or a priority."""

from typing import TypeVar

from backlog.formats.columns import fold
from backlog.formats.records import PriorityName, StatusName

Meaning = TypeVar("Meaning")


def _by_word(words: dict[Meaning, str]) -> dict[str, Meaning]:
    return {fold(word): meaning for meaning, some in words.items() for word in some.split(",")}


_STATUSES: dict[str, StatusName] = _by_word(
    {
        "idea": "idea",
        "ready": "ready, to do, open, reopened, not started, unstarted, up next, "
        "ready for dev, ready for development, selected for development",
        "done": "done, closed, complete, completed, finished, resolved, fixed, merged, shipped, "
        "released",
        "archived": "archived, cancelled, canceled, won't do, won't fix, not planned, duplicate, "
        "rejected, declined, abandoned, dropped, obsolete, cannot reproduce",
    }
)
_PRIORITIES: dict[str, PriorityName] = _by_word(
    {
        "urgent": "urgent, highest, critical, blocker, P0",
        "high": "high, major, P1",
        "medium": "medium, med, normal, P2",
        "low": "low, lowest, minor, trivial, P3, P4",
        "none": "none, no priority",
    }
)


def status_for(word: str) -> StatusName | None:
    return _STATUSES.get(fold(word))


def priority_for(word: str) -> PriorityName | None:
    return _PRIORITIES.get(fold(word))
