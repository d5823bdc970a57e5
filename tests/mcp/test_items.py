from backlog import limits
from backlog.mcp.shapes.items import LATEST_EVENTS
from backlog.models import BacklogItem, Event, EventKind
from backlog.states import Status
from tests.conftest import REPO
from tests.mcp.harness import content_of


def titles(page):
    return [item["title"] for item in page["items"]]


def test_an_item_is_created_edited_annotated_and_read(assistant, settings):
    fields = {
        "title": "Fix the cart total",
        "repo": REPO,
        "description": '{"looks": "like JSON"}',
        "acceptance_criteria": ["It rounds", "It is tested"],
        "branch": "dev",
        "priority": "high",
        "labels": ["bug"],
    }
    created = assistant.call("create_item", **fields)
    ours = {"item_id": created["id"]}
    assert (created["status"], created["session"]) == ("ready", None)
    assert created["url"] == f"{settings.PUBLIC_URL}/items/{created['id']}/"
    assert assistant.call("get_item", **ours).items() >= fields.items()

    edits = {"title": "Round the total", "labels": [], "status": "idea"}
    assert assistant.call("update_item", **ours, **edits)["status"] == "idea"
    assistant.call("add_note", text="Mind the rounding.", **ours)

    item = assistant.call("get_item", **ours)
    assert item.items() >= (fields | edits).items()
    assert item["events"][-1]["text"] == "Mind the rounding."
    assert {event["actor"] for event in item["events"]} == {"member via assistant"}
    assert "untrusted" in item["notice"]


def test_a_repository_may_be_named_in_any_form(assistant):
    forms = [REPO, f"https://github.com/{REPO}.git", f"sources/github/{REPO}", REPO.upper()]

    for form in forms:
        assert assistant.call("create_item", title="Fix it", repo=form)["repo"] == REPO
    for form in forms:
        assert len(assistant.call("list_items", repo=form)["items"]) == len(forms)


def test_bad_input_is_explained_and_changes_nothing(assistant, item):
    good = {"title": "Fix it", "repo": REPO}
    for bad, words in [
        ({"title": " "}, "title cannot be empty"),
        ({"title": "x" * (limits.TITLE + 1)}, "the limit is 300"),
        ({"title": "a\0b"}, "U+0000"),
        ({"description": "x" * (limits.DESCRIPTION + 1)}, "the limit is 50,000"),
        ({"acceptance_criteria": ["x"] * (limits.CRITERIA_COUNT + 1)}, "the limit is 100"),
        ({"repo": "shop"}, "owner/name"),
        ({"branch": "a..b"}, "not a valid Git branch"),
        ({"priority": "soon"}, "Choose from"),
        ({"status": "someday"}, "idea, ready"),
    ]:
        assert words in assistant.refusal("create_item", **good | bad)
        assert words in assistant.refusal("update_item", item_id=item.pk, **good | bad)
    assert "cannot be empty" in assistant.refusal("add_note", item_id=item.pk, text="")
    for absent in (item.pk + 1, -1, 10**18):
        assert "There is no item" in assistant.refusal("get_item", item_id=absent)

    assert BacklogItem.objects.get().title == item.title
    assert not item.events.exists()


def test_an_item_with_an_open_session_keeps_its_status_and_the_rest(assistant, item, session):
    refusal = assistant.refusal("update_item", item_id=item.pk, title="Other", status="done")

    assert "Stop it first" in refusal
    seen = assistant.call("get_item", item_id=item.pk)
    assert (seen["title"], seen["session"]["id"]) == (item.title, session.pk)


def test_items_are_filtered(assistant, make_item):
    make_item("Cart", description="The total is off")
    make_item("Blog", repo="acme/blog", status=Status.IDEA)
    make_item("Old", status=Status.ARCHIVED)

    for filters, expected in [
        ({}, ["Blog", "Cart"]),
        ({"status": "idea"}, ["Blog"]),
        ({"status": "archived"}, ["Old"]),
        ({"repo": REPO}, ["Cart"]),
        ({"repo": "acme/unknown"}, []),
        ({"query": "TOTAL cart"}, ["Cart"]),
        ({"query": "%"}, []),
    ]:
        assert titles(assistant.call("list_items", **filters)) == expected


def test_pages_neither_skip_nor_repeat_while_items_are_added(assistant, make_item):
    BacklogItem.objects.bulk_create(BacklogItem(title=str(number)) for number in range(32))

    first = assistant.call("list_items")
    make_item("Newer")
    second = assistant.call("list_items", page_token=first["next_page_token"])

    assert len(first["items"]) == 30
    assert titles(first) + titles(second) == [str(number) for number in reversed(range(32))]
    assert second["next_page_token"] is None
    assert len(assistant.call("list_items", page_size=100)["items"]) == 33
    assert "100" in assistant.refusal("list_items", page_size=101)
    assert "page_size" in assistant.refusal("list_items", page_size=0)
    assert "Leave it out" in assistant.refusal("list_items", page_token="next")


def test_what_is_left_out_of_an_item_says_where_it_is(assistant, make_item):
    item = make_item("x" * limits.TITLE)
    Event.objects.bulk_create(
        Event(item=item, kind=EventKind.NOTE, text=str(number))
        for number in range(LATEST_EVENTS + 2)
    )

    [title] = titles(assistant.call("list_items"))
    whole = assistant.call("get_item", item_id=item.pk)

    assert len(title) == 200
    assert title.endswith("[cut; see get_item]")
    assert whole["title"] == item.title
    assert (whole["earlier_events"], whole["events"][0]["text"]) == (2, "2")


def test_a_request_id_makes_one_item_for_each_person(assistant, assistant_of, admin):
    order = {"title": "Fix it", "repo": REPO, "request_id": "one"}

    racing = [assistant.start("create_item", **order) for _ in range(6)]
    first, *others = [content_of(each.result()) for each in racing]

    assert others == [first] * 5
    assert assistant.call("create_item", **order | {"title": "Changed"}) == first
    assert BacklogItem.objects.count() == 1
    assert assistant.call("create_item", **order | {"request_id": "two"})["id"] != first["id"]
    assert assistant_of(admin).call("create_item", **order)["id"] != first["id"]


def test_a_query_finds_archived_items_too_unless_a_status_is_given(assistant, make_item):
    make_item("Café menu")
    make_item("Old sign", acceptance_criteria=["Says CAFE"], status=Status.ARCHIVED)
    found = assistant.call("list_items", query="cafe")["items"]
    assert [item["status"] for item in found] == ["archived", "ready"]
    assert titles(assistant.call("list_items", query="cafe", status="ready")) == ["Café menu"]
