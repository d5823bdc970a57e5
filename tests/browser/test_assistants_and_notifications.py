import pytest
from playwright.sync_api import expect

from backlog.models import Topic
from backlog.notifications.channels import add_channel, switch_topic
from backlog.people.tokens import authenticate

pytestmark = pytest.mark.slow


def test_a_token_is_shown_once_and_revoked(page, live_server, axe):
    page.goto(f"{live_server.url}/settings/assistants/")
    page.get_by_role("link", name="New token").click()
    page.get_by_label("Label").fill("laptop")
    page.get_by_role("button", name="Create token").click()
    dialog = page.get_by_role("dialog", name="Your new token")
    secret = dialog.locator("pre").first.inner_text()
    dialog.get_by_text("Claude Desktop", exact=True).click()
    expect(dialog.locator("details[open] pre")).to_contain_text(secret)
    assert authenticate(secret).name == "admin via laptop"
    axe(page)
    dialog.get_by_role("link", name="Done").click()
    expect(page.locator("#tokens")).to_contain_text("Last used")
    assert secret not in page.content()
    page.on("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#tokens")).to_contain_text("No tokens yet")
    assert authenticate(secret) is None


def test_a_channel_is_added_and_its_url_never_comes_back(page, live_server, axe):
    page.goto(f"{live_server.url}/settings/notifications/")
    page.get_by_role("link", name="Add a channel").click()
    page.get_by_label("Apprise URL").fill("s3cret")
    page.get_by_role("button", name="Add channel").click()
    expect(page.get_by_role("dialog")).to_contain_text("Apprise cannot use that URL")
    page.get_by_label("Apprise URL").fill("json://127.0.0.1/s3cret")
    page.get_by_role("button", name="Add channel").click()
    channel = page.get_by_role("region", name="JSON")
    channel.get_by_label("Failed").uncheck()
    expect(page.get_by_text("events are saved").first).to_be_visible()
    page.reload()
    expect(channel.get_by_label("Failed")).not_to_be_checked()
    expect(channel.get_by_label("Needs you")).to_be_checked()
    assert "s3cret" not in page.content()
    axe(page)


def test_an_event_box_changes_only_itself_and_shows_what_is_saved(page, admin):
    topics = [Topic.NEEDS_YOU, Topic.READY, Topic.FAILED, Topic.KEY_REJECTED]
    channel = add_channel(actor=admin, url="json://127.0.0.1/s3cret", topics=topics)
    page.goto("/settings/notifications/")
    failed, ready = page.get_by_label("Failed"), page.get_by_label("Ready for review")

    switch_topic(actor=admin, channel_id=channel.pk, topic=Topic.READY, enabled=False)
    failed.uncheck()
    expect(ready).not_to_be_checked()
    expect(page.get_by_text("events are saved").first).to_be_visible()
    channel.refresh_from_db()
    assert channel.topics == [Topic.NEEDS_YOU, Topic.KEY_REJECTED]

    switch_topic(actor=admin, channel_id=channel.pk, topic=Topic.FAILED, enabled=True)
    expect(failed).to_be_checked()

    page.route("**/events/", lambda route: route.abort())
    with page.expect_event("requestfailed"):
        ready.click()
    expect(ready).not_to_be_checked()
