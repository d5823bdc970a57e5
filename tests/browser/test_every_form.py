"""Each form that holds typed text, through the four mishaps that real use brings."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from backlog.models import (
    AccessLink,
    AgentAccount,
    AgentSession,
    BacklogItem,
    Event,
    Runner,
    Token,
)
from backlog.states import Status
from tests.conftest import PASSWORD, REPO
from tests.processes import wait_until

pytestmark = pytest.mark.slow

TYPED = "typed-by-hand"


@dataclass(frozen=True)
class Form:
    page: str
    opener: str | None
    field: str
    submit: str
    # How many times it has been acted on.
    count: Callable[[], int]
    others: tuple[tuple[str, str], ...] = ()
    # A colleague's use of the same form stands in this one's way.
    is_exclusive: bool = False


def events(kind):
    return lambda: Event.objects.filter(kind=kind, text__contains=TYPED).count()


FORMS = {
    "new item": Form(
        "/", "New item", "Title", "Create item", BacklogItem.objects.filter(title=TYPED).count
    ),
    "edit": Form(
        "/items/{item}/",
        "Edit",
        "Description",
        "Save",
        Event.objects.filter(kind="edited", actor="admin").count,
        is_exclusive=True,
    ),
    "note": Form("/items/{item}/", None, "Note", "Add note", events("note")),
    "send back": Form(
        "/items/{review}/", "Send back", "Reason", "Send back", events("note"), is_exclusive=True
    ),
    "dispatch": Form(
        "/items/{item}/",
        "Dispatch to Jules",
        "Prompt",
        "Dispatch",
        AgentSession.objects.filter(custom_prompt=TYPED).count,
        is_exclusive=True,
    ),
    "reply": Form(
        "/items/{asking}/", None, "Message to Jules", "Reply", events("message"), is_exclusive=True
    ),
    "repository": Form(
        "/settings/repositories/",
        f"Edit {REPO}",
        "Standing instructions",
        "Save",
        Event.objects.filter(text__contains="standing instructions", actor="admin").count,
        is_exclusive=True,
    ),
    "token": Form(
        "/settings/assistants/",
        "New token",
        "Label",
        "Create token",
        Token.objects.filter(label=TYPED).count,
    ),
    "invitation": Form(
        "/settings/people/",
        "Invite",
        "Who is it for? (optional)",
        "Create link",
        AccessLink.objects.filter(invitee=TYPED).count,
    ),
    "runner": Form(
        "/settings/runners/",
        "Add a runner",
        "Name",
        "Add runner",
        Runner.objects.filter(name=TYPED).count,
    ),
    "agent": Form(
        "/settings/runners/",
        "Add an agent",
        "Name",
        "Add agent",
        AgentAccount.objects.filter(agent=TYPED).count,
        others=(("Label", "{}"), ("Recipient", "Acme")),
    ),
}


class Tab:
    def __init__(self, page, form, ids):
        self.page, self.form, self.ids = page, form, ids
        self.scope = page.get_by_role("dialog") if form.opener else page
        self.field = self.scope.get_by_role("textbox", name=form.field, exact=True)
        self.submit = self.scope.get_by_role("button", name=form.submit, exact=True)
        page.goto(form.page.format(**ids))

    def open(self):
        if self.form.opener:
            name = self.form.opener
            openers = self.page.get_by_role("button", name=name)
            openers.or_(self.page.get_by_role("link", name=name)).first.click()

    def type(self, text=TYPED):
        self.open()
        self.field.fill(text)
        for label, value in self.form.others:
            self.scope.get_by_label(label, exact=True).fill(value.format(text))

    def send(self, press="click"):
        with self.page.expect_response(lambda answer: answer.request.method == "POST") as answer:
            getattr(self.submit, press)()
        return "x-final" in answer.value.headers


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


@pytest.fixture
def ids(page, item, make_item, dispatch, jules, tick):
    asking = dispatch(make_item("Asking"))
    jules.sessions[0].ask("Which currency?")
    tick()
    review = make_item("In review", status=Status.REVIEW)
    return {"item": item.pk, "asking": asking.item_id, "review": review.pk}


@pytest.fixture
def tab(page, form, ids):
    tab = Tab(page, form, ids)
    tab.type()
    return tab


def test_a_double_click_acts_once(tab, form):
    assert tab.send("dblclick")
    tab.page.wait_for_load_state("networkidle")
    assert form.count() == 1
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_after_a_lost_answer_a_second_press_gets_the_first_result(tab, form, poll):
    def lose_the_answer(route):
        if route.request.method != "POST":
            return route.fallback()
        route.fetch()
        return route.abort()

    tab.page.route("**/*", lose_the_answer)
    tab.submit.click()
    expect(tab.page.get_by_role("alert")).to_contain_text(re.compile("Cannot reach|Connected"))
    tab.page.unroute("**/*")
    poll(tab.page)
    expect(tab.page.get_by_role("alert")).to_contain_text("Connected again")

    expect(tab.field).to_have_value(TYPED)
    assert tab.send()
    assert form.count() == 1


def test_an_expired_sign_in_says_so_and_keeps_the_text(tab, form):
    Session.objects.all().delete()
    tab.submit.click()

    expect(tab.page.get_by_text("Your sign-in has ended")).to_be_visible()
    tab.page.get_by_label("Username").fill("admin")
    tab.page.get_by_label("Password").fill(PASSWORD)
    tab.page.get_by_role("button", name="Sign in").click()
    tab.open()
    expect(tab.field).to_have_value(TYPED)
    assert tab.send()
    wait_until(lambda: form.count() == 1, form.count)


def test_a_second_person_costs_nobody_their_text(tab, form, ids, open_page, member):
    member.user.role = "admin"
    member.user.save()
    theirs = Tab(open_page(member), form, ids)
    theirs.type("theirs")
    assert theirs.send()

    assert tab.send() != form.is_exclusive
    assert form.count() == (0 if form.is_exclusive else 1)
    if form.is_exclusive:
        expect(tab.page.get_by_role("alert")).to_be_visible()
        expect(tab.field).to_have_value(TYPED)
