import csv
import io

import pytest

from backlog.formats.reading import read
from backlog.formats.records import ItemRecord, Unreadable
from tests.formats.files import read_sample, read_text, sample, titles, without_lines


def test_a_spreadsheet():
    backlog = read_sample("spreadsheet.csv")

    menu, font, api, search = backlog.items
    assert (backlog.source, backlog.ignored) == ("Spreadsheet", ["Estimate"])
    assert menu == ItemRecord(
        line=2,
        title="Fix the café menu",
        description="Prices are wrong, and it\u2019s slow.\n\nSee the “Specials” page.",
        acceptance_criteria=("Shows € prices", "Loads in a second"),
        repo="acme/shop",
        branch="dev",
        status="ready",
        priority="high",
        labels=("bug", "menu"),
        assignee="member",
    )
    assert (font.line, font.status, api.status, search.status) == (6, "done", "archived", "idea")
    assert search.notes == ("Status at the source: Parked", "Priority at the source: Someday")
    assert search.acceptance_criteria == ("Finds by SKU",)


def test_jira():
    backlog = read_sample("jira.csv")

    checkout, cart, wishes, page = backlog.items
    assert (backlog.source, backlog.ignored) == ("Jira", ["Issue id", "Project name"])
    assert checkout == ItemRecord(
        line=2,
        key="SHOP-3",
        title="Ship checkout",
        description="Two steps,\nnot five.",
        acceptance_criteria=("Takes cards",),
        status="ready",
        priority="urgent",
        labels=("web", "payments"),
        blocked_by=("SHOP-1", "SHOP-2"),
        notes=(
            "Comment of 03/Mar/26 9:15 AM: First; then second",
            "Comment of 04/Mar/26 1:00 PM: Agreed",
        ),
    )
    assert (cart.status, cart.priority, wishes.status) == ("done", "low", "archived")
    assert (page.status, page.notes) == ("idea", ("Status at the source: In QA",))


def test_linear():
    backlog = read_sample("linear.csv")

    button, banner, old = backlog.items
    assert (backlog.source, backlog.bad_rows) == ("Linear", [])
    assert (button.title, button.acceptance_criteria) == ("+1 button is dead", ("Counts once",))
    assert (button.labels, button.blocked_by) == (("Bug", "Front end"), ("ENG-2", "ENG-3"))
    assert (banner.title, banner.priority) == ("'Tis the season banner", "none")
    assert old.status == "archived"


def test_github_projects():
    backlog = read_sample("projects.tsv")

    issue, draft, pull = backlog.items
    assert (backlog.source, issue.title) == ("GitHub Projects", '"Save" does nothing')
    assert issue.key == issue.url == "https://github.com/acme/shop/issues/7"
    assert (issue.repo, issue.assignee) == ("acme/shop", "member")
    assert issue.notes == ("Also assigned to: admin",)
    assert (draft.key, draft.url, draft.repo) == ("", "", "")
    assert (pull.url, pull.repo) == ("", "acme/api")
    assert pull.notes == ("Link: https://github.com/acme/api/pull/9",)


@pytest.mark.parametrize("name", ["spreadsheet.csv", "jira.csv", "linear.csv"])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("above", [[], [["Summary"], [], ["Name", "Q3, draft"], ["", "", ""]]])
def test_layout_makes_no_difference(name, delimiter, above):
    header, *rows = csv.reader(io.StringIO(sample(name)))
    shouted = [f" {heading.upper()} " for heading in header]
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows(
        [*above, [*shouted, ""], [], *rows, [""] * len(header)]
    )

    backlog = read_text(saved.getvalue())

    assert without_lines(backlog) == without_lines(read_sample(name))
    assert backlog.bad_rows == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sep=;\nTitle;Status\nOne, two;Done", ["One, two"]),
        ('Title\nOne, two\n"Three, four"\nFive; six', ["One, two", "Three, four", "Five; six"]),
        ('Status, Title\nDone, "One, two"', ["One, two"]),
        ("Name,Task\nmember,One", ["One"]),
        ('Title,"Acceptance\ncriteria"\nOne,Works', ["One"]),
        ("Title,Status\nOne,\n\ufeffTitle,Status\nTwo,", ["One", "Two"]),
        ("```csv\nTitle,Status\nOne,Done\n```", ["One"]),
        ("Title,Points\nOne,3\nTotal,3", ["One"]),
        ("ID,Title,Points\n1,One,3\nTotal,,3", ["One"]),
        ("Title,Status\nOne,\nTotal,To do", ["One", "Total"]),
        ('Title,Status\nA 5" screen,Done', ['A 5" screen']),
    ],
)
def test_tables_as_people_type_them(text, expected):
    backlog = read_text(text)

    assert (titles(backlog), backlog.bad_rows) == (expected, [])


