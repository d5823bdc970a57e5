"""Which heading means what, in every kind of table that we read, and which row has the headings."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from backlog.formats.records import NO_CHOICES, Choices

HEADER_WITHIN_ROWS = 100


class Column(StrEnum):
    TITLE = "title"
    DESCRIPTION = "description"
    CRITERIA = "criteria"
    REPO = "repo"
    BRANCH = "branch"
    STATUS = "status"
    PRIORITY = "priority"
    LABELS = "labels"
    ASSIGNEE = "assignee"
    ASSIGNEES = "assignees"
    KEY = "id"
    BLOCKED_BY = "blocked-by"
    PARENT = "parent"
    NOTES = "notes"
    URL = "link"
    CREATED = "created"
    COMPLETED = "completed"
    ARCHIVED = "archived"
    STATUS_CATEGORY = "status-category"
    RESOLUTION = "resolution"
    ARCHIVED_FROM = "archived-from"
    IMPORT_KEY = "import-key"
    IGNORE = "ignore"


def spelling(text: str) -> str:
    """For matching what a person typed to what the file says."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def fold(text: str) -> str:
    """Bare letters and digits, so that "To-do", "TO DO" and "todo" are one word."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text).casefold())


# The most trusted first. The French and German are Jira's.
_SPELLED = {
    Column.TITLE: "title, summary, task, task name, name, titre, résumé, titel, Zusammenfassung",
    Column.KEY: "issue key, clé de ticket, Vorgangsschlüssel, id, key, task id",
    Column.DESCRIPTION: "description, body, notes, Beschreibung",
    Column.CRITERIA: "acceptance criteria, critères d'acceptation, Akzeptanzkriterien",
    Column.REPO: "repo, repository",
    Column.BRANCH: "branch",
    Column.STATUS: "status, state, état, statut, section/column",
    Column.STATUS_CATEGORY: "status category, catégorie d'état, Statuskategorie",
    Column.RESOLUTION: "resolution, state reason, Lösung",
    Column.COMPLETED: "completed at, completed, done",
    Column.ARCHIVED: "archived",
    Column.ARCHIVED_FROM: "archived from",
    Column.PRIORITY: "priority, priorité, Priorität",
    Column.LABELS: "labels, label, tags, étiquettes, Stichwörter",
    Column.ASSIGNEES: "assignees",
    Column.ASSIGNEE: "assignee, responsable, Bearbeiter, zugewiesene Person",
    Column.BLOCKED_BY: "blocked by, blocked by (dependencies), dependencies, depends on, "
    "inward issue link (blocks), lien de ticket entrant (blocks), "
    "eingehende Vorgangsverknüpfung (blocks)",
    Column.PARENT: "parent key, parent issue, parent task, parent task id, parent, parent id, "
    "epic link",
    Column.NOTES: "comment, comments, notes, commentaire, Kommentar",
    Column.URL: "html url, url",
    Column.CREATED: "created at",
    Column.IMPORT_KEY: "import key",
}
_HEADINGS = {column: list(map(fold, names.split(","))) for column, names in _SPELLED.items()}
_CUSTOM = re.compile("^(?:customfield|champpersonnalise|benutzerdefiniertesfeld)")
# Jira gives each label, blocker and comment a column of its own, under the same heading.
_REPEATING = (Column.CRITERIA, Column.LABELS, Column.BLOCKED_BY, Column.NOTES)
# Their headings are also what a row says in its status cell.
_FLAGS = {Column.COMPLETED, Column.ARCHIVED}


class Header(NamedTuple):
    # Greater for a likelier one.
    merit: tuple[int, int]
    place: int

    @property
    def is_known(self) -> bool:
        return any(self.merit)


def locate(headings: Sequence[str], choices: Choices) -> dict[Column, list[int]]:
    """Where each column is. No position serves two columns."""
    chosen = {spelling(heading): Column(name) for heading, name in choices.columns.items()}
    found = defaultdict[Column, list[int]](list)
    built_in, custom = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for position, heading in enumerate(headings):
        if chosen and (column := chosen.get(spelling(name_of(heading, position)))):
            found[column].append(position)
        else:
            name, is_custom = _CUSTOM.subn("", fold(heading))
            (custom if is_custom else built_in)[name].append(position)
    for column, names in _HEADINGS.items():
        # A custom field called Title does not displace the tracker's own Summary.
        free = [some[name] for some in (built_in, custom) for name in names if some.get(name)]
        if free and column in _REPEATING:
            found[column] = sorted([*found[column], *(at for places in free for at in places)])
            for places in free:
                places.clear()
        elif free and column not in found:
            found[column] = [free[0].pop(0)]
    return dict(found)


def name_of(heading: str, position: int) -> str:
    return " ".join(heading.split()) or f"Column {position + 1}"


def find_header(rows: Sequence[Sequence[str]], choices: Choices) -> Header:
    """The row with the headings that a person named, or with a title and the most other columns.

    Failing both, it is the first that is as wide as most are.
    """
    chosen = set(map(spelling, choices.columns))
    widths = [sum(1 for cell in row if cell.strip()) for row in rows]
    [(usual, _)] = Counter(width for width in widths if width > 1).most_common(1) or [(1, 0)]
    best = Header((0, 0), next((at for at, width in enumerate(widths) if width >= usual), 0))
    for place, (row, width) in enumerate(zip(rows, widths, strict=True)):
        columns = locate(row, NO_CHOICES).keys() - _FLAGS
        # Under a header that we do not know, a row of data may well say "Task" in one cell.
        is_data = len(columns) == 1 and 1 < width <= max(widths[:place], default=0)
        known = len(columns) if Column.TITLE in columns and not is_data else 0
        if (merit := (len(chosen & set(map(spelling, row))), known)) > best.merit:
            best = Header(merit, place)
    return best
