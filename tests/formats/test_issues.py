import json
from datetime import UTC, datetime

from backlog.forge.types import Issue
from backlog.formats.issues import from_issues
from backlog.formats.records import ItemRecord
from tests.formats.files import read_sample, read_text, titles, without_lines

URL = "https://github.com/acme/shop/issues/7"
MENU = ItemRecord(
    key=URL,
    url=URL,
    title="Fix the café menu",
    description="Steps:\n- [ ] Shows prices\n- [x] Loads",
    acceptance_criteria=("Shows prices", "Loads"),
    repo="acme/shop",
    status="ready",
    labels=("bug", "big slow"),
)


def listed(entries):
    return read_text(json.dumps(entries), "issues.json")


def test_a_list_saved_from_gh():
    backlog = read_sample("issues.json")

    assert without_lines(backlog)[0] == MENU
    assert [(item.line, item.status, item.repo) for item in backlog.items[1:]] == [
        (11, "done", "acme/api"),
        (12, "archived", "acme/api"),
    ]
    assert (backlog.ignored, backlog.warnings) == (["milestone"], [])


def test_an_issue_from_the_api_gives_the_same_item():
    issue = Issue(
        url=URL, number=7, title=MENU.title, body=MENU.description, labels=("bug", "big, slow")
    )

    assert from_issues([issue]).items == [MENU]


def test_only_the_title_is_needed():
    backlog = listed([{"title": "One", "number": 4}])

    assert backlog.items == [ItemRecord(line=1, key="#4", title="One", status="idea")]
    assert "Without `url`" in backlog.warnings[0]


def test_assignees_and_dates():
    people = [{"login": "member"}, {"login": "admin"}]
    one, two = listed(
        [
            {"title": "One", "assignees": people, "createdAt": "2026-03-01T10:00:00+01:00"},
            {"title": "Two", "createdAt": "last week"},
        ]
    ).items

    assert (one.assignee, one.notes) == ("member", ("Also assigned to: admin",))
    assert (one.created_at, two.created_at) == (datetime(2026, 3, 1, 9, tzinfo=UTC), None)


def test_exactly_thirty_issues_suggest_the_default_limit():
    assert "--limit" in listed([{"title": "One", "url": URL}] * 30).warnings[0]
    assert listed([{"title": "One", "url": URL}] * 31).warnings == []


def test_bad_entries_are_reported_by_line():
    backlog = read_text('[{"title": " "},\n7,\n\n{"name": "A"},\n{"title": "B"}]')

    assert titles(backlog) == ["B"]
    expected = [(1, "no title"), (2, "not an object"), (4, "no title")]
    for entry, (row, (line, fact)) in enumerate(zip(backlog.bad_rows, expected, strict=True), 1):
        assert row.line == line
        assert f"Entry {entry}" in row.message
        assert fact in row.message


def test_only_a_github_issue_becomes_the_items_link():
    [item] = listed([{"title": "One", "url": "javascript:alert(1)"}]).items

    assert (item.url, item.notes) == ("", ("Link: javascript:alert(1)",))


def test_the_rest_api_names_its_repository_and_its_pull_requests_are_left_out():
    api = "https://api.github.com/repos/acme/shop/issues"
    issue = {"id": 4100000007, "number": 7, "title": "One", "state": "open", "comments": 2}
    pull = issue | {"url": f"{api}/8", "pull_request": {"merged_at": None}}
    backlog = listed([issue | {"url": f"{api}/7", "html_url": URL}, pull])

    assert without_lines(backlog) == [
        ItemRecord(key=URL, url=URL, title="One", repo="acme/shop", status="ready")
    ]
    assert "Pull requests" in backlog.warnings[0]
