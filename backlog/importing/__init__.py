"""Bringing a backlog onto the board: check each row, plan, then store all of it or none.

Nothing here dispatches, grants consent or calls an agent.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

from backlog import limits
from backlog.agents.errors import AgentError, AuthError, ListTooLong, NotFound
from backlog.connections.forge import TokenRejected, calling_forge
from backlog.core.actors import Actor
from backlog.core.cleaning import clean_line, clean_repo
from backlog.core.refusals import AgentRefused, Forbidden, Invalid
from backlog.forge.types import Issue
from backlog.formats import reading
from backlog.formats.columns import Column
from backlog.formats.issues import from_issues
from backlog.formats.own import SavedBoard
from backlog.formats.records import NO_CHOICES, Backlog, Choices, StatusName, Unreadable
from backlog.importing.checking import Progress, check, quote, unwatched
from backlog.importing.planning import Plan, make_plan
from backlog.importing.recovery import alone
from backlog.importing.storing import store
from backlog.models import Role
from backlog.queries import forge
from backlog.text.plurals import counted

__all__ = [
    "BadRows",
    "Plan",
    "fetch_issues",
    "import_backlog",
    "open_issues",
    "preview",
    "read_choices",
    "read_file",
    "read_path",
    "require_importer",
]

Name = TypeVar("Name", bound=str)

# The other two belong to an item that has a session.
STATUSES: tuple[StatusName, ...] = ("idea", "ready", "done", "archived")


class BadRows(Invalid):
    def __init__(self, plan: Plan) -> None:
        rows = counted(len(plan.bad_rows), "bad row")
        super().__init__(f"Nothing was imported, because of {rows}. {plan.problems[0]}")
        self.plan = plan


def read_choices(
    *, column: Sequence[str] = (), status: Sequence[str] = (), sheet: str = "", encoding: str = ""
) -> Choices:
    """A column is given as `HEADING=FIELD`, and a status as `WORD=STATUS`."""
    return Choices(
        columns=_pairs(column, [each.value for each in Column], "HEADING=FIELD"),
        statuses=_pairs(status, STATUSES, "WORD=STATUS"),
        sheet=sheet,
        encoding=clean_line(encoding, field="encoding", limit=limits.LABEL),
    )


def read_file(name: str, content: bytes | IO[bytes], choices: Choices = NO_CHOICES) -> Backlog:
    with _refusing_the_unreadable():
        return reading.read(name, content, choices)


def read_path(path: Path, choices: Choices = NO_CHOICES) -> Backlog:
    with _refusing_the_unreadable():
        return reading.read_path(path, choices)


def open_issues(*, actor: Actor, repo: str, label: str = "") -> Backlog:
    return from_issues(fetch_issues(actor=actor, repo=repo, label=label), f"{forge.label()} issues")


def fetch_issues(*, actor: Actor, repo: str, label: str = "") -> list[Issue]:
    actor.require_member()
    repo, label = clean_repo(repo), clean_line(label, field="label", limit=limits.LABEL)
    try:
        with calling_forge() as client:
            issues = list(client.list_issues(repo, label=label))
    except TokenRejected as error:
        raise AgentRefused(str(error)) from error
    except (NotFound, AuthError) as error:
        raise AgentRefused(
            f"The {forge.label()} token cannot read the issues of {repo}. "
            "Check the name, and give the token access to them."
        ) from error
    except ListTooLong as error:
        raise Invalid(
            f"{repo} has too many open issues to import at once. Choose a label that fewer have.",
            field="label",
        ) from error
    except AgentError as error:
        raise AgentRefused(str(error)) from error
    if not issues:
        raise Invalid(f"{repo} has no open issues{label and f' labelled {quote(label)}'}.")
    return issues


def preview(*, actor: Actor, backlog: Backlog, repo: str = "") -> Plan:
    """What importing would do now. `repo` is for the rows that name no repository."""
    require_importer(actor, backlog)
    require_title(backlog)
    return make_plan(check(backlog, repo=repo, progress=unwatched))


def import_backlog(
    *,
    actor: Actor,
    backlog: Backlog,
    repo: str = "",
    skip_bad_rows: bool = False,
    progress: Progress = unwatched,
) -> Plan:
    require_importer(actor, backlog)
    require_title(backlog)
    checked = check(backlog, repo=repo, progress=progress)
    # Planned in its turn, so that of two racing imports the second finds the first's items.
    with alone():
        plan = make_plan(checked)
        if plan.bad_rows and not skip_bad_rows:
            raise BadRows(plan)
        store(plan, actor=actor, progress=progress)
    return plan


def _pairs(given: Sequence[str], meanings: Sequence[Name], form: str) -> dict[str, Name]:
    pairs = {}
    for pair in filter(None, given):
        name, equals, typed = pair.rpartition("=")
        meaning = next((each for each in meanings if each == typed.strip().lower()), None)
        if not equals or not meaning:
            raise Invalid(
                f"Write {quote(pair)} as {form}, ending in one of: {', '.join(meanings)}."
            )
        pairs[name] = meaning
    return pairs


@contextmanager
def _refusing_the_unreadable() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise Invalid(str(error), field="file") from error


def require_importer(actor: Actor, backlog: Backlog) -> None:
    actor.require_member()
    if isinstance(backlog, SavedBoard) and actor.role != Role.ADMIN:
        raise Forbidden(
            "Only an admin can import a JSON export, since it holds settings and "
            "history in other people's names. A CSV export has the items alone."
        )


def require_title(backlog: Backlog) -> None:
    if backlog.needs_title:
        names = ", ".join(quote(heading.name) for heading in backlog.headings[:20])
        raise Invalid(
            f"No column is headed Title, Summary, Task or Name. The headings are {names}. "
            "Add a header row, or say which has the titles: in the preview, "
            'or with --column "HEADING=title".',
            field="file",
        )
