"""A watched issue becomes a plan, and two people see it through to Done.

The board, the runner, git and the sign-on provider are real. The agent is scripted.
"""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import PATIENCE_MS
from tests.conftest import PASSWORD, REPO
from tests.dispatcher.journeys import assistant_at
from tests.journeys.machine import ADD_SCRIPTED
from tests.journeys.team import Team
from tests.processes import wait_until
from tests.provider import CLIENT_ID, SECRET, person, provider_for, sign_on
from tests.runner.harness import Remote

pytestmark = pytest.mark.slow

WEB = "acme/web"
PEOPLE = {name: person(f"{name}@example.com") for name in ("lead", "frontend")}
AIM = "Customers can save a cart for later."
# Each step's repository, what it comes after, and its assignee.
STEPS = {
    "schema": (REPO, [], ""),
    "api": (REPO, ["schema"], ""),
    "client": (WEB, ["api"], "frontend"),
    "expiry": (REPO, ["schema"], ""),
    "page": (WEB, ["client", "expiry"], "frontend"),
}


@pytest.fixture
def team(tmp_path):
    with ExitStack() as stack:
        team = Team(tmp_path)
        team.env = {
            "DISPATCHER_OIDC_ISSUER": stack.enter_context(provider_for(team.url, tmp_path, PEOPLE)),
            "DISPATCHER_OIDC_CLIENT_ID": CLIENT_ID,
            "DISPATCHER_OIDC_CLIENT_SECRET": SECRET,
            "DISPATCHER_IDLE_POLL_SECONDS": "1",
        }
        stack.enter_context(team)
        team.github.add_source(WEB, default_branch="trunk")
        for repo in (REPO, WEB):
            (tmp_path / repo).mkdir(parents=True)
            team.remote = Remote(tmp_path / repo)
        team.remote.path = str(team.remote.path).replace(WEB, "{repo}")
        token = team.set_up(
            ADD_SCRIPTED,
            ["agent", "enable", team.agent],
            ["repo", "set", REPO, "--watch-label", "agent", "--issue-comments", "on"],
            ["runner", "add", "first"],
        )
        team.machine("first", token).start()
        yield team


@pytest.fixture
def tab(team, new_context):
    def open_():
        context = new_context(base_url=team.url, viewport={"width": 1400, "height": 1000})
        context.set_default_timeout(2 * PATIENCE_MS)
        page = context.new_page()
        page.goto("/settings/sign-on/")
        return page

    return open_


def admit_the_domain(page):
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Choose").click()
    page.get_by_label("Domains").fill("example.com")
    page.get_by_label("They join as").select_option("member")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#admission")).to_contain_text("@example.com")
    page.close()


def as_step(key):
    repo, after, assignee = STEPS[key]
    script = f"@write {key}.txt done\n@usage 1000 0.5\n@say Delivered the {key}."
    fields = {"repo": repo, "after": after, "assignee": assignee, "description": script}
    return {"key": key, "title": f"Build the {key}", **fields}


def test_a_watched_issue_becomes_a_plan_that_runs_to_done(team, tab, axe):
    admit_the_domain(tab())
    pages = {name: tab() for name in PEOPLE}
    for name, page in pages.items():
        sign_on(page, name)
        expect(page.locator("body")).to_contain_text(f"You are signed in as {name}.")
    lead, frontend = pages.values()

    issue = team.github.add_issue(REPO, "Saved carts", AIM, labels=["agent"])
    [token] = team.run(["token", "create", "lead"])
    assistant = team.enter_context(assistant_at(team.url, token))
    [idea] = wait_until(lambda: assistant.call("list_items", status="idea")["items"])
    plan = assistant.call("create_plan", item_id=idea["id"], steps=[*map(as_step, STEPS)])
    ids = {key: step["id"] for key, step in zip(STEPS, plan["steps"], strict=True)}

    frontend.goto(plan["url"])
    frontend.get_by_role("textbox", name="Note").fill("Use UUID keys.")
    frontend.get_by_role("button", name="Add note").click()
    expect(frontend.locator("#timeline")).to_contain_text("Use UUID keys.")

    lead.goto(plan["url"])
    approval = lead.get_by_role("form", name="Queue the plan")
    expect(approval).to_contain_text(AIM)
    for repo in (REPO, WEB):
        approval.get_by_role("checkbox", name=repo).check()
    axe(lead)
    approval.get_by_role("button", name="Queue 5 steps").dblclick()
    expect(approval).to_have_count(0)

    for page in pages.values():
        page.goto("/inbox/?mine")
    pulls = {}
    for key, (_, after, assignee) in STEPS.items():
        owner, other = (frontend, lead) if assignee else (lead, frontend)
        entry = owner.locator(".entry", has_text=f"Build the {key}")
        expect(entry).to_be_visible(timeout=6 * PATIENCE_MS)
        expect(other.locator("#inbox")).not_to_contain_text(f"Build the {key}")
        if key == "schema":
            expect(entry).to_contain_text("unblocks 4 items")
        [sent] = team.prompts(f"@write {key}.txt")
        earlier = [text for each in after for text in (pulls[each], f"Delivered the {each}.")]
        for text in (AIM, "frontend: Use UUID keys.", *earlier):
            assert text in sent["prompt"]
        pulls[key] = assistant.call("get_item", item_id=ids[key])["session"]["pull_request_url"]
        next(pull for pull in team.github.pulls if pull.url == pulls[key]).merge()
        expect(entry).to_have_count(0)

    lead.goto(plan["url"])
    expect(lead.locator("#plan")).to_contain_text("5 of 5 steps done")
    expect(lead.locator("#plan")).to_contain_text("Cost $2.50")
    assert assistant.call("get_item", item_id=plan["id"])["status"] == "done"
    wait_until(lambda: "Done, 5 of 5" in issue.comments[0].body)
    assert len(issue.comments) == 1

    frontend.goto("/insights/")
    expect(frontend.locator("section", has_text="By agent and model")).to_contain_text("$0.50")
    expect(frontend.locator("#shipped")).to_contain_text("Saved carts")
    axe(frontend)
    assert "Traceback" not in team.board.output
