import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from backlog.core.refusals import AgentRefused, Forbidden, Invalid
from backlog.importing import BadRows, import_backlog, open_issues, preview, read_file
from backlog.importing.planning import in_cycles
from backlog.items.fields import plain_fields
from backlog.models import AgentSession, BacklogItem, Event, Label, Repository
from backlog.sessions.dispatch import dispatch_item
from backlog.states import Priority
from tests.conftest import REPO
from tests.importing.conftest import JIRA

LINEAR = "ID,Title,Description,Status,Priority,Labels,Blocked by,Archived\n"


def titles():
    return list(BacklogItem.objects.order_by("position").values_list("title", flat=True))


def blockers():
    links = BacklogItem.objects.exclude(blocked_by=None)
    return set(links.values_list("title", "blocked_by__title"))


def notes(title):
    return [event.text for event in Event.objects.filter(item__title=title, kind="note")]


def test_rows_become_items_below_those_here_and_nothing_is_dispatched(
    bring, item, jules, consent, tick
):
    plan = bring(JIRA, repo="https://github.com/ACME/Shop")
    tick()
    assert (plan.source, plan.additions) == ("Jira", "3 items")
    assert "Sprint" in plan.ignored
    assert titles() == [item.title, "Ship the checkout", "Add the cart API", "Pick a database"]
    checkout = BacklogItem.objects.get(title="Ship the checkout")
    assert (checkout.status, checkout.priority) == ("ready", Priority.URGENT)
    assert checkout.repository == item.repository
    assert sorted(plain_fields(checkout)["labels"]) == ["Cart", "web"]
    assert Label.objects.count() == 2
    assert checkout.events.get().text == "Imported into Ready (Jira: SHOP-1)"
    assert "Mind the tax" in notes("Add the cart API")[0]
    assert blockers() == {
        ("Ship the checkout", "Add the cart API"),
        ("Add the cart API", "Pick a database"),
    }
    assert not AgentSession.objects.exists()
    assert not jules.sessions


def test_a_preview_writes_nothing(member):
    plan = preview(actor=member, backlog=read_file("jira.csv", JIRA.encode()), repo=REPO)
    assert plan.columns == {"ready": 2, "done": 1}
    assert not BacklogItem.objects.exists()
    assert not Repository.objects.exists()


def test_a_viewer_cannot_import(bring, viewer):
    with pytest.raises(Forbidden):
        bring(JIRA, actor=viewer)


def test_a_row_keeps_its_own_repository(bring):
    bring("Title,Repo\nOne,acme/api\nTwo,\n", repo=REPO)
    assert dict(BacklogItem.objects.values_list("title", "repository__name")) == {
        "One": "acme/api",
        "Two": REPO,
    }


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"{'x' * 301},,,", "the limit is 300"),
        ("Two,not a repo,,", "owner/name"),
        ("Two,,a..b,", "not a valid Git branch"),
        (f"Two,,,{'x' * 51}", "the limit is 50"),
        (",acme/shop,,", "title"),
    ],
    ids=["title", "repo", "branch", "label", "untitled"],
)
def test_a_bad_row_stops_the_import_unless_it_is_left_out(bring, row, cause):
    text = f'Title,Repo,Branch,Labels\n"One,\nwrapped",,,\n{row}\nThree,,,\n'
    with pytest.raises(BadRows, match=f"Line 4: .*{cause}"):
        bring(text)
    assert titles() == []
    bring(text, skip_bad_rows=True)
    assert titles() == ["One, wrapped", "Three"]


def test_an_interruption_leaves_nothing_behind(bring):
    def interrupt(stage, done, total):
        if stage == "Saving":
            assert BacklogItem._base_manager.exists()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bring(JIRA, repo=REPO, progress=interrupt)
    assert not any(
        model._base_manager.exists() for model in (BacklogItem, Label, Repository, Event)
    )


