import pytest

from backlog import limits
from backlog.core.refusals import Conflict, Forbidden, Invalid, Missing
from backlog.formats.own import SavedItem
from backlog.items import edit, move
from backlog.items.fields import FIELDS, plain_fields
from backlog.models import BacklogItem, Label, Repository
from backlog.states import Phase, Priority, Status
from backlog.web.item_forms import ItemForm
from tests.samples import give_session


def order():
    return "".join(BacklogItem.objects.order_by("position", "id").values_list("title", flat=True))


def history(item):
    return [event.text for event in item.events.all()]


def test_an_item_is_created_from_plain_values(member):
    item = edit.create_item(
        actor=member,
        title="  Fix\nit ",
        repo="https://github.com/acme/shop.git",
        acceptance_criteria=["Works", " "],
        priority="high",
        labels=["bug", " Bug"],
        assignee="MEMBER",
    )
    assert plain_fields(BacklogItem.objects.get()) == {
        "title": "Fix it",
        "description": "",
        "acceptance_criteria": ["Works"],
        "repo": "acme/shop",
        "branch": "",
        "priority": Priority.HIGH,
        "labels": ["bug"],
        "assignee": "member",
        "blocked_by": [],
        "parent_id": None,
    }
    assert history(item) == ["Created in Ready"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("title", " "),
        ("title", "x" * (limits.TITLE + 1)),
        ("description", "a\0b"),
        ("acceptance_criteria", ["x"] * (limits.CRITERIA_COUNT + 1)),
        ("acceptance_criteria", ["x" * (limits.CRITERION + 1)]),
        ("repo", "shop"),
        ("branch", "a b"),
        ("priority", 9),
        ("labels", ["a,b"]),
        ("assignee", "nobody"),
        ("status", "later"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_field_and_stores_nothing(member, field, value):
    fields = {"title": "Fine", "repo": "acme/new", "labels": ["new"], field: value}
    with pytest.raises(Invalid) as refusal:
        edit.create_item(actor=member, **fields)
    assert refusal.value.field == field
    assert not any(model.objects.exists() for model in (BacklogItem, Repository, Label))


def test_viewers_change_nothing(viewer, item):
    with pytest.raises(Forbidden):
        edit.create_item(actor=viewer, title="No")
    for operation, arguments in [
        (edit.update_item, {"title": "No"}),
        (move.move_item, {"status": "done"}),
        (move.restore_item, {}),
        (move.send_back, {}),
        (edit.add_note, {"text": "No"}),
    ]:
        with pytest.raises(Forbidden):
            operation(actor=viewer, item_id=item.pk, **arguments)


def test_an_unknown_item_is_missing(member):
    with pytest.raises(Missing):
        edit.add_note(actor=member, item_id=10**30, text="Hello")


def test_an_update_touches_only_the_fields_given(member, item):
    edit.update_item(actor=member, item_id=item.pk, title=item.title, repo="", labels=["ui"])
    item.refresh_from_db()
    assert (item.title, item.repository, item.version) == ("Fix the cart total", None, 2)
    assert history(item) == ["Edited the repository and labels"]


def test_an_edit_of_an_old_version_is_refused_but_saving_twice_is_not(admin, member, item):
    for _ in range(2):
        edit.update_item(actor=admin, item_id=item.pk, version=1, title="Theirs")
    with pytest.raises(Conflict, match="admin changed"):
        edit.update_item(actor=member, item_id=item.pk, version=1, title="Mine", labels=["x"])
    item.refresh_from_db()
    assert (item.title, item.version, item.labels.count()) == ("Theirs", 2, 0)


def test_an_item_with_an_open_session_stays_in_its_column(member, item):
    give_session(item, Phase.RUNNING)
    for operation in (move.move_item, edit.update_item):
        with pytest.raises(Conflict, match="Stop it first"):
            operation(actor=member, item_id=item.pk, status="done")
    item.refresh_from_db()
    assert item.status == Status.IN_PROGRESS


def test_order_holds_through_ties_and_endless_halving_of_one_gap(member, make_item):
    a, b, c, _ = (make_item(title) for title in "abcd")
    for _ in range(40):
        for moved, expected in [(c, "acbd"), (b, "abcd")]:
            move.move_item(actor=member, item_id=moved.pk, status="ready", after_id=a.pk)
            assert order() == expected
    move.move_item(actor=member, item_id=c.pk, status="ready")
    assert order() == "cabd"


def test_a_move_below_a_card_that_has_left_changes_nothing(member, make_item):
    item, gone = make_item(), make_item(status=Status.IDEA)
    with pytest.raises(Conflict, match="no longer in Done"):
        move.move_item(actor=member, item_id=item.pk, status="done", after_id=gone.pk)
    item.refresh_from_db()
    assert (item.status, history(item)) == (Status.READY, [])


def test_restoring_returns_an_item_to_the_column_it_left(member, make_item):
    item = make_item(status=Status.REVIEW)
    move.move_item(actor=member, item_id=item.pk, status="archived")
    for _ in range(2):
        assert move.restore_item(actor=member, item_id=item.pk).status == Status.REVIEW
    assert history(item) == ["Archived", "Restored to Review"]


def test_sending_back_keeps_the_reason_and_works_only_in_review(member, make_item):
    item = make_item(status=Status.REVIEW)
    move.send_back(actor=member, item_id=item.pk, reason="No test")
    with pytest.raises(Conflict):
        move.send_back(actor=member, item_id=item.pk, reason="Again")
    assert history(item) == ["No test", "Moved from Review to Ready"]


def test_a_label_is_reused_whatever_the_case_of_its_accented_letters(member):
    edit.create_item(actor=member, title="One", labels=["Équipe (1)"])
    item = edit.create_item(actor=member, title="Two", labels=["équipe (1)", "équipe"])
    assert {label.name for label in item.labels.all()} == {"Équipe (1)", "équipe"}


def test_every_field_can_be_typed_in_the_form_and_is_exported():
    assert ItemForm.base_fields.keys() == FIELDS.keys()
    assert SavedItem.model_fields.keys() >= {name.removesuffix("_id") for name in FIELDS}
