"""The text that goes to an agent."""

import re
from collections.abc import Sequence
from uuid import UUID

_MARKER_LABEL = "Backlog Dispatcher reference:"
_MARKER = re.compile(rf"{_MARKER_LABEL} ([0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}})\s*\Z")


def compose(*, title: str, description: str, criteria: Sequence[str]) -> str:
    checklist = "".join(f"\n- {criterion}" for criterion in criteria)
    parts = [title, description, checklist and f"Acceptance criteria:{checklist}"]
    return "\n\n".join(part for part in parts if part)


def marker_line(marker: UUID | str) -> str:
    """The prompt's last line, by which we recognise a session whose creation went unanswered."""
    return f"{_MARKER_LABEL} {marker}"


def marker_in(prompt: str) -> UUID | None:
    match = _MARKER.search(prompt)
    return UUID(match[1]) if match else None


def feedback_section(feedback: str) -> str:
    """What a retry adds to its prompt."""
    return f"An earlier attempt fell short. Take this into account:\n\n{feedback}"
