"""What is long, wide or far to one side can still be read on a phone."""

import pytest
from playwright.sync_api import expect

from backlog.items.edit import create_item
from backlog.models import EgressConsent

pytestmark = pytest.mark.slow

TRACEBACK = "\n".join(["The build failed.", *(f"  at step {n} of the build" for n in range(150))])
TABLE = "|".join(["A wide heading"] * 12) + "\n" + "|".join("-" * 12)


@pytest.fixture
def phone(open_page, admin):
    return open_page(admin, viewport={"width": 375, "height": 700}, has_touch=True)


def overflows(locator):
    return locator.evaluate("node => node.scrollWidth > node.clientWidth")


def test_a_phone_opens_on_the_first_cards_with_labels_and_whole_names(phone, member):
    name = "customer-facing-checkout-service-for-the-nordic-markets"
    create_item(actor=member, title="Cart", status="review", repo=f"acme/{name}", labels=["bug"])
    phone.goto("/")

    card = phone.locator(".card")
    expect(card).to_be_in_viewport(ratio=1)
    expect(card.get_by_text("bug")).to_be_visible()
    expect(card.get_by_text(name)).to_be_in_viewport(ratio=1)
    assert not overflows(card.get_by_text(name))
    assert not overflows(card)


def test_a_wide_table_scrolls_by_itself_beside_task_boxes(phone, make_item, axe):
    phone.goto(make_item(description=f"- [x] One\n\n{TABLE}").get_absolute_url())

    expect(phone.locator(".prose").get_by_role("checkbox")).to_be_checked()
    assert overflows(phone.get_by_role("group", name="Table"))
    assert not overflows(phone.locator("html"))
    axe(phone)


def test_a_long_failure_folds_and_keeps_its_lines(phone, item, remote, tick):
    remote.fail(TRACEBACK)
    tick(2)
    for path, most in (("/", 800), (item.get_absolute_url(), 2000), ("/inbox/", 800)):
        phone.goto(path)
        assert "failed.\n  at step 0" in phone.locator(".remark.lines").inner_text()
        assert phone.locator("html").evaluate("node => node.scrollHeight") < most

    phone.get_by_text("Show all of it").tap()
    assert phone.locator(".whole-text pre").inner_text() == TRACEBACK


def test_a_refusal_for_lack_of_consent_links_to_where_it_is_given(page, remote, tick):
    remote.ask("Which one?")
    tick(2)
    EgressConsent.objects.all().delete()
    page.goto("/inbox/")
    page.locator(".composer textarea").fill("That one")
    page.locator(".composer").get_by_role("button").click()

    page.locator(".toast").get_by_role("link").click()
    page.wait_for_url("/consent/jules/acme/shop/")
