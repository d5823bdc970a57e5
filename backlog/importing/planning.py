"""Deciding what an import adds to the board as it stands. It writes nothing."""

from collections import Counter
from dataclasses import dataclass, field

from backlog.formats.own import SavedRepository, SavedSession
from backlog.formats.records import BadRow
from backlog.importing.checking import Checked, Row
from backlog.importing.cycles import in_cycles
from backlog.importing.exports import item_keys
from backlog.importing.keys import issue_key, lasting_key
from backlog.importing.wording import bad_row, quote, some_of
from backlog.models import AgentSession, BacklogItem, User
from backlog.queries.blockers import links, numbered
from backlog.states import Status
from backlog.text.plurals import counted


@dataclass(kw_only=True)
class Plan:
    source: str
    ignored: list[str]
    warnings: list[str]
    bad_rows: list[BadRow]
    repositories: list[SavedRepository]
    # Each item on the board by its keys, and each person by their name in lower case.
    on_board: dict[str, int]
    people: dict[str, int]

    rows: list[Row] = field(default_factory=list)
    # For a row's key, the key of each of its blockers by what the file calls it.
    blockers: dict[str, dict[str, str]] = field(default_factory=dict)
    duplicates: list[Row] = field(default_factory=list)
    # For the key of an item that is on the board, the keys of the new rows that block it.
    late_blockers: dict[str, set[str]] = field(default_factory=dict)
    # Those without an item.
    sessions: list[SavedSession] = field(default_factory=list)

    @property
    def items(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> dict[Status, int]:
        found = Counter(row.status for row in self.rows)
        return {status: found[status] for status in Status if found[status]}

    @property
    def additions(self) -> str:
        """Such as "80 items and 3 past sessions", or blank if there is nothing to add."""
        sessions = len(self.sessions) + sum(len(row.sessions) for row in self.rows)
        counts = {"item": self.items, "past session": sessions}
        return " and ".join(counted(number, noun) for noun, number in counts.items() if number)

    @property
    def problems(self) -> list[str]:
        return [f"Line {line}: {text}" if line else text for line, text in self.bad_rows]

    def lost_blockers(self, row: Row) -> list[str]:
        named = self.blockers[row.key].items()
        return [n for n, key in named if key not in self.blockers and key not in self.on_board]

    def lacks_assignee(self, row: Row) -> bool:
        return bool(row.record.assignee) and row.record.assignee.lower() not in self.people


def make_plan(checked: Checked) -> Plan:
    backlog = checked.backlog
    people = User.objects.filter(is_active=True).values_list("username", "pk")
    plan = Plan(
        source=backlog.source,
        ignored=backlog.ignored,
        warnings=list(backlog.warnings),
        bad_rows=list(checked.bad_rows),
        repositories=checked.repositories,
        on_board=_items_by_key(),
        people={name.lower(): pk for name, pk in people},
    )
    _take_new_rows(plan, checked.rows)
    in_file = {row.record.key: row.key for row in reversed(checked.rows)}
    _link_blockers(plan, in_file)
    _link_late_blockers(plan, in_file)
    _take_new_sessions(plan, checked.sessions)
    _warn(plan)
    plan.bad_rows.sort(key=lambda row: row.line)
    return plan


def _items_by_key() -> dict[str, int]:
    issues = BacklogItem.objects.exclude(issue_url="").values_list("issue_url", "pk")
    by_issue = {key: pk for url, pk in issues if (key := issue_key(url))}
    return by_issue | {key: pk for pk, key in item_keys().items()}


def _take_new_rows(plan: Plan, rows: list[Row]) -> None:
    # An agent's own export lists the tasks that this board sent it.
    sent = AgentSession.objects.exclude(remote_id="").exclude(item=None)
    item_of_task = dict(sent.values_list("remote_id", "item"))
    first: dict[str, Row] = {}
    for row in rows:
        record = row.record
        keys = (row.key, row.bare_key, issue_key(record.url))
        known = next(filter(None, map(plan.on_board.get, keys)), None)
        if lasting_key(record.key, plan.source):
            known = known or item_of_task.get(record.key)
        earlier = first.setdefault(row.key, row)
        if earlier.record.title != record.title:
            message = f"It has the same id as {quote(earlier.record.title)}."
            plan.bad_rows.append(bad_row(record, message))
        elif known or earlier is not row:
            plan.duplicates.append(row)
        else:
            plan.rows.append(row)
        if known:
            plan.on_board[row.key] = known


def _link_blockers(plan: Plan, in_file: dict[str, str]) -> None:
    plan.blockers = {
        row.key: {
            name: in_file.get(name) or lasting_key(name, plan.source)
            for name in row.record.blocked_by
        }
        for row in plan.rows
    }
    trapped = in_cycles({key: named.values() for key, named in plan.blockers.items()})
    for row in plan.rows:
        if row.key in trapped:
            names = [name for name, key in plan.blockers.pop(row.key).items() if key in trapped]
            message = f"Its blockers form a cycle, through {some_of(names)}."
            plan.bad_rows.append(bad_row(row.record, message))
    plan.rows = [row for row in plan.rows if row.key not in trapped]


def _link_late_blockers(plan: Plan, in_file: dict[str, str]) -> None:
    """A row that was left out as bad, and has been corrected, still blocks what came before it."""
    late = {
        row.key: new
        for row in plan.duplicates
        if row.key in plan.on_board
        and (
            new := {in_file.get(name, "") for name in row.record.blocked_by} & plan.blockers.keys()
        )
    }
    if not late:
        return

    def node(key: str) -> str:
        return str(plan.on_board.get(key, key))

    graph = {str(pk): set(map(str, blockers)) for pk, blockers in links().items()}
    graph |= {key: set(map(node, named.values())) for key, named in plan.blockers.items()}
    for key, blockers in late.items():
        graph.setdefault(node(key), set()).update(blockers)
    trapped = in_cycles(graph)
    plan.late_blockers = {key: new for key, new in late.items() if node(key) not in trapped}
    if linked := sorted(plan.on_board[key] for key in plan.late_blockers):
        plan.warnings.append(f"New rows block items that are already here: {numbered(linked)}.")
    if left := sorted(plan.on_board[key] for key in late.keys() - plan.late_blockers.keys()):
        plan.warnings.append(f"To avoid a cycle, no blocker is added to {numbered(left)}.")


def _take_new_sessions(plan: Plan, sessions: list[SavedSession]) -> None:
    stored = AgentSession.objects.values_list("account", "remote_id", "created_at")
    seen = {(agent, remote_id or created_at) for agent, remote_id, created_at in stored}
    for session in sessions:
        if (key := (session.agent, session.remote_id or session.created_at)) not in seen:
            seen.add(key)
            plan.sessions.append(session)


def _warn(plan: Plan) -> None:
    if blockers := {name for row in plan.rows for name in plan.lost_blockers(row)}:
        plan.warnings.append(
            f"Blockers that are neither imported nor on the board become notes: "
            f"{some_of(blockers)}."
        )
    if strangers := {row.record.assignee for row in plan.rows if plan.lacks_assignee(row)}:
        plan.warnings.append(
            f"Assignees who are not on this board become notes: {some_of(strangers)}."
        )
    if homeless := sum(not row.record.repo for row in plan.rows):
        plan.warnings.append(
            f"{counted(homeless, 'item')} will have no repository, which dispatching needs."
        )
