"""Deciding what an import adds to the board as it stands. It writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from django.db.models import Max, QuerySet
from django.utils.text import get_text_list

from backlog import limits
from backlog.formats.own import SavedRepository, SavedSession
from backlog.formats.records import BadRow
from backlog.formats.spool import Spool
from backlog.importing.checking import Checked, bad_row, quote
from backlog.importing.matching import Board, lasting_key
from backlog.importing.rows import Outline, Row
from backlog.models import AgentSession, BacklogItem, Event, EventKind, User
from backlog.queries.blockers import links, numbered
from backlog.states import Status
from backlog.text.plurals import counted

EXAMPLES = 5

Node = TypeVar("Node")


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

    rows: list[Outline] = field(default_factory=list)
    # For a row's key, the key of each of its blockers by what the file calls it.
    blockers: dict[str, dict[str, str]] = field(default_factory=dict)
    # For a row's key, that of its plan.
    parents: dict[str, str] = field(default_factory=dict)
    duplicates: list[Outline] = field(default_factory=list)
    # For the id of an item that is on the board, the keys of the blockers that it gains.
    late_blockers: dict[int, set[str]] = field(default_factory=dict)
    # Those without an item.
    sessions: Spool[SavedSession] = field(default_factory=Spool)
    # The newest event that it allows for. People go on editing while it is carried out.
    last_event: int = 0

    @property
    def items(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> dict[Status, int]:
        found = Counter(row.status for row in self.rows)
        return {status: found[status] for status in Status if found[status]}

    @property
    def past_sessions(self) -> int:
        return len(self.sessions) + sum(row.sessions for row in self.rows)

    @property
    def additions(self) -> str:
        """Such as "80 items and 3 past sessions", or blank if there is nothing to add."""
        late = sum(map(len, self.late_blockers.values()))
        counts = {"item": self.items, "past session": self.past_sessions, "blocker link": late}
        parts = [counted(number, noun) for noun, number in counts.items() if number]
        return str(get_text_list(list(parts), "and"))

    @property
    def problems(self) -> list[str]:
        return [f"Line {line}: {text}" if line else text for line, text in self.bad_rows]

    def lost_blockers(self, row: Outline | Row) -> list[str]:
        named = self.blockers[row.key].items()
        return [n for n, key in named if key not in self.blockers and key not in self.on_board]

    def lacks_assignee(self, row: Outline | Row) -> bool:
        return bool(row.assignee) and row.assignee.lower() not in self.people


def make_plan(checked: Checked) -> Plan:
    backlog = checked.backlog
    people = User.objects.filter(is_active=True).values_list("username", "pk")
    last_event = Event.objects.aggregate(last=Max("pk"))["last"] or 0
    board = Board(backlog.source, checked.repo)
    plan = Plan(
        source=backlog.source,
        ignored=backlog.ignored,
        warnings=list(backlog.warnings),
        bad_rows=list(checked.bad_rows),
        repositories=checked.repositories,
        on_board=dict(board.ids),
        people={name.lower(): pk for name, pk in people},
        last_event=last_event,
    )
    _take_new_rows(plan, checked.rows, board)
    key_of = _blocker_finder(plan, checked, board)
    _link_blockers(plan, key_of)
    _link_late_blockers(plan, key_of)
    _link_parents(plan, key_of)
    _take_new_sessions(plan, checked.sessions)
    _warn(plan)
    plan.bad_rows.sort(key=lambda row: row.line)
    return plan


def _take_new_rows(plan: Plan, rows: list[Outline], board: Board) -> None:
    first: dict[str, Outline] = {}
    for row in rows:
        first.setdefault(row.key, row)
    known = board.recognise(first)
    plan.on_board |= known
    for row in rows:
        earlier = first[row.key]
        if earlier is not row and earlier.record.title != row.record.title:
            message = f"It has the same id as {quote(earlier.record.title)}."
            plan.bad_rows.append(bad_row(row.record, message))
        elif row.key in known or earlier is not row:
            plan.duplicates.append(row)
        else:
            plan.rows.append(row)


def _blocker_finder(plan: Plan, checked: Checked, board: Board) -> Callable[[str], str]:
    """A blocker is named by its id, or else by its title. A name that two rows have is no use."""
    wanted = {name for row in checked.rows for name in (*row.blocked_by, row.parent) if name}
    # A bad row's id must not be taken for the same id in some earlier file.
    keys = {name: lasting_key(name, plan.source) for name in checked.bad_ids & wanted}
    keys |= _if_unique((row.id, row.key) for row in checked.rows if row.id in wanted)
    if wanted := wanted - keys.keys():
        titles = ((row.record.title, row.key) for row in checked.rows)
        keys |= _if_unique((title, key) for title, key in titles if title in wanted)
    for name, pk in board.blockers(wanted - keys.keys()).items():
        plan.on_board[f"#{pk}"] = pk
        keys[name] = f"#{pk}"
    return lambda name: keys.get(name, "")


def _if_unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for name, key in pairs:
        keys[name] = key if keys.get(name, key) == key else ""
    return keys


def _link_blockers(plan: Plan, key_of: Callable[[str], str]) -> None:
    plan.blockers = {row.key: {name: key_of(name) for name in row.blocked_by} for row in plan.rows}
    trapped = in_cycles({key: named.values() for key, named in plan.blockers.items() if named})
    for row in plan.rows:
        if row.key in trapped:
            names = [name for name, key in plan.blockers.pop(row.key).items() if key in trapped]
            message = f"Its blockers form a cycle, through {some_of(names)}."
            plan.bad_rows.append(bad_row(row.record, message))
    plan.rows = [row for row in plan.rows if row.key not in trapped]


def _link_late_blockers(plan: Plan, key_of: Callable[[str], str]) -> None:
    """A row that is here already gains the blockers that the file has gained."""
    rows = [row for row in plan.duplicates if row.blocked_by and row.key in plan.on_board]
    if not rows:
        return
    edited = set(blocker_edits().values_list("item", flat=True))
    here, late, kept = links(), plan.late_blockers, set()
    for row in rows:
        pk = plan.on_board[row.key]
        for key in map(key_of, row.blocked_by):
            is_missing = key in plan.on_board and plan.on_board[key] not in here[pk]
            if is_missing and pk in edited:
                kept.add(pk)
            elif is_missing or key in plan.blockers:
                late.setdefault(pk, set()).add(key)

    def node(key: str) -> int | str:
        return plan.on_board.get(key, key)

    graph: dict[int | str, Sequence[int | str]] = {}
    if late:
        graph.update(here.items())
        graph.update(
            (k, [*map(node, named.values())]) for k, named in plan.blockers.items() if named
        )
        graph.update((pk, [*{*here[pk], *map(node, keys)}]) for pk, keys in late.items())
    full = {pk for pk in late if len(graph[pk]) > limits.BLOCKERS_COUNT}
    looped = late.keys() & in_cycles(graph)
    plan.late_blockers = {pk: late[pk] for pk in late.keys() - looped - full}
    for items, warning in (
        (plan.late_blockers, "Items that are already here gain blockers: {}."),
        (looped, "To avoid a cycle, no blocker is added to {}."),
        (full, "No blocker is added to {}, which would have too many."),
        (kept, "Someone has edited the blockers of {} here, and their choice stands."),
    ):
        if items:
            plan.warnings.append(warning.format(numbered(sorted(items))))


def _link_parents(plan: Plan, key_of: Callable[[str], str]) -> None:
    """A plan waits for its steps, so a step that also waits for its plan is not made one."""
    named = {row.key: key_of(row.parent) for row in plan.rows if row.parent}
    found = {key: of for key, of in named.items() if of in plan.blockers or of in plan.on_board}
    if not named:
        return

    def node(key: str) -> int | str:
        return plan.on_board.get(key, key)

    graph = defaultdict[int | str, list[int | str]](list)
    for pk, blockers in links().items():
        graph[pk] += blockers
    for step, parent in BacklogItem.objects.exclude(parent=None).values_list("pk", "parent"):
        graph[parent].append(step)
    for pk, keys in plan.late_blockers.items():
        graph[pk] += map(node, keys)
    for key, waited_for in plan.blockers.items():
        if waited_for:
            graph[key] += map(node, waited_for.values())
    for key, of in found.items():
        graph[node(of)].append(key)
    trapped = in_cycles(graph)
    plan.parents = {key: of for key, of in found.items() if not {key, node(of)} <= trapped}
    if lost := {row.parent for row in plan.rows if row.parent and row.key not in plan.parents}:
        plan.warnings.append(
            "Parents that match no item, or more than one, or that would make a cycle, become "
            f"notes: {some_of(lost)}."
        )


def blocker_edits() -> QuerySet[Event]:
    """An old file must not bring back a blocker that a person has taken off."""
    return Event.objects.filter(kind=EventKind.EDITED, text__regex="^(Edited .*blockers|Released)")


def _take_new_sessions(plan: Plan, sessions: Sequence[SavedSession]) -> None:
    if not sessions:
        return
    stored = AgentSession.objects.values_list("account", "remote_id", "created_at")
    seen = {(agent, remote_id or created_at) for agent, remote_id, created_at in stored}
    for session in sessions:
        if (key := (session.agent, session.remote_id or session.created_at)) not in seen:
            seen.add(key)
            plan.sessions.append(session)


def _warn(plan: Plan) -> None:
    if blockers := {name for row in plan.rows for name in plan.lost_blockers(row)}:
        plan.warnings.append(
            f"Blockers that match no item, or more than one, become notes: {some_of(blockers)}."
        )
    if strangers := {row.assignee for row in plan.rows if plan.lacks_assignee(row)}:
        plan.warnings.append(
            f"Assignees who are not on this board become notes: {some_of(strangers)}."
        )
    if homeless := sum(not row.has_repo for row in plan.rows):
        plan.warnings.append(
            f"{counted(homeless, 'item')} will have no repository, which dispatching needs."
        )


def some_of(names: Collection[str]) -> str:
    more = f" and {len(names) - EXAMPLES:,} more" if len(names) > EXAMPLES else ""
    return ", ".join(map(quote, sorted(names)[:EXAMPLES])) + more


def in_cycles(blockers: Mapping[Node, Iterable[Node]]) -> set[Node]:
    """The keys that are on a cycle of blockers, or on the way from one cycle to another."""
    rest = _without_loose_ends(blockers)
    dependants = defaultdict[Node, list[Node]](list)
    for key in rest:
        for other in blockers[key]:
            dependants[other].append(key)
    return _without_loose_ends({key: dependants[key] for key in rest})


def _without_loose_ends(graph: Mapping[Node, Iterable[Node]]) -> set[Node]:
    """Drop each key that nothing leads to, until none is left. `graphlib` takes far more memory."""
    ways_in = Counter(other for others in graph.values() for other in others)
    loose = [key for key in graph if not ways_in[key]]
    while loose:
        for other in graph.get(loose.pop(), ()):
            ways_in[other] -= 1
            if not ways_in[other]:
                loose.append(other)
    return {key for key in graph if ways_in[key]}
