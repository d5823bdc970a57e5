import json

import pytest

from backlog.importing.exports import as_json
from backlog.models import BacklogItem

BEADS = [
    {"id": "bd-1", "title": "Checkout"},
    {
        "id": "bd-2",
        "title": "Cart",
        "dependencies": [{"depends_on_id": "bd-1", "type": "parent-child"}],
    },
]


def parents():
    return dict(BacklogItem.objects.values_list("title", "parent__title"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("jira.csv", "Summary,Issue key,Parent key\nCart,S-2,S-1\nCheckout,S-1,\n"),
        ("linear.csv", "ID,Title,Parent issue\nENG-1,Checkout,\nENG-2,Cart,ENG-1\n"),
        ("issues.jsonl", "\n".join(map(json.dumps, BEADS))),
    ],
)
def test_a_parent_is_kept(bring, name, text):
    bring(text, name)
    assert parents() == {"Checkout": None, "Cart": "Checkout"}
    assert not BacklogItem.objects.exclude(blocked_by=None).exists()


def test_a_missing_or_circular_parent_becomes_a_note(bring):
    plan = bring("ID,Title,Parent\n1,A,2\n2,B,1\n3,C,9\n")
    assert parents() == {"A": None, "B": None, "C": None}
    assert "Parents that match no item" in plan.warnings[0]
    assert "Its parent was 9" in BacklogItem.objects.get(title="C").events.last().text


def test_an_export_keeps_them(bring):
    bring("ID,Title,Parent\n1,Checkout,\n2,Cart,1\n")
    saved = "".join(as_json())
    BacklogItem.objects.all().delete()
    bring(saved, "export.json")
    assert parents() == {"Checkout": None, "Cart": "Checkout"}
