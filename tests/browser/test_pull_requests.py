import pytest
from playwright.sync_api import expect

from backlog.models import LineComment, Merge, PullRequest

pytestmark = pytest.mark.slow


def test_a_troubled_pull_request_is_fixed_from_the_inbox(page, github, remote, tick, clock, axe):
    remote.complete()
    pull = github.pulls[-1]
    pull.set_check("unit tests", "failure")
    pull.review("CHANGES_REQUESTED", "Nearly there", [("cart.py", 3, "Round each line")])
    tick(), clock(60), tick()
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto("/settings/github/")
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text("connection works")).to_be_visible()
    axe(page)

    page.goto("/inbox/")
    axe(page)
    page.get_by_role("button", name="Ask for a fix").click()
    message = page.get_by_role("dialog").get_by_label("Message")
    expect(message).to_be_focused()
    assert "cart.py:3: Round each line" in message.input_value()
    page.get_by_role("button", name="Send to Jules").click()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()


@pytest.fixture
def pull(github, remote, tick, clock):
    remote.complete()
    github.pulls[-1].set_check("unit tests", "success")
    tick()
    clock(60)
    tick()
    return github.pulls[-1]


def test_comments_on_lines_go_to_the_agent_as_one_request(page, item, pull, jules, axe):
    page.goto(item.get_absolute_url())
    page.get_by_role("link", name="Review changes").click()
    dialog, file = page.get_by_role("dialog"), page.locator("details").first
    for line, text in (("line 3", "Say hi <b>instead</b>."), ("removed line 2", "Keep this.")):
        file.get_by_role("button", name=f"Comment on {line}").click()
        dialog.get_by_label("Comment", exact=True).fill(text)
        dialog.get_by_role("button", name="Add comment").dblclick()
        expect(file.get_by_text(text)).to_have_count(1)
    axe(page)

    page.get_by_role("button", name="Send 2 comments to Jules").click()
    dialog.get_by_role("button", name="Send to Jules").dblclick()
    expect(page.get_by_test_id("jules-status-badge")).to_have_text("Jules: Running")
    [sent] = [call.body["prompt"] for call in jules.calls if call.name == "send_message"]
    assert "simulated/greeting.py:3\n  > return f" in sent
    assert "simulated/greeting.py:2 (removed)" in sent
    assert not LineComment.objects.exists()


def test_a_reader_merges_only_the_commit_on_show(page, item, pull, tick, clock, poll, axe):
    page.goto(PullRequest.objects.get().get_absolute_url())
    expect(page.get_by_text("name.strip()")).to_be_visible()
    pull.push()
    pull.set_check("unit tests", "success")
    for _ in range(2):
        clock(60)
        tick()
    poll(page)
    expect(page.get_by_text("There is a newer commit")).to_be_visible()
    page.get_by_role("button", name="Merge").click()
    expect(page.get_by_text("Read that first").first).to_be_visible()

    page.get_by_role("link", name="Show the latest").click()
    page.get_by_role("button", name="Merge").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Method").select_option("rebase")
    axe(page)
    dialog.get_by_role("button", name="Merge", exact=True).dblclick()
    expect(page.get_by_test_id("jules-status-badge")).to_have_text("Jules: Merged")
    assert (pull.merged_by_method, Merge.objects.count()) == ("rebase", 1)


@pytest.mark.parametrize("way", ["button", "menu"])
def test_marking_unmerged_work_done_asks_first(page, item, pull, make_item, way):
    make_item("Print a receipt").blocked_by.add(item)
    page.goto(item.get_absolute_url())
    expect(page.locator("#actions .button-primary")).to_have_text("Merge")
    if way == "button":
        page.get_by_role("button", name="Mark done").click()
    else:
        page.goto("/")
        page.get_by_role("button", name=f"Move #{item.pk}").click()
        page.get_by_role("menuitem", name="Done").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Print a receipt")
    item.refresh_from_db()
    assert item.status == "review"
    dialog.get_by_role("button", name="Mark done anyway").click()
    expect(dialog).to_be_hidden()
    item.refresh_from_db()
    assert item.status == "done"
