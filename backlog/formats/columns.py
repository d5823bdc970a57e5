"""Which heading means what, in every kind of table that we read."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum


class Column(Enum):
    """Each value lists the headings that mean it, the most trusted first."""

    TITLE = ("title", "summary", "task", "taskname", "name")
    KEY = ("issuekey", "id", "key")
    DESCRIPTION = ("description", "body", "notes")
    CRITERIA = ("acceptancecriteria",)
    REPO = ("repo", "repository")
    BRANCH = ("branch",)
    STATUS = ("status", "state")
    STATUS_CATEGORY = ("statuscategory",)
    RESOLUTION = ("resolution",)
    ARCHIVED = ("archived",)
    PRIORITY = ("priority",)
    LABELS = ("labels", "label", "tags")
    ASSIGNEE = ("assignee",)
    ASSIGNEES = ("assignees",)
    BLOCKED_BY = ("blockedby", "inwardissuelinkblocks")
    COMMENTS = ("comment", "comments", "notes")
    URL = ("url",)


# Jira gives each label, blocker and comment a column of its own, under the same heading.
_REPEATING = (Column.CRITERIA, Column.LABELS, Column.BLOCKED_BY, Column.COMMENTS)


def fold(text: str) -> str:
    """Letters and digits alone, so that "To-do", "TO DO" and "todo" are one word."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def locate(headings: Sequence[str]) -> dict[Column, list[int]]:
    """Where each column is. No position serves two columns."""
    free: dict[str, list[int]] = {}
    for position, heading in enumerate(headings):
        free.setdefault(fold(heading).removeprefix("customfield"), []).append(position)
    found = {}
    for column in Column:
        if names := [name for name in column.value if free.get(name)]:
            if column in _REPEATING:
                found[column] = sorted(position for name in names for position in free.pop(name))
            else:
                found[column] = [free[names[0]].pop(0)]
    return found
