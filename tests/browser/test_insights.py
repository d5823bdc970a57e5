import pytest
from playwright.sync_api import expect

from backlog.models import AgentAccount

pytestmark = pytest.mark.slow

FITS = "element => element.scrollWidth <= element.clientWidth"


def test_the_charts_and_their_tables_work_on_a_phone(page, github, remote, tick, axe):
    AgentAccount.objects.update(max_daily=2)
    remote.complete()
    tick()
    github.pulls[-1].merge()
    tick(13)
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto("/inbox/")
    page.locator("#inbox-count").evaluate("count => count.textContent = 80")
    assert page.get_by_role("navigation", name="Main").evaluate(FITS)

    page.get_by_role("link", name="Insights").click()
    page.get_by_role("link", name="7 days").click()
    expect(page.get_by_role("link", name="7 days")).to_have_attribute("aria-current", "true")
    quota = page.get_by_role("img", name="Jules, by day. The most was 1")
    plot, column = quota.locator("svg").bounding_box(), quota.locator("rect").last.bounding_box()
    assert round(column["height"]) == round(plot["height"] / 2)
    assert round(column["y"] + column["height"]) == round(plot["y"] + plot["height"])

    for summary in page.locator("main summary").all():
        summary.press("Enter")
    expect(page.get_by_role("table")).to_have_count(8)
    expect(page.get_by_role("table", name="By agent", exact=True)).to_contain_text("100%")
    assert page.locator("html").evaluate(FITS)
    axe(page)