def test_notes_beside_a_description_are_kept_and_unused_columns_are_listed():
    backlog = read_text("Title,Description,Notes,Title,,Archived,\nOne,What,Why,Uno,x,FALSE,")

    assert backlog.items == [ItemRecord(line=2, title="One", description="What", notes=("Why",))]
    assert backlog.ignored == ["Title", "Column 5"]


def test_bad_rows_are_reported_by_the_line_they_start_on():
    backlog = read_text('Plan\n\nTitle,Notes\nOne,"a\nb"\n\n,"no\ntitle"\nTwo, too,many\nThree,')

    assert titles(backlog) == ["One", "Three"]
    untitled, wide = backlog.bad_rows
    assert (untitled.line, wide.line) == (7, 9)
    assert "no title" in untitled.message
    assert all(fact in wide.message for fact in ("3 cells", "has 2"))


@pytest.mark.parametrize("rest", ["", "\nThree,c", '\nThree,"c"\nFour,d'])
def test_an_unclosed_quote_does_not_swallow_rows(rest):
    with pytest.raises(Unreadable, match=r"line 3 .*quotation mark"):
        read_text(f'Title,Notes\nOne,a\nTwo,"b{rest}')


def test_a_row_of_data_is_not_taken_for_the_header():
    backlog = read_text("Otsikko,Tyyppi,Tila\nYksi,Task,Completed\nKaksi,Bug,")

    assert backlog.needs_title
    assert [heading.name for heading in backlog.headings] == ["Otsikko", "Tyyppi", "Tila"]


def test_a_very_long_cell_is_left_for_the_import_to_judge():
    [item] = read_text(f"Title,Notes\nOne,{'x' * 300_000}").items

    assert len(item.description) == 300_000


def test_asana():
    header = "Task ID,Completed At,Name,Section/Column,Blocked By (Dependencies)\n"
    rows = "11,2026-01-05,Fix the menu,Done,\n12,,Fix the menu,To do,11\n13,2026-01-06,Pay,To do,"

    assert [(i.key, i.status, i.blocked_by) for i in read_text(header + rows).items] == [
        ("11", "done", ()),
        ("12", "ready", ("11",)),
        ("13", "done", ()),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "Résumé,Clé de ticket,État,Priorité\n"
        "Corriger le menu,SHOP-1,À faire,High\nAjouter le panier,SHOP-2,Terminé,Faible",
        "Zusammenfassung;Vorgangsschlüssel;Status;Priorität\n"
        "Menü prüfen;SHOP-1;Zu erledigen;Hoch\nWarenkorb;SHOP-2;Fertig;Niedrig",
    ],
    ids=["French", "German"],
)
def test_jira_in_another_language(text, encoding):
    backlog = read("jira.csv", text.encode(encoding))

    assert backlog.source == "Jira"
    assert [(item.key, item.status, item.priority) for item in backlog.items] == [
        ("SHOP-1", "ready", "high"),
        ("SHOP-2", "done", "low"),
    ]


def test_a_custom_field_never_displaces_the_trackers_own():
    header = "Custom field (Title),Custom field (Body),Summary,Issue key,Notes\n"
    [item] = read_text(f"{header}Dr,Sedan,Fix the menu,SHOP-1,Soon").items

    assert (item.title, item.description) == ("Fix the menu", "Soon")


def test_what_was_finished_before_it_was_archived_stays_finished():
    done, dropped = read_text("ID,Title,Status,Archived\nA,One,Done,yes\nB,Two,Todo,yes").items

    assert (done.status, done.previous_status) == ("archived", "done")
    assert (dropped.status, dropped.previous_status) == ("archived", "idea")
