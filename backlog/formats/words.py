"""Other trackers' words for a status or a priority."""

import re
from collections import Counter
from typing import TypeVar

from backlog.formats.columns import fold, spelling
from backlog.formats.records import Choices, PriorityName, StatusName, StatusWord
from backlog.text.storable import storable

Meaning = TypeVar("Meaning")


def _by_word(words: dict[Meaning, str]) -> dict[str, Meaning]:
    return {fold(word): meaning for meaning, some in words.items() for word in some.split(",")}


_STATUSES: dict[str, StatusName] = _by_word(
    {
        "idea": "idea",
        "ready": "ready, to do, open, reopened, not started, unstarted, up next, "
        "ready for dev, ready for development, selected for development, "
        "à faire, ouvert, ouverte, rouvert, sélectionné pour le développement, "
        "zu erledigen, aufgaben, offen, erneut geöffnet, zur Entwicklung ausgewählt",
        "done": "done, closed, complete, completed, finished, resolved, fixed, merged, shipped, "
        "released, terminé, terminée, terminé(e), fini, fermé, fermée, résolu, résolue, "
        "fertig, erledigt, geschlossen, gelöst, abgeschlossen",
        "archived": "archived, cancelled, canceled, won't do, won't fix, not planned, duplicate, "
        "rejected, declined, abandoned, dropped, obsolete, cannot reproduce, "
        "annulé, annulée, ne sera pas fait, ne sera pas corrigé, doublon, rejeté, "
        "abgebrochen, storniert, abgelehnt, wird nicht erledigt, wird nicht behoben, Duplikat",
    }
)
_PRIORITIES: dict[str, PriorityName] = _by_word(
    {
        "urgent": "urgent, highest, critical, blocker, P0, la plus élevée, la plus haute, höchste",
        "high": "high, major, P1, élevée, haute, hoch",
        "medium": "medium, med, normal, P2, moyenne, mittel",
        "low": "low, lowest, minor, trivial, P3, P4, faible, basse, la plus faible, "
        "la plus basse, niedrig, niedrigste",
        "none": "none, no priority",
    }
)
_YES = ("true", "yes", "y", "x", "1", "oui", "vrai", "ja", "wahr")
_NO = ("", "false", "no", "n", "0", "non", "faux", "nein", "falsch")
_DATE = re.compile(r"\d{4}|\d[-/. ]\w+[-/. ]\d")


class StatusWords:
    """A file's status words: what a person says that they mean, and which have been met."""

    def __init__(self, choices: Choices) -> None:
        self._chosen = {spelling(word): status for word, status in choices.statuses.items()}
        self._first: dict[str, tuple[str, StatusName | None]] = {}
        self._rows = Counter[str]()

    def read(self, word: str, usual: StatusName | None) -> StatusName | None:
        key = spelling(word)
        status = self._chosen.get(key, usual)
        self._first.setdefault(key, (storable(" ".join(word.split())), status))
        self._rows[key] += 1
        return status

    def met(self) -> list[StatusWord]:
        """The unknown ones first, then the commonest."""
        words = (StatusWord(*self._first[key], rows) for key, rows in self._rows.most_common())
        return sorted(words, key=lambda word: word.status is not None)


def is_set(cell: str) -> bool | None:
    """Of a column such as "Completed", which holds a yes or a date. None if it is unclear."""
    if cell.lower() in _NO:
        return False
    return True if cell.lower() in _YES or _DATE.search(cell) else None


def status_for(word: str) -> StatusName | None:
    return _STATUSES.get(fold(word))


def priority_for(word: str) -> PriorityName | None:
    return _PRIORITIES.get(fold(word))