@pytest.mark.parametrize(
    ("name", "first", "again"),
    [
        ("a.csv", JIRA, JIRA.replace("Ship the checkout", "Renamed in Jira")),
        ("a.csv", "Title,Status\nOne,To do\n", "Status;Title\nDone;  One\n"),
        ("a.md", "- [ ] One\n- [ ] Two\n", "- [x] Two\n- [ ] One\n"),
        ("a.json", '[{"number": 1, "title": "One"}]', '[{"number": 1, "title": "One"}]'),
    ],
    ids=["tracker", "spreadsheet", "checklist", "gh"],
)
def test_a_repeated_import_makes_no_duplicates(bring, name, first, again):
    made = bring(first, name).items
    BacklogItem.objects.update(title="Edited here", status="archived")
    plan = bring(again, name)
    assert (plan.items, len(plan.duplicates)) == (0, made)
    assert titles() == ["Edited here"] * made


def test_rows_that_only_look_alike_are_all_made(bring):
    bring("ID,Title\n1,One\n")
    bring("ID,Title\n1,Another sheet's first\n")
    bring(JIRA)
    bring(f"{LINEAR}SHOP-1,Linear's first,,Todo,,,,\n")
    bring("Title,Description,Repo\nSame,a,acme/api\nSame,b,acme/api\nSame,b,acme/web\n")
    assert BacklogItem.objects.count() == 9


def test_a_row_that_repeats_is_made_once_and_a_reused_id_is_a_bad_row(bring):
    assert len(bring("Title\nOne\nOne\n").duplicates) == 1
    with pytest.raises(BadRows, match=r"Line 3.*same id.*“Two”"):
        bring(f"{LINEAR}ENG-1,Two,,Todo,,,,\nENG-1,Three,,Todo,,,,\n")
    assert titles() == ["One"]


@pytest.mark.django_db(transaction=True)
def test_racing_imports_make_each_item_once(bring):
    checked = threading.Barrier(2, timeout=10)

    def race(_):
        try:
            return bring(JIRA, progress=lambda stage, *_: stage == "Checking" and checked.wait())
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        assert sorted(plan.items for plan in pool.map(race, range(2))) == [0, 3]
    assert BacklogItem.objects.count() == 3


def test_a_blocker_may_come_from_an_earlier_import_and_an_unknown_one_is_noted(bring):
    bring(f"{LINEAR}ENG-1,One,,Todo,,,,\n")
    plan = bring(f'{LINEAR}ENG-2,Two,,Todo,,,"ENG-1, ENG-9",\n', repo=REPO)
    assert blockers() == {("Two", "One")}
    assert "“ENG-9”" in plan.warnings[0]
    [note] = notes("Two")
    assert "blocked by ENG-9" in note


def test_a_cycle_of_blockers_is_reported_by_line(bring):
    rows = [("1", "ENG-2"), ("2", "ENG-1"), ("3", "ENG-3"), ("4", "ENG-1")]
    text = LINEAR + "".join(f"ENG-{n},Item {n},,Todo,,,{by},\n" for n, by in rows)
    plan = bring(text, skip_bad_rows=True)
    for problem, (line, n) in zip(plan.problems, [(2, 2), (3, 1), (4, 3)], strict=True):
        assert all(fact in problem for fact in (f"Line {line}:", "cycle", f"“ENG-{n}”"))
    assert titles() == ["Item 4"]
    assert "ENG-1" in notes("Item 4")[0]


def test_a_long_chain_is_no_cycle_until_it_closes():
    chain = {str(n): [str(n + 1)] for n in range(5000)}
    assert in_cycles(chain) == set()
    assert in_cycles(chain | {"5000": ["4998"]}) == {"4998", "4999", "5000"}


def test_an_assignee_is_matched_by_name_or_noted(bring, member):
    bring("Title,Assignee\nOne,MEMBER\nTwo,stranger\n")
    assigned = BacklogItem.objects.order_by("position").values_list("assignee", flat=True)
    assert list(assigned) == [member.user.pk, None]
    assert "stranger" in notes("Two")[0]


