"""Which item on the board a row is, and which one it means by a blocker.

A tracker's id outlives edits, so it is the row's key. Any other row is known by what it says, and
its key is `row:SAID.CONTEXT/REPOSITORY`. The context tells apart rows that say the same, but it
changes with every status, so a row that has no exact match takes an item that no other row has.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from django.utils.text import slugify

from backlog.formats import own
from backlog.formats.records import ItemRecord, Said
from backlog.formats.table import Source
from backlog.importing.exports import item_keys
from backlog.importing.rows import Outline
from backlog.models import AgentSession, BacklogItem, Event, EventKind, Repository
from backlog.queries.forge import issue_key
from backlog.states import Status
from backlog.text.direction import without_controls
from backlog.text.names import parse_repo

# One that we made, back from an export.
_OURS = re.compile(r"[a-z][a-z0-9-]{0,39}:[\w./#-]{1,200}", re.ASCII)
# Unlike SHOP-12 or a long id, a small number means nothing outside its own file.
_ISSUED_BY_A_TRACKER = re.compile(r"(?!\d{1,9}$)[\w-]{1,100}", re.ASCII)
_TYPED_BY_HAND = (Source.SPREADSHEET, Source.RECORDS, Source.TASKS, Source.OWN, own.SOURCE)
_ROW = re.compile(r"row:(\w+)\.(\w+)/(.*)")
_FORMER_ROW = re.compile(r"row:\w{24}")
_ARRIVAL = re.compile(r"Imported into [^(]+ \((?P<source>[^:]+): (?P<id>.+)\)")
_ANY = "*"


def key_for(record: ItemRecord, source: str) -> str:
    lasting = lasting_key(record.import_key, source) or lasting_key(record.key, source)
    if key := lasting or issue_key(record.url):
        return key
    said = [record.key] if record.key else [record.description, record.acceptance_criteria]
    context = [record.context, record.status, record.priority, record.labels, record.assignee]
    return f"row:{_digest([record.title, *said])}.{_digest(context)[:12]}/{record.repo.lower()}"


def lasting_key(id_at_source: str, source: str) -> str:
    """Blank unless the id names the same thing in every file from this source."""
    if _OURS.fullmatch(id_at_source):
        return id_at_source
    if source not in _TYPED_BY_HAND and _ISSUED_BY_A_TRACKER.fullmatch(id_at_source):
        return f"{slugify(source)}:{id_at_source}"
    return issue_key(id_at_source)


def arrival(record: ItemRecord, status: Status, source: str) -> str:
    """An imported item's first line. A later import reads its id at the source from this."""
    return f"Imported into {status.label} ({f'{source}: {record.key}' if record.key else source})"


class Board:
    """The items that are here, as a file from this source would name them."""

    def __init__(self, source: str, default_repo: str) -> None:
        self.source, self.default_repo = source, default_repo
        issues = BacklogItem.objects.exclude(issue_url="").values_list("issue_url", "pk")
        self.ids = {key: pk for url, pk in issues.iterator() if (key := issue_key(url))}
        self.ids.update((key, pk) for pk, key in item_keys().items())

    def recognise(self, rows: Mapping[str, Outline]) -> dict[str, int]:
        """By key, the item that each of these rows already is."""
        found = {key: pk for key, row in rows.items() if (pk := self._exactly(row))}
        taken = set(found.values())

        def claim(key: str, items: list[int]) -> None:
            """The likeliest is last."""
            while items and key not in found:
                if (pk := items.pop()) not in taken:
                    found[key] = pk
                    taken.add(pk)

        # The closest matches first. No repository, on either side, matches any.
        for same_context, same_repo in ((True, False), (False, True), (False, False)):
            alike = self._alike(same_context, taken)
            for key in rows if alike else ():
                if row := _ROW.fullmatch(key):
                    said, context, repo = row.groups()
                    where = repo if same_repo else "" if repo else _ANY
                    claim(key, alike.get(f"{said}.{context if same_context else _ANY}/{where}", []))
            alike.clear()
        if any(map(_FORMER_ROW.fullmatch, self.ids)):
            for key in [key for key in rows if key not in found]:
                former = self._former_keys(rows[key].record)
                claim(key, [self.ids[each] for each in former if each in self.ids][::-1])
        return found

    def blockers(self, names: Collection[str]) -> dict[str, int]:
        """The item that an earlier import made under each id or title, if there is only one."""
        found = {name: pk for name in names if (pk := self.ids.get(lasting_key(name, self.source)))}
        if rest := {name for name in names if name not in found}:
            arrived = self._arrived_as(rest)
            for name in rest:
                items = arrived.get((self.source, name)) or arrived.get((_ANY, name)) or []
                if len(items) == 1:
                    found[name] = items[0]
        return found

    def _exactly(self, row: Outline) -> int | None:
        known = self.ids.get(row.key) or self.ids.get(issue_key(row.url))
        if not known and row.id in self._sent and lasting_key(row.id, self.source):
            return self._sent[row.id]
        return known

    def _alike(self, same_context: bool, taken: set[int]) -> dict[str, list[int]]:
        alike = defaultdict[str, list[int]](list)
        for key, pk in reversed(self.ids.items()):
            if pk not in taken and (row := _ROW.fullmatch(key)):
                said, context, repo = row.groups()
                for where in (repo, _ANY):
                    alike[f"{said}.{context if same_context else _ANY}/{where}"].append(pk)
        return alike

    def _former_keys(self, record: ItemRecord) -> Iterator[str]:
        """The first release hashed the repository in, even a default one that is now left out."""
        now = Said(record.title, record.key, record.description, (*record.acceptance_criteria,))
        then = record.formerly or now._replace(repo=record.repo)
        if repo := parse_repo(then.repo):
            repos = [repo]
        else:
            repos = [record.repo, "", *([self.default_repo] if self.default_repo else self._repos)]
        for title, key, description, criteria, _ in dict.fromkeys([then._replace(repo=""), now]):
            said = [_line(key)] if key else [description.strip(), list(map(_line, criteria))]
            title = _line(title)
            yield from (f"row:{_digest([title, repo.lower(), *said])}" for repo in repos)

    @cached_property
    def _repos(self) -> list[str]:
        return list(Repository.objects.values_list("name", flat=True))

    @cached_property
    def _sent(self) -> dict[str, int]:
        """An agent's own export lists the tasks that this board sent it."""
        sent = AgentSession.objects.exclude(remote_id="").exclude(item=None)
        return dict(sent.values_list("remote_id", "item"))

    def _arrived_as(self, wanted: set[str]) -> dict[tuple[str, str], list[int]]:
        names = defaultdict[tuple[str, str], list[int]](list)
        arrivals = Event.objects.filter(kind=EventKind.CREATED, text__startswith="Imported")
        for pk, title, text in arrivals.values_list("item", "item__title", "text").iterator():
            if title in wanted:
                names[_ANY, title].append(pk)
            if (found := _ARRIVAL.fullmatch(text)) and found["id"] in wanted:
                names[found["source"], found["id"]].append(pk)
                if not found["id"].isdigit():
                    names[_ANY, found["id"]].append(pk)
        return names


def _digest(said: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:24]


def _line(text: str) -> str:
    return " ".join(without_controls(text).split())
