"""What a search finds. The same cases run on both databases, and down each path of the query."""

import random
import string

import pytest

from backlog.items.edit import add_note
from backlog.models import BacklogItem, Event, EventKind
from backlog.queries.board import PAGE, Filters, columns, matching
from backlog.states import Status

ITEMS = {
    101: {"title": "Café menu", "description": "Show the\n  daily   special"},
    102: {"title": "Special daily offer", "acceptance_criteria": ["Totals round up", "Ünïcode"]},
    103: {"title": "Задача: ЁЛКА", "description": "修复购物车错误 ΟΔΟΣ 각도 ガス שָׁלוֹם"},
    104: {"title": "Straße in Łódź", "import_key": "jira:ENG-102", "status": Status.ARCHIVED},
    105: {"title": "İstanbul UI", "description": "Error 101", "import_key": "row:abc123.def/a/b"},
    106: {"title": r'100% of a_b* in C:\tmp, 5" NEAR(x) OR ^y 🚀', "description": "don\u2019t"},
}
CASES = {
    "cafe": [101],
    "CAFÉ": [101],
    "cafe\u0301": [101],
    "\uff43\uff41\uff46\uff45": [101],
    "peci": [101, 102],
    "daily special": [101, 102],
    '"daily special"': [101],
    '"the daily special" menu': [101],
    "“special daily”": [102],
    '"special dai': [102],
    '"menu show"': [],
    '"up unicode"': [],
    "round unicode": [102],
    "flaky": [102],
    "flaky offer safari": [102],
    '"flaky again"': [102],
    "flaky menu": [],
    "edited": [],
    "задача елка": [103],
    "购物": [103],
    "车": [103],
    "物购": [],
    "οδος": [103],
    "각": [103],
    "가": [],
    "ガス": [103],
    "カス": [],
    "שלום": [103],
    "strasse lodz": [104],
    "eng-102": [104],
    "ops-7": [105],
    "jira": [],
    "spreadsheet": [],
    "abc123": [],
    "istanbul ui": [105],
    "z": [104],
    "zq": [],
    "#101": [101],
    "#101 #104": [101, 104],
    "#101, 103,#999": [101, 103],
    "101": [101, 105],
    "103 106": [103, 106],
    "#101 #102 offer": [102],
    "101 menu": [101],
    "#105 error 101": [105],
    "9" * 30: [],
    "%": [106],
    "_": [106],
    "a_b*": [106],
    "daily_special": [],
    "caf*": [],
    "c%e": [],
    "\\": [106],
    '"': [106],
    '5"': [106],
    "near(x) OR ^y": [106],
    "cafe OR offer": [],
    "NOT cafe": [],
    "🚀": [106],
    "don't": [106],
    "%s {0} ' --": [],
    "caf\0": [],
    "\ud800": [],
    "cafe\x01": [101],
    " ".join(chr(0x4E00 + n) for n in range(250)): [],
}


def found(query):
    return sorted(matching(Filters(q=query)).values_list("pk", flat=True))


@pytest.mark.parametrize("most_listed", [2_000, 1, 0])
def test_what_is_found(member, make_item, monkeypatch, most_listed):
    monkeypatch.setattr("backlog.queries.search.MOST_LISTED", most_listed)
    for pk, fields in ITEMS.items():
        make_item(pk=pk, **fields)
    add_note(actor=member, item_id=102, text="FLAKY again")
    add_note(actor=member, item_id=102, text="Only in Safari")
    Event.objects.create(item_id=101, kind=EventKind.EDITED, text="Edited the title")
    arrival = "Imported into Ready (Spreadsheet: OPS-7)"
    Event.objects.create(item_id=105, kind=EventKind.CREATED, text=arrival)

    assert {query: found(query) for query in CASES} == CASES


def test_any_part_of_any_text_is_found_and_nothing_else(db):
    chance, letters = random.Random(0), string.punctuation.replace('"', "") + "ab 购я" * 6
    texts = ["x".join("".join(chance.choices(letters, k=40)).split("  ")) for _ in range(20)]
    items = BacklogItem.objects.bulk_create(BacklogItem(title=text) for text in texts)
    for text in texts * 3:
        start = chance.randrange(30)
        part = text[start : start + chance.choice([1, 2, 3, 4, 20])].strip()
        assert found(f'"{part}"' if part else "") == [i.pk for i in items if part in i.title], part


def test_matches_are_counted_until_there_are_too_many(make_item, monkeypatch):
    for _ in range(PAGE + 5):
        make_item("Common")
    make_item("Common", status=Status.DONE)

    def totals(most_listed):
        monkeypatch.setattr("backlog.queries.search.MOST_LISTED", most_listed)
        shown = columns(sizes={Status.READY: PAGE, Status.DONE: PAGE}, filters=Filters(q="common"))
        return [(column.total, column.has_uncounted) for column in shown]

    assert totals(PAGE + 6) == [(PAGE + 5, False), (1, False)]
    assert totals(PAGE + 5) == [(PAGE, True), (1, False)]
