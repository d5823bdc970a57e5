"""Text cut to fit a model's context. Whatever is cut says how to get the rest."""

from backlog.core.refusals import Invalid
from backlog.models import Activity

ECHO = 200
PATCH_PREVIEW = 300
DIGEST = 100
ENTRY = 800
ENTRIES_PAGE = 10_000
PART = 8_000


def cut(text: str, limit: int, rest: str) -> str:
    if len(text) <= limit:
        return text
    notice = f"… [cut; see {rest}]"
    return text[: limit - len(notice)] + notice


def part(text: str, offset: int) -> tuple[str, int | None]:
    """One part of a long text, and where the next begins."""
    if offset > len(text):
        raise Invalid(f"The offset is past the end: there are {len(text):,} characters.")
    end = offset + PART
    return text[offset:end], end if end < len(text) else None


def spelled_out(activity: Activity) -> str:
    steps = (
        f"{number}. {step['title']}\n{step['description']}".rstrip()
        for number, step in enumerate(activity.steps, 1)
    )
    choices = (f"- {choice}" for choice in activity.choices)
    commands = (
        f"$ {each['command']}{_exit(each['exit_code'])}\n{each['output']}"
        for each in activity.commands
    )
    changed = "[Changed the code; see get_patch]" if activity.changed_code else ""
    parts = [activity.title, activity.text, *steps, *choices, *commands, changed]
    return "\n".join(filter(None, parts))


def _exit(code: int | None) -> str:
    return "" if code is None else f" (exit code {code})"
