"""Files as far as the database. What the readers alone make of any bytes is in tests/formats."""

import json
from contextlib import contextmanager

import pytest
from django.db import transaction
from hypothesis import given
from hypothesis import strategies as st

from backlog.core.refusals import Invalid
from backlog.importing import import_backlog, read_file
from backlog.importing.exports import as_csv, as_json
from backlog.items.edit import create_item
from backlog.items.fields import plain_fields
from backlog.models import BacklogItem
from backlog.states import Status
from tests.conftest import REPO
from tests.formats.files import sample
from tests.formats.test_reading import damaged_files
from tests.importing.test_exports import start_afresh
from tests.properties.conftest import costly
from tests.properties.strategies import mutations_of, text_of

prose = text_of("=", "'", '"', ",", ";", "\n", "- [ ] ", "# ", "\t", "é😀", max_size=4)
line = prose.map(lambda text: " ".join(text.replace("\0", "").split())).filter(bool)
boards = st.lists(
    st.fixed_dictionaries(
        {"title": st.just("Twin") | line},
        optional={
            "description": prose,
            "acceptance_criteria": st.lists(line, max_size=2),
            "labels": st.lists(line, max_size=2),
            "repo": st.just(REPO),
            "priority": st.sampled_from(["urgent", "low"]),
            "status": st.sampled_from(Status.values),
            "blocked_by": st.lists(st.integers(0, 2), max_size=2),
        },
    ),
    min_size=1,
    max_size=4,
)


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def build(board, actor):
    made = []
    for fields in board:
        blockers = [made[n].pk for n in fields.get("blocked_by", []) if n < len(made)]
        try:
            made.append(create_item(actor=actor, **fields | {"blocked_by": blockers}))
        except Invalid:
            continue


def contents():
    """Each column in order, with blockers by their place, since numbers may differ."""
    items = list(BacklogItem.objects.order_by("status", "position", "pk"))
    place = {item.pk: n for n, item in enumerate(items)}
    return [
        {**fields, "status": item.status, "blocked_by": {place[pk] for pk in fields["blocked_by"]}}
        for item in items
        for fields in [plain_fields(item)]
    ]


def bring(actor, name, content):
    return import_backlog(actor=actor, backlog=read_file(name, content), skip_bad_rows=True)


def assert_refused_or_imported_once(actor, name, content):
    with undone():
        try:
            bring(actor, name, content)
        except Invalid:
            assert not BacklogItem.objects.exists()
            return
        after_one = "".join(as_json())
        bring(actor, name, content)
        assert "".join(as_json()) == after_one
        assert not read_file("board.json", after_one.encode()).bad_rows


@pytest.mark.parametrize(("name", "export"), [("board.json", as_json), ("board.csv", as_csv)])
@costly(4)
@given(board=boards)
def test_an_export_adds_nothing_at_home_and_is_the_same_board_elsewhere(admin, name, export, board):
    with undone():
        build(board, admin)
        before, saved = contents(), "".join(export()).encode()
        if not before:
            return
        bring(admin, name, saved)
        assert contents() == before

        start_afresh()
        for _ in range(2):
            bring(admin, name, saved)
            assert contents() == before


@costly(4)
@given(file=damaged_files())
def test_a_damaged_file_is_refused_or_imported_once(admin, file):
    assert_refused_or_imported_once(admin, *file)


@pytest.fixture
def documents(remote, member, item, tick):
    create_item(actor=member, title="Next", labels=["web"], blocked_by=[item.pk])
    remote.propose_plan()
    remote.work(command="make test")
    remote.complete()
    tick(2)
    export = json.loads("".join(as_json()))
    start_afresh()
    return [export, export, json.loads(sample("issues.json"))]


@costly(2)
@given(data=st.data())
def test_json_with_one_part_changed_is_refused_or_imported_once(documents, admin, data):
    document = data.draw(st.sampled_from(documents).flatmap(mutations_of))

    assert_refused_or_imported_once(admin, "board.json", json.dumps(document).encode())