def test_many_rows_are_saved_in_bulk_with_progress(bring, django_assert_max_num_queries):
    rows = (f"ENG-{n},Item {n},,Todo,High,l{n % 3},ENG-{n + 1},\n" for n in range(1200))
    told = []
    with django_assert_max_num_queries(170):
        bring(LINEAR + "".join(rows), repo=REPO, progress=lambda *news: told.append(news))
    assert len(blockers()) == 1199
    assert told == [(s, n, 1200) for s in ("Checking", "Saving") for n in (500, 1000, 1200)]


def test_an_issue_is_linked_closed_by_its_pull_request_and_known_in_any_file(
    bring, member, jules, github, consent
):
    github.add_issue(REPO, "Fix the total", "- [ ] Adds tax", labels=["bug"])
    github.add_issue(REPO, "Write a guide", labels=["docs"])
    import_backlog(actor=member, backlog=open_issues(actor=member, repo=REPO, label="bug"))
    item = BacklogItem.objects.get()
    assert item.issue_url.startswith(f"https://github.com/{REPO}/issues/")
    assert item.acceptance_criteria == ["Adds tax"]
    assert f"Closes {item.issue_url}" in dispatch_item(actor=member, item_id=item.pk).prompt

    assert not bring(json.dumps([{"title": "Renamed", "url": item.issue_url}]), "gh.json").items
    assert not bring(f"Title\tURL\tAssignees\tStatus\nOther\t{item.issue_url}\t\tTodo\n").items


def test_issues_that_cannot_be_read_say_why(member, github, settings):
    with pytest.raises(Invalid, match="no open issues labelled “bug”"):
        open_issues(actor=member, repo=REPO, label="bug")
    with pytest.raises(AgentRefused, match="cannot read the issues of acme/private"):
        open_issues(actor=member, repo="acme/private")
    for token, cause in [("wrong", "replace the token"), ("", "add it in Settings")]:
        settings.API_KEYS = {**settings.API_KEYS, "github": token}
        with pytest.raises(AgentRefused, match=cause):
            open_issues(actor=member, repo=REPO)


def test_too_many_issues_ask_for_a_label(member, github, monkeypatch):
    monkeypatch.setattr("backlog.agents.http.github.MAX_PAGES", 1)
    for number in range(101):
        github.add_issue(REPO, f"Issue {number}", labels=["bug"] if number else ["docs"])
    with pytest.raises(Invalid, match="Choose a label"):
        open_issues(actor=member, repo=REPO)
    assert len(open_issues(actor=member, repo=REPO, label="bug").items) == 100


def test_a_corrected_row_blocks_what_was_imported_without_it(bring):
    file = "ID,Title,Repo,Blocked by\nA,First,{},\nB,Second,acme/shop,A\n"
    bring(file.format("not a repository"), skip_bad_rows=True)
    plan = bring(file.format("acme/shop"))
    second = BacklogItem.objects.get(title="Second")
    assert [blocker.title for blocker in second.blocked_by.all()] == ["First"]
    [warning] = plan.warnings
    assert all(fact in warning for fact in ("already here", f"#{second.pk}"))


def test_a_late_blocker_closes_no_cycle(bring):
    bring("ID,Title,Blocked by\nA,First,\nB,Second,A\n")
    plan = bring("ID,Title,Blocked by\nA,First,C\nB,Second,\nC,Third,B\n")
    assert not BacklogItem.objects.get(title="First").blocked_by.exists()
    assert "To avoid a cycle" in plan.warnings[0]


def test_adding_a_forgotten_default_repository_makes_no_duplicates(bring):
    assert bring("- [ ] Fix the menu", "todo.md").items == 1
    assert bring("- [ ] Fix the menu", "todo.md", repo="acme/shop").items == 0
    for repo in ("acme/shop", "acme/api"):
        assert bring("- [ ] Add a licence", "todo.md", repo=repo).items == 1
