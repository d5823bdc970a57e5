"""Bringing a backlog onto the board: check each row, plan, then store all of it or none.

Nothing here dispatches, grants consent or calls an agent.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.refusals import Forbidden, Invalid
from backlog.formats import reading
from backlog.formats.own import SavedBoard
from backlog.formats.records import Backlog, Unreadable
from backlog.importing.checking import check
from backlog.importing.planning import Plan, make_plan
from backlog.importing.progress import Progress, unwatched
from backlog.importing.storing import store
from backlog.models import Role
from backlog.text.plurals import counted

__all__ = [
    "BadRows",
    "Plan",
    "import_backlog",
    "preview",
    "read_file",
    "read_path",
    "require_importer",
]


class BadRows(Invalid):
    def __init__(self, plan: Plan) -> None:
        rows = counted(len(plan.bad_rows), "bad row")
        super().__init__(f"Nothing was imported, because of {rows}. {plan.problems[0]}")
        self.plan = plan


def read_file(name: str, content: bytes) -> Backlog:
    with _refusing_the_unreadable():
        return reading.read(name, content)


def read_path(path: Path) -> Backlog:
    with _refusing_the_unreadable():
        return reading.read_path(path)


def preview(*, actor: Actor, backlog: Backlog, repo: str = "") -> Plan:
    """What importing would do now. `repo` is for the rows that name no repository."""
    require_importer(actor, backlog)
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
    checked = check(backlog, repo=repo, progress=progress)
    # Planned under the lock, so that of two racing imports the second finds the first's items.
    with change():
        plan = make_plan(checked)
        if plan.bad_rows and not skip_bad_rows:
            raise BadRows(plan)
        store(plan, actor=actor, progress=progress)
    return plan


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
