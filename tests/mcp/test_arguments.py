"""What every tool does with a placeholder, and with an argument that its schema does not allow."""

from backlog.models import BacklogItem
from tests.conftest import REPO


def optional(tool):
    return tool.input_schema["properties"].keys() - set(tool.input_schema.get("required", ()))


def test_a_null_is_an_argument_left_out(assistant, session):
    sound = {"session_id": session.pk, "item_id": session.item_id, "repo": REPO}
    sound |= {"activity_id": "none", "title": " ", "prompt": " ", "message": " "}
    sound |= {"text": " ", "steps": []}
    tools = [tool for tool in assistant.tools() if optional(tool)]
    assistant.call("stop_session", session_id=session.pk)
    assistant.call("update_item", item_id=session.item_id, status="done")

    assert len(tools) > 10
    for tool in tools:
        given = {name: sound[name] for name in tool.input_schema.get("required", ())}
        without = assistant.start(tool.name, **given).result()
        nulls = assistant.start(tool.name, **given, **dict.fromkeys(optional(tool))).result()
        assert nulls.content == without.content, tool.name


def test_an_empty_choice_or_number_is_an_argument_left_out(assistant, item, jules, consent):
    assert len(assistant.call("list_items", status="", page_size="")["items"]) == 1
    made = assistant.call("create_item", title="Fix it", repo=REPO, status="", priority="high")
    edited = assistant.call("update_item", item_id=made["id"], status="", priority="")
    assert (edited["status"], edited["priority"]) == ("ready", "high")

    blanks = dict.fromkeys(["agent", "model", "queue", "wait_seconds", "open_pull_request"], "")
    assert assistant.call("dispatch_item", item_id=item.pk, **blanks)["agent"] == "jules"
    assert item.sessions.get().open_pull_request


def test_empty_text_clears_its_field_and_a_null_keeps_it(assistant, make_item):
    fields = {"description": "The total is off", "branch": "dev", "repo": REPO}
    ours = {"item_id": make_item(**fields).pk}

    assistant.call("update_item", **ours, **dict.fromkeys(fields))
    assert assistant.call("get_item", **ours).items() >= fields.items()

    assistant.call("update_item", **ours, **dict.fromkeys(fields, ""))
    cleared = assistant.call("get_item", **ours)
    assert [cleared[name] for name in fields] == ["", "", None]


def test_a_bad_argument_is_named_with_what_is_allowed(assistant):
    new = {"title": "Fix it", "repo": REPO}
    for tool, arguments, facts in [
        ("list_items", {"page_size": 101}, ["page_size", "whole number", "100"]),
        ("list_items", {"status": "soon", "page_size": "ten"}, ["idea, ready", "page_size"]),
        ("list_sessions", {"active_only": "perhaps"}, ["active_only", "true or false"]),
        ("get_item", {}, ["item_id", "missing", "whole number"]),
        ("get_item", {"item_id": None}, ["item_id", "whole number"]),
        ("get_item", {"item_id": ""}, ["item_id", "whole number"]),
        ("get_session", {"session_id": [1]}, ["session_id", "whole number or text"]),
        ("wait_for_session", {"session_id": 1, "wait_seconds": 301}, ["wait_seconds", "300"]),
        ("create_item", new | {"blocked_by": ["one"]}, ["blocked_by", "list", "whole number"]),
        ("create_item", new | {"titel": None}, ["titel", "title, repo"]),
    ]:
        refusal = assistant.refusal(tool, **arguments)
        assert all(fact in refusal for fact in facts), refusal
        assert "\n" not in refusal
        assert "pydantic" not in refusal
    assert not BacklogItem.objects.exists()


def test_an_unknown_tool_is_named(assistant):
    assert "merge_it" in assistant.refusal("merge_it", item_id=1)
