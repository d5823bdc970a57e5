from backlog import limits
from backlog.models import AgentAccount, AgentSession, BacklogItem, EgressConsent
from tests.conftest import REPO
from tests.mcp.harness import content_of


def test_a_dispatch_sends_the_item_with_the_usual_options(assistant, jules, consent, item):
    session = assistant.call("dispatch_item", item_id=item.pk)

    [remote] = jules.sessions
    assert item.title in remote.prompt
    assert (remote.repo, remote.branch) == (REPO, "trunk")
    assert (remote.require_plan_approval, remote.automation_mode) == (False, "AUTO_CREATE_PR")
    assert (
        session.items()
        >= {
            "item_id": item.pk,
            "agent": "jules",
            "remote_id": remote.id,
            "phase": "queued",
            "badge": "Jules: Queued",
            "url": remote.url,
            "pull_request_url": None,
        }.items()
    )


def test_options_reach_the_agent_through_either_tool(assistant, jules, consent, item):
    options = {
        "agent": "jules",
        "prompt": "Round each line",
        "branch": "dev",
        "require_plan_approval": True,
        "open_pull_request": False,
    }

    assistant.call("dispatch_item", item_id=item.pk, **options)
    assistant.call("create_session", repo=REPO, **options)

    assert len(jules.sessions) == 2
    for remote in jules.sessions:
        assert remote.prompt.startswith("Round each line")
        assert (remote.branch, remote.require_plan_approval) == ("dev", True)
        assert remote.automation_mode != "AUTO_CREATE_PR"


def test_the_items_branch_comes_before_the_default_and_none_is_guessed(
    assistant, jules, consent, make_item
):
    assert assistant.call("dispatch_item", item_id=make_item(branch="dev").pk)["branch"] == "dev"

    jules.add_source(REPO, default_branch="", branches=[])
    assert "Name a branch" in assistant.refusal("dispatch_item", item_id=make_item().pk)


def test_a_refused_dispatch_says_what_to_do_and_sends_nothing(assistant, jules, consent, make_item):
    item = make_item()
    for order, words in [
        ({"item_id": make_item(status="idea").pk}, "Move it to Ready"),
        ({"item_id": make_item(repo=None).pk}, "Give this item a repository"),
        ({"agent": "nobody"}, "cursor, jules"),
        ({"branch": "unpushed"}, "Push it"),
        ({"prompt": "x" * (limits.PROMPT + 1)}, "the limit is 200,000"),
        ({"wait_seconds": 301}, "300"),
    ]:
        assert words in assistant.refusal("dispatch_item", **{"item_id": item.pk} | order)
    AgentAccount.objects.update(enabled=False)
    assert "An admin can turn" in assistant.refusal("dispatch_item", item_id=item.pk)

    assert not jules.sessions
    assert not AgentSession.objects.exists()


def test_a_refusal_for_the_cap_names_what_holds_the_slots(assistant, jules, session, make_item):
    AgentAccount.objects.update(max_concurrent=1)

    assert session.title in assistant.refusal("dispatch_item", item_id=make_item("Next").pk)
    assert len(jules.sessions) == 1


def test_racing_dispatches_start_one_task(assistant, jules, consent, item):
    racing = [assistant.start("dispatch_item", item_id=item.pk) for _ in range(4)]

    refusals = [each.result().content[0].text for each in racing if each.result().is_error]

    assert len(refusals) == 3
    assert all("already dispatched" in refusal for refusal in refusals)
    assert len(jules.sessions) == 1


def test_a_request_id_starts_one_task(assistant, jules, consent):
    order = {"prompt": "Fix the total\nIt is a cent off.", "repo": REPO, "request_id": "one"}

    racing = [assistant.start("create_session", **order) for _ in range(4)]
    [first] = {content_of(each.result())["id"] for each in racing}
    assistant.call("stop_session", session_id=first)

    assert assistant.call("create_session", **order)["id"] == first
    assert len(jules.sessions) == 1
    assert BacklogItem.objects.get().title == "Fix the total"


def test_without_consent_the_item_waits_for_a_person_and_a_repeat(assistant, jules, settings):
    order = {"prompt": "Fix the total", "repo": REPO, "title": "Cart", "request_id": "one"}

    refusal = assistant.refusal("create_session", **order)

    item = BacklogItem.objects.get(title="Cart", status="ready")
    assert f"Item {item.pk} was created" in refusal
    assert f"{settings.PUBLIC_URL}/consent/jules/{REPO}/" in refusal
    assert jules.count() == 0

    EgressConsent.objects.create(repository=item.repository, agent="jules", granted_by="admin")
    assert assistant.call("create_session", **order)["item_id"] == item.pk


def test_a_long_prompt_is_sent_whole_and_echoed_short(assistant, jules, consent):
    prompt = "x" * limits.PROMPT

    session = assistant.call("create_session", prompt=prompt, repo=REPO, title="y" * limits.TITLE)

    assert jules.sessions[0].prompt.startswith(prompt)
    for echo in (session["prompt"], session["title"]):
        assert len(echo) == 200
        assert echo.endswith("[cut; see board_url]")
