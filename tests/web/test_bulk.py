import pytest

from backlog import limits
from backlog.items.edit import update_item
from backlog.models import BacklogItem
from backlog.states import Status
from tests.samples import give_session
from tests.web.test_board import words


@pytest.fixture
def client(client, member):
    client.force_login(member.user)
    return client


def selection(*items, **fields):
    return {"items": ",".join(str(item.pk) for item in items), **fields}


def column(status):
    items = BacklogItem.objects.filter(status=status).order_by("position", "id")
    return list(items.values_list("title", flat=True))


def labels(item):
    return sorted(item.labels.values_list("name", flat=True))


def test_moved_items_land_on_top_in_the_order_they_had(client, make_item):
    make_item("Resident", status=Status.DONE)
    second, first = make_item("Second", position=2), make_item("First", position=1)
    idea = make_item("Idea", status=Status.IDEA, position=9)
    response = client.post(
        "/bulk/move/", selection(second, idea, first, status="done"), follow=True
    )
    assert "3 items to Done" in words(response)
    assert column(Status.DONE) == ["Idea", "First", "Second", "Resident"]
    assert first.events.get().actor == "member"


def test_an_item_that_refuses_is_named_and_the_rest_go_ahead(client, make_item):
    loose, busy = make_item("Loose"), make_item("<b>Busy</b>")
    gone = make_item("Gone", status=Status.ARCHIVED)
    give_session(busy)
    report = words(client.post("/bulk/archive/", selection(loose, busy, gone)))
    assert "Archived 1 item" in report
    assert "skipped 2" in report
    assert f"stop it first. #{busy.pk} &lt;b&gt;Busy&lt;/b&gt;" in report
    assert f"already in Archived. #{gone.pk} Gone" in report
    assert column(Status.ARCHIVED) == ["Loose", "Gone"]


def test_labels_are_added_and_removed_and_others_kept(client, member, make_item):
    one, two, full = make_item(), make_item(), make_item()
    update_item(actor=member, item_id=one.pk, labels=["bug", "old", "ui"])
    crowd = sorted(f"label {n}" for n in range(limits.LABELS_COUNT))
    update_item(actor=member, item_id=full.pk, labels=crowd)
    assert "Remove labels bug old ui" in words(client.get("/bulk/label/", selection(one, two)))

    response = client.post(
        "/bulk/label/", selection(one, two, full, labels="BUG, q3", remove="old")
    )
    assert (labels(one), labels(two), labels(full)) == (["bug", "q3", "ui"], ["bug", "q3"], crowd)
    assert "the limit is 30" in words(response)


@pytest.mark.parametrize(("typed", "error"), [(" , ", "Name a label"), ("x" * 51, "limit is 50")])
def test_a_bad_label_keeps_the_dialog_and_its_selection(client, item, typed, error):
    response = client.post("/bulk/label/", selection(item, labels=typed))
    assert error in words(response)
    assert f'name="items" value="{item.pk}"' in response.text
    assert labels(item) == []


@pytest.mark.parametrize(
    ("numbers", "status", "error"),
    [
        ("", 400, "1 to 500"),
        (",".join(map(str, range(1, 502))), 400, "not 501"),
        ("{pk},seven", 400, "“seven” is not an item"),
        ("{pk},999999", 404, "There is no item 999999"),
    ],
    ids=["empty", "too many", "not a number", "unknown"],
)
def test_a_bad_selection_changes_nothing(client, item, numbers, status, error):
    response = client.post("/bulk/archive/", {"items": numbers.format(pk=item.pk)})
    assert response.status_code == status
    assert error in words(response)
    assert column(Status.ARCHIVED) == []


def test_a_whole_column_is_what_the_filters_leave_of_it(client, make_item):
    wanted = [make_item("Cart", position=-n).pk for n in range(25)]
    make_item("Login"), make_item("Cart", status=Status.IDEA)
    assert client.get("/column/?status=ready&q=cart").json() == {"items": wanted[::-1]}


def test_queueing_warns_of_blockers_that_would_be_left_behind(client, jules, item, make_item):
    idea = make_item(status=Status.IDEA)
    item.blocked_by.add(idea, make_item(status=Status.REVIEW))
    assert f"will wait for it: #{idea.pk}." in words(client.get("/bulk/queue/", selection(item)))
    assert "will wait for it" not in words(client.get("/bulk/queue/", selection(item, idea)))


def test_a_selection_is_given_a_repository_unless_it_is_under_way(client, jules, make_item):
    homeless, running = make_item(repo=None), make_item()
    give_session(running)
    assert f"skipped: #{homeless.pk}." in words(client.get("/bulk/queue/", selection(homeless)))
    assert "owner/name" in words(client.post("/bulk/repository/", selection(homeless, repo="api")))

    report = client.post("/bulk/repository/", selection(homeless, running, repo="acme/api"))
    assert all(fact in words(report) for fact in ("repository of 1 item", "skipped 1"))
    assert BacklogItem.objects.get(repository__name="acme/api") == homeless


def test_the_count_is_of_the_items_that_changed(client, member, make_item):
    items = [make_item() for _ in range(3)]
    update_item(actor=member, item_id=items[0].pk, labels=["old"], repo="acme/api")

    def told(action, **fields):
        return words(client.post(f"/bulk/{action}/", selection(*items, **fields), follow=True))

    assert "labels of 2 items" in told("label", labels="OLD")
    update_item(actor=member, item_id=items[0].pk, labels=["rare"])
    assert "labels of 1 item." in told("label", remove="rare")
    assert "repository of 2 items" in told("repository", repo="acme/api")
