"""What holds for a table in any kind of file, and what is particular to workbooks and records."""

import csv
import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook

from backlog.formats.reading import read
from backlog.formats.records import MAX_BYTES, Choices, ItemRecord, Unreadable
from tests.formats.files import read_sample, read_text, sample, titles, without_lines


def workbook(**sheets):
    book, saved = Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.fixture(params=["csv", "xlsx", "json", "jsonl"])
def table(request):
    def read_(*rows, **choices):
        records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
        content = {
            "csv": lambda: "\n".join(";".join(map(str, row)) for row in rows).encode(),
            "xlsx": lambda: workbook(Tasks=rows),
            "json": lambda: json.dumps(records).encode(),
            "jsonl": lambda: "\n".join(map(json.dumps, records)).encode(),
        }
        return read(f"a.{request.param}", content[request.param](), Choices(**choices))

    return read_


def test_a_finished_row_is_done_with_its_description(table):
    backlog = table(
        ["id", "title", "description", "status"],
        ["x-1", "Fix the menu", "Prices are wrong", "closed"],
        [2, 404, "", "open"],
    )

    assert without_lines(backlog) == [
        ItemRecord(key="x-1", title="Fix the menu", description="Prices are wrong", status="done"),
        ItemRecord(key="2", title="404", status="ready"),
    ]


@pytest.mark.parametrize(
    "row", [{}, {"tila": "open"}, {"status": "Valmis"}, {"status": "open", "completed": "most"}]
)
def test_what_could_not_be_read_is_never_ready(table, row):
    [item] = table(["title", *row], ["One", *row.values()]).items

    assert item.status == "idea"


def test_any_column_and_status_word_can_be_mapped(table):
    rows = [["otsikko", "tila", "kuvaus"], ["Yksi", "Valmis", "a"], ["Kaksi", "Uusi", "b"]]
    rows += [["Kolme", "", "c"], ["Neljä", "uusi", "d"]]
    assert table(*rows).needs_title

    columns = {"Otsikko": "title", "TILA": "status", "kuvaus": "description"}
    backlog = table(*rows, columns=columns, statuses={"valmis": "done", "": "ready"})

    assert [(item.title, item.status, item.description) for item in backlog.items] == [
        ("Yksi", "done", "a"),
        ("Kaksi", "idea", "b"),
        ("Kolme", "ready", "c"),
        ("Neljä", "idea", "d"),
    ]
    assert backlog.words[0] == ("Uusi", None, 2)


def test_a_choice_outranks_a_known_heading_and_a_wrong_one_is_refused(table):
    rows = ["title", "job", "status"], ["Dr", "One", "Done"]

    backlog = table(*rows, columns={"job": "title", "status": "ignore"})
    assert (without_lines(backlog), backlog.ignored) == (
        [ItemRecord(title="One")],
        ["title", "status"],
    )
    with pytest.raises(Unreadable, match=r"“jbo”.*job"):
        table(*rows, columns={"jbo": "title"})


def test_records_may_be_wrapped_and_hold_lists_and_objects():
    links = [{"depends_on_id": "A-2", "type": kind} for kind in ("blocks", "parent-child")]
    fields = {"summary": "One", "status": {"name": "Done"}, "labels": ["a"], "dependencies": links}
    text = json.dumps({"total": 1, "issues": [{"key": "A-1", "fields": fields}]})

    assert read_text(text, "a.json").items == [
        ItemRecord(
            line=1, key="A-1", title="One", status="done", labels=("a",), blocked_by=("A-2",)
        )
    ]


def test_json_in_a_code_fence_is_read_and_one_with_several_lists_is_refused():
    assert titles(read_text('```json\n[{"title": "One"}]\n```', "a.json")) == ["One"]
    assert titles(read_text('{"name": "One", "labels": [{"name": "web"}]}', "a.json")) == ["One"]
    with pytest.raises(Unreadable, match="several lists: cards, lists"):
        read_text('{"name": "Shop", "cards": [{"name": "a"}], "lists": [{"name": "b"}]}', "a.json")


@pytest.mark.parametrize("name", ["spreadsheet.csv", "jira.csv", "linear.csv"])
def test_a_workbook_gives_the_items_of_its_csv(name):
    rows = [["Plan"], [], *csv.reader(io.StringIO(sample(name)))]

    assert without_lines(read("a.xlsx", workbook(Plan=rows))) == without_lines(read_sample(name))


def test_the_sheet_with_a_header_is_read_unless_another_is_chosen():
    content = workbook(Cover=[["Our plan"]], May=[["Title"], ["One"]], June=[["Title"], ["Two"]])

    backlog = read("a.xlsx", content)
    assert titles(backlog) == ["One"]
    assert "June" in backlog.warnings[0]
    assert titles(read("a.xlsx", content, Choices(sheet="june"))) == ["Two"]
    with pytest.raises(Unreadable, match=r"no sheet.*May"):
        read("a.xlsx", content, Choices(sheet="July"))


def test_a_workbook_that_unpacks_past_the_limit_is_refused_unread():
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * (MAX_BYTES + 1))

    with pytest.raises(Unreadable, match=r"Unpacked.*50 MB"):
        read("a.xlsx", packed.getvalue())


def test_a_sheet_that_ends_past_the_limit_is_refused():
    book, saved = Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "Title", "Stray"
    book.save(saved)

    with pytest.raises(Unreadable, match="100,000 rows"):
        read("a.xlsx", saved.getvalue())
