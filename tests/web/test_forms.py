"""What every form shares: a repeat does no harm, and a colleague's edit is never lost unseen."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client

from backlog import tasks
from backlog.items.edit import update_item
from backlog.models import AgentAccount, Answer, BacklogItem, Token
from backlog.people.accounts import invite, reset_link
from tests.conftest import PASSWORD
from tests.pages import Form, form_on
from tests.processes import ROOT


def test_every_form_that_posts_has_its_tokens():
    forms = [
        (path.name, form)
        for path in (ROOT / "templates").rglob("*.html")
        for form in re.findall(r"<form.*?</form>", path.read_text(encoding="utf-8"), re.DOTALL)
        if 'method="post"' in form
    ]
    assert len(forms) > 30
    assert [name for name, form in forms if "{% form_tokens %}" not in form] == []


def test_presses_that_race_make_one_item(transactional_db, member):
    form = form_on(member, "/items/new/")

    def press(_):
        try:
            return form.send(title="Once", status="ready")["HX-Trigger"]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(press, range(4)))) == 1
    assert BacklogItem.objects.count() == 1


def test_a_refused_form_can_be_sent_again_and_an_answer_is_kept_a_day(member, make_item, clock):
    form = form_on(member, "/items/new/")
    new = {"title": "Blocked", "status": "ready", "blocked_by": "1000000"}
    assert form.send(**new).status_code == 200
    form_on(member, "/items/new/").send(title="Another", status="ready")
    make_item("The blocker", pk=1_000_000)
    clock(86_401)
    tasks.remove_expired()
    assert form.send(**new).status_code == 204
    assert (BacklogItem.objects.count(), Answer.objects.count()) == (3, 1)


def test_a_secret_is_given_again_to_its_sender_alone_and_never_stored_readable(member, admin):
    form = form_on(member, "/settings/assistants/new/")
    first = form.send(label="Editor")
    secret = first.context["secret"]

    assert (form.send(label="Editor").text, Token.objects.count()) == (first.text, 1)
    assert secret not in str(Answer.objects.values().get())
    form.client.force_login(admin.user)
    assert secret not in form.send(label="Editor").text


@pytest.fixture
def editing(admin, item):
    return form_on(admin, f"/items/{item.pk}/edit/")


def choices(answer):
    return {
        whose: value for value, whose in re.findall(r'value="((mine|theirs):\w+)"', answer.text)
    }


def test_edits_to_different_fields_are_both_kept(editing, member, item):
    update_item(actor=member, item_id=item.pk, description="Theirs\non two lines", labels=["bug"])
    assert editing.send(title="Mine").status_code == 204
    item.refresh_from_db()
    assert (item.title, item.description, item.labels.count()) == (
        "Mine",
        "Theirs\non two lines",
        1,
    )


def test_each_clash_needs_a_choice_and_a_further_edit_asks_again(editing, member, item):
    update_item(actor=member, item_id=item.pk, description="Theirs")
    answer = editing.send(description="Mine", title="My title")
    again = editing.redrawn(answer)
    assert again.send().status_code == 200

    update_item(actor=member, item_id=item.pk, description="Theirs, improved")
    answer = again.send(**{"keep-description": choices(answer)["mine"]})
    assert "Theirs, improved" in answer.text

    again.redrawn(answer).send(**{"keep-description": choices(answer)["theirs"]})
    item.refresh_from_db()
    assert (item.title, item.description) == ("My title", "Theirs, improved")


def test_text_that_anyone_replaces_or_clears_stays_on_the_timeline(editing, member, item):
    update_item(actor=member, item_id=item.pk, description="<b>Old</b>", acceptance_criteria=["A"])
    update_item(actor=member, item_id=item.pk, description="", acceptance_criteria=["B"])
    assert item.events.last().replaced == {"description": "<b>Old</b>", "acceptance criteria": "A"}
    assert "&lt;b&gt;Old&lt;/b&gt;" in editing.client.get(item.get_absolute_url()).text


@pytest.mark.parametrize("purpose", ["invitation", "password"])
@pytest.mark.parametrize("keeps_cookies", [True, False])
def test_a_second_press_on_a_link_signs_in_but_a_stranger_is_refused(
    admin, member, purpose, keeps_cookies
):
    if purpose == "invitation":
        link, typed = invite(actor=admin, role="member"), {"name": "sam"}
    else:
        link, typed = reset_link(actor=admin, name="member"), {}
    path, client = link[link.index("/access/") :], Client(enforce_csrf_checks=keeps_cookies)
    fields = Form(client, None, client.get(path).text).fields
    fields |= typed | {"password": "a new password", "repeat": "a new password"}
    client.post(path, fields)

    second = (client if keeps_cookies else Client()).post(path, fields, follow=True)
    assert (second.status_code, second.context["user"].username) == (200, fields["name"])
    assert Client().post(path, fields | {"password": "a guess"}).status_code == 404


def test_a_second_sign_in_tab_goes_on_to_its_page(member):
    client = Client(enforce_csrf_checks=True)
    tabs = [Form(client, None, client.get("/login/?next=/inbox/").text) for _ in range(2)]
    for tab in tabs:
        signed = tab.fields | {"username": "member", "password": PASSWORD}
        assert client.post("/login/", signed, follow=True).request["PATH_INFO"] == "/inbox/"


def test_a_conflict_names_whoever_changed_that_field(editing, member, admin, item):
    update_item(actor=member, item_id=item.pk, description="Theirs")
    update_item(actor=admin, item_id=item.pk, branch="dev")
    assert "member changed this" in editing.send(description="Mine").text


def test_a_stale_page_saves_only_the_cap_that_was_changed_on_it(admin, runner):
    page = "/settings/agents/claude/"
    caps, spend = (form_on(admin, page, f"{page}{name}/") for name in ("caps", "spend"))
    AgentAccount.objects.update(max_daily=2, max_tokens=500)
    caps.send(concurrent="5")
    spend.send(cost_usd="3")

    saved = AgentAccount.load("claude")
    assert (saved.max_concurrent, saved.max_daily) == (5, 2)
    assert (saved.max_cost_usd, saved.max_tokens) == (3, 500)


@pytest.mark.parametrize(
    ("action", "values"),
    [("label", {"labels": "bug"}), ("repository", {"repo": "a/b"}), ("move", {"status": "idea"})],
)
def test_no_bulk_action_touches_what_was_archived_since_it_was_selected(
    admin, item, action, values
):
    form = form_on(admin, f"/bulk/{action}/?items={item.pk}")
    update_item(actor=admin, item_id=item.pk, status="archived")
    assert "gone to Archived" in form.send(**values).text
    assert item.events.count() == 1
