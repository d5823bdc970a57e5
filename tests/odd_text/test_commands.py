"""Odd text in each argument of each command, and in each field of an imported file."""

import json
from io import StringIO
from itertools import product

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction

from backlog.importing.exports import as_json
from tests.importing.test_exports import start_afresh
from tests.odd_text.mutants import mutants
from tests.odd_text.values import NUL, NUMBERS, NUMERALS, SURROGATE, TEXTS
from tests.processes import ROOT

LINES = [
    "agent enable ?",
    "agent enable jules --concurrent ?",
    "agent enable jules --daily ?",
    "agent disable ?",
    "consent grant ? --agent jules",
    "consent revoke ? --agent jules",
    "consent grant acme/shop --agent ?",
    "import ?",
    "import --issues ?",
    "import --issues acme/shop --label ?",
    "import --issues acme/shop --repo ?",
    "sync ?",
    "token create ?",
    "token create admin --label ?",
    "token revoke ?",
    "user add ? --role member",
    "user reset ?",
    "user role ? member",
    "user deactivate ?",
    "user reactivate ?",
]
# No process is given a NUL. A byte that is not UTF-8 arrives as a lone surrogate.
ARGUMENTS = ["caf\udce9", *(each for each in TEXTS + NUMERALS if each not in (NUL, SURROGATE))]


def crash_of(*arguments):
    """Run a command and undo it. A refusal is no crash, unless it blames the database."""
    try:
        with transaction.atomic():
            call_command(*arguments, stdout=StringIO(), stderr=StringIO())
            transaction.set_rollback(True)
    except CommandError as refusal:
        return str(refusal) if "Cannot use the database" in str(refusal) else None
    except Exception as error:
        return repr(error)[:200]


@pytest.fixture(autouse=True)
def migrated(monkeypatch, tmp_path):
    monkeypatch.setattr("backlog.management.base.migrate_if_needed", lambda: None)
    monkeypatch.chdir(tmp_path)


def test_no_command_crashes(admin, jules, github):
    failures = [
        f"{line} with {value!a:.20}: {crash}"
        for line, value in product(LINES, ARGUMENTS)
        if (crash := crash_of(*(value if word == "?" else word for word in line.split())))
    ]
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    "values",
    [[NUL + SURROGATE, 2**63], pytest.param([*TEXTS, *NUMBERS], marks=pytest.mark.slow)],
    ids=["unstorable", "everything"],
)
@pytest.mark.parametrize("source", ["export", "issues"])
def test_no_field_of_an_imported_file_crashes(things, tmp_path, source, values):
    file = tmp_path / "backlog.json"
    if source == "export":
        file.write_text("".join(as_json()))
    else:
        file.write_bytes((ROOT / "tests/formats/samples/issues.json").read_bytes())
    document, failures = json.loads(file.read_bytes()), []
    start_afresh()
    for place, mutant in mutants(document, values):
        file.write_text(json.dumps(mutant))
        if crash := crash_of("import", file, "--skip-bad-rows"):
            failures.append(f"{place}: {crash}")
    assert not failures, "\n".join(failures)
