from backlog.items.edit import add_note
from backlog.models import AgentAccount, BacklogItem
from tests.conftest import REPO


def test_a_plan_is_made_whole_or_not_at_all(assistant):
    steps = [
        {"key": "page", "title": "Page", "repo": "acme/web", "after": ["api"], "priority": None},
        {"key": "api", "title": "API", "repo": REPO, "assignee": "nobody"},
    ]
    assert "Step 'api'" in assistant.refusal("create_plan", title="Carts", steps=steps)
    assert not BacklogItem.objects.exists()

    steps[1]["assignee"] = "member"
    plan = assistant.call("create_plan", title="Carts", steps=steps)
    page, api = plan["steps"]
    assert (page["title"], page["parent_id"]) == ("Page", plan["id"])
    assert assistant.call("get_item", item_id=page["id"])["blocked_by"] == [api["id"]]
    assert len(assistant.call("list_items", parent_id=plan["id"])["items"]) == 2


def test_the_inbox_says_what_needs_whom(
    assistant, github, jules, dispatch, make_item, admin, tick, clock
):
    red, asked = dispatch(make_item("Red")), dispatch(make_item("Asked", assignee=admin.user))
    jules.sessions[0].complete()
    jules.sessions[1].ask("Round up?")
    github.pulls[0].set_check("tests", "failure")
    tick(2), clock(60), tick()
    add_note(actor=admin, item_id=asked.item_id, text="@member knows.")

    pages = assistant.pages("get_inbox", page_size=2)
    entries = {entry["kind"]: entry for page in pages for entry in page["entries"]}
    assert (entries["question"]["owner"], entries["question"]["detail"]) == ("admin", "Round up?")
    assert entries["red"]["item_id"] == red.item_id
    assert "request_fix" in entries["red"]["what_to_do"]
    mine = assistant.call("get_inbox", mine=True)["entries"]
    assert [entry["kind"] for entry in mine] == ["red", "mention"]


def test_the_instructions_name_only_what_the_agents_can_do(assistant_of, member, copilot):
    assert "approve_plan" not in assistant_of(member).client.instructions
    AgentAccount.objects.update_or_create(agent="claude", defaults={"enabled": True})
    assert "approve_plan" in assistant_of(member).client.instructions
