"""Names that earlier releases offered to scripts. The product itself uses none of them."""

import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Where to look for each old module's names. All are within `backlog`.
MODULES = {
    "operations": "",
    "operations.abilities": "sessions.checks",
    "operations.accounts": "admin.agents admin.keys",
    "operations.actors": "core.actors",
    "operations.blockers": "items.blockers sessions.checks",
    "operations.bulk": "items.bulk",
    "operations.busy": "core.busy",
    "operations.cancelling": "sessions.queue",
    "operations.caps": "sessions.checks",
    "operations.changes": "core.changes",
    "operations.channels": "notifications.channels",
    "operations.choosing": "sessions.checks admin.repositories",
    "operations.cleaning": "core.cleaning",
    "operations.connections": "connections.agents",
    "operations.consent": "sessions.consent sessions.checks",
    "operations.dispatching": "sessions.dispatch sessions.draft",
    "operations.enlisting": "sessions.dispatch",
    "operations.errors": "core.refusals",
    "operations.foreign": "history.discovery history.sync",
    "operations.github": "connections.forge",
    "operations.github_token": "admin.keys",
    "operations.importing": "importing",
    "operations.importing.checking": "importing.checking importing.rows",
    "operations.importing.circles": "importing.planning",
    "operations.importing.history": "importing.past",
    "operations.importing.inserting": "moved",
    "operations.importing.issues": "importing",
    "operations.importing.keys": "importing.matching",
    "operations.importing.planning": "importing.planning",
    "operations.importing.progress": "importing.checking",
    "operations.importing.saved": "importing.checking",
    "operations.importing.storing": "importing.storing",
    "operations.importing.uploads": "importing.uploads",
    "operations.importing.wording": "importing.checking importing.planning",
    "operations.item_fields": "items.fields",
    "operations.items": "items.edit items.move",
    "operations.keys": "core.keys",
    "operations.links": "people.passwords",
    "operations.lookups": "core.lookups",
    "operations.notices": "notifications.outbox",
    "operations.once": "items.once",
    "operations.passwords": "people.passwords",
    "operations.people": "people.accounts",
    "operations.queueing": "sessions.queue",
    "operations.readiness": "sessions.checks",
    "operations.rekeying": "admin.keys",
    "operations.repositories": "admin.repositories",
    "operations.roles": "admin.roles",
    "operations.service_keys": "admin.keys",
    "operations.shelving": "sessions.archive",
    "operations.sources": "connections.sources",
    "operations.steering": "sessions.steer",
    "operations.stopping": "sessions.stop",
    "operations.takeover": "sessions.takeover sessions.effects",
    "operations.tokens": "people.tokens",
    "operations.transitions": "sessions.lifecycle sessions.effects core.status moved",
    "operations.viewing": "sessions.poll",
    "operations.waking": "core.workers",
    "operations.withdrawing": "sessions.queue",
    "markup": "text.markup",
    "names": "text.names",
    "patches": "text.patches",
    "plain_text": "text.plain_text",
    "prompts": "sessions.prompts",
    "queries.actions": "sessions.actions",
    "queries.exports": "importing.exports",
    "github": "forge",
    "github.checks": "forge.checks",
    "github.client": "forge.github.client",
    "github.reviews": "forge.reviews",
    "github.types": "forge.types",
    "github.wire": "forge.wire forge.github.wire",
}
# Each old name, and what it is called now.
NAMES = {"calling_github": "calling_forge", "connect_github": "connect_forge"}
# AgentSession's, which still work as attributes and in `create`, `filter`, `exclude` and `update`.
FIELDS = {
    "stray": "still_alive",
    **{
        name: f"poll__{name}"
        for name in (
            *("read_due_at", "seen_at", "viewed_at", "branch_searched_at"),
            *("activities_due", "activities_read_at", "activity_cursor"),
            *("problem", "failing_since", "failed_reads", "not_found_reads"),
        )
    },
}


def set_phase(session: Any, phase: str, *, note: str = "", actor: Any = None, **_: bool) -> bool:
    """Make a move that leads to the phase, if the lifecycle's table has one."""
    lifecycle = import_module("backlog.sessions.lifecycle")
    reports = [event for to, event in lifecycle.REPORT_OF.items() if to == phase]
    events = (e for e in [*reports, *lifecycle.On] if lifecycle.leads_to(session, e) == phase)
    return any(lifecycle.move(session, event, note=note, actor=actor) for event in events)


def insert_like(sample: Any, varying: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Add rows that differ from `sample` only in the `varying` columns."""
    model, fields = type(sample), sample._meta.concrete_fields
    shared = {field.attname: getattr(sample, field.attname) for field in fields}
    each = (shared | dict(zip(varying, row, strict=True)) for row in rows)
    model._base_manager.bulk_create(model(**columns) for columns in each)


def _homes(module: str) -> list[str] | None:
    root, _, name = module.partition(".")
    if root != "backlog":
        return None
    return MODULES[name].split() if name in MODULES else None


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return None if _homes(fullname) is None else ModuleSpec(fullname, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        for home in reversed(_homes(module.__name__) or []):
            names = vars(import_module(f"backlog.{home}"))
            vars(module).update({name: names[name] for name in names if not name.startswith("__")})
            vars(module).update({old: names[new] for old, new in NAMES.items() if new in names})


def install() -> None:
    sys.meta_path.append(_OldModules())
