"""Scripts that were written for the last release keep working."""

import ast
import inspect
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from backlog.agents.protocol import Agent
from backlog.models import AgentSession
from tests import released
from tests.conftest import REPO

OFFERED = (
    *("operations/**/*.py", "models/*.py", "github/types.py", "states.py", "names.py"),
    *("agents/protocol.py", "agents/types.py", "agents/errors.py", "agents/registry.py"),
)
# Pieces of an operation, which checked no permission and were of no use alone.
WITHDRAWN = {
    *("enlisting.enlist", "enlisting.enqueue", "enlisting.promote", "circles.in_circles"),
    *("stopping.halt", "takeover.hand_back", "steering.Before", "items.WORDING"),
    *("sessions.HEALTHY", "checking.Row"),
}


def test_a_script_dispatches_and_stops_through_the_old_names(member, jules):
    from backlog.operations import consent, dispatching
    from backlog.operations.errors import ConsentRequired
    from backlog.operations.items import create_item
    from backlog.operations.stopping import stop_session

    item = create_item(actor=member, title="Fix the cart", repo=REPO)
    with pytest.raises(ConsentRequired):
        dispatching.dispatch_item(actor=member, item_id=item.pk)
    consent.grant_consent(actor=member, repo=REPO, agent="jules")
    session = dispatching.dispatch_item(actor=member, item_id=item.pk)

    assert stop_session(actor=member, session_id=session.pk).phase == "stopped"
    assert [task.archived for task in jules.sessions] == [True]


def test_an_old_name_that_never_was_is_still_an_import_error():
    with pytest.raises(ImportError):
        import_module("backlog.operations.nothing")


def test_set_phase_makes_only_the_moves_in_the_table(session):
    from backlog.operations.transitions import set_phase

    assert set_phase(session, "failed", note="By a script.", keep_watching=True)
    assert not set_phase(session, "sending")
    assert AgentSession.objects.get().item.status == "ready"


def test_a_sessions_old_fields_are_read_written_and_searched(session):
    now, sessions = timezone.now(), AgentSession.objects

    assert sessions.filter(stray=False).update(problem="Slow.", note="Noted.") == 1
    found = sessions.get(problem__startswith="Slow")
    assert (found.problem, found.poll.problem, found.note) == ("Slow.", "Slow.", "Noted.")

    found.failed_reads = 2
    found.save()
    assert sessions.get().poll.failed_reads == 2
    found.update(failed_reads=3, note="Updated.")
    assert sessions.get().poll.failed_reads == 3
    found.failed_reads, found.note = 4, "Not saved."
    found.save(update_fields=["failed_reads"])
    assert (sessions.get().poll.failed_reads, sessions.get().note) == (4, "Updated.")
    sessions.update(failed_reads=5)
    found.refresh_from_db()
    assert found.failed_reads == 5

    made = sessions.create(account=session.account, phase="failed", stray=True, seen_at=now)
    assert sessions.exclude(stray=False).get(poll__seen_at=now, still_alive=True) == made


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("released"))


@pytest.mark.slow
def test_every_released_name_resolves_and_takes_its_arguments(source):
    names = {
        (".".join(path.relative_to(source).with_suffix("").parts), name): node
        for pattern in OFFERED
        for path in (source / "backlog").glob(pattern)
        for name, node in public(ast.parse(path.read_text()))
    }
    broken = {}
    for (module, name), node in names.items():
        try:
            home = import_module(module.removesuffix(".__init__"))
            require_same_use(node, getattr(home, name), home)
        except (ImportError, AttributeError, TypeError) as error:
            broken[f"{module.rpartition('.')[2]}.{name}"] = error

    assert ("backlog.operations.dispatching", "dispatch_item") in names
    assert broken.keys() == WITHDRAWN, broken


@pytest.mark.slow
def test_every_released_model_and_field_can_be_imported_read_and_searched(source):
    migration = ast.parse((source / "backlog/migrations/0001_initial.py").read_text())
    fields = set()
    for call in ast.walk(migration):
        if isinstance(call, ast.Call):
            kind, given = ast.unparse(call.func), {each.arg: each.value for each in call.keywords}
            if kind == "migrations.CreateModel":
                fields |= {(given["name"].value, row.elts[0].value) for row in given["fields"].elts}
            elif kind == "migrations.AddField":
                fields.add((given["model_name"].value, given["name"].value))

    assert ("AgentSession", "stray") in fields
    for name, field in fields:
        model = apps.get_model("backlog", name)
        assert getattr(import_module("backlog.models"), model.__name__) is model
        assert hasattr(model, field), (name, field)
        model.objects.filter(**{f"{field}__isnull": True})  # Raises for one that it does not know.


@pytest.mark.slow
def test_an_agent_written_for_the_release_needs_no_new_method(source):
    protocol = dict(public(ast.parse((source / "backlog/agents/protocol.py").read_text())))
    methods = {name for name in vars(Agent) if not name.startswith("_")}

    assert methods == dict(public(protocol["Agent"])).keys()


def public(parent):
    """What a module or class defines, by name."""
    for node in parent.body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        for name in (getattr(each, "id", getattr(each, "name", "_")) for each in targets):
            is_private = name.startswith("_") and name != "__init__"
            if not is_private and name not in ("logger", "Meta"):
                yield name, node


def require_same_use(old, new, home):
    if isinstance(old, ast.FunctionDef) and not old.decorator_list:
        require_same_arguments(old.args, new)
    if not isinstance(old, ast.ClassDef):
        return
    for base in (getattr(home, ast.unparse(each), None) for each in old.bases):
        if issubclass(new, Exception) and base and not issubclass(new, base):
            raise TypeError(f"It is no longer caught as {base.__name__}.")
    members = dict(public(old))
    declared = {name for name, node in members.items() if isinstance(node, ast.AnnAssign)}
    if hasattr(new, "__dataclass_fields__"):
        required = {name for name in declared if not has_default(members[name].value)}
        for names in (declared, required):
            inspect.signature(new).bind(**dict.fromkeys(names))
    for name in members.keys() - declared:
        require_same_use(members[name], getattr(new, name), home)


def has_default(value):
    is_field = isinstance(value, ast.Call) and ast.unparse(value.func) == "field"
    return "default" in ast.unparse(value) if is_field else value is not None


def require_same_arguments(old, new):
    """With all of them, by position and by name, and with only those that were required."""
    signature, ordered = inspect.signature(new), [each.arg for each in old.args]
    named = dict(zip((each.arg for each in old.kwonlyargs), old.kw_defaults, strict=True))
    signature.bind(*ordered, **named)
    signature.bind(**dict.fromkeys(ordered), **named)
    required = {name: None for name, default in named.items() if default is None}
    signature.bind(*ordered[: len(ordered) - len(old.defaults)], **required)
