import pytest
from playwright.sync_api import expect

from backlog import limits
from backlog.core.changes import change, record
from backlog.models import EventKind

pytestmark = pytest.mark.slow

HEBREW = "תקן את העגלה"
# Where each of some words is drawn within an element, from the left.
LEFT_EDGES = """(element, words) => words.map(word => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (walker.nextNode() && !walker.currentNode.data.includes(word));
  const range = new Range(), start = walker.currentNode.data.indexOf(word);
  range.setStart(walker.currentNode, start);
  range.setEnd(walker.currentNode, start + word.length);
  return range.getBoundingClientRect().left;
})"""


def assert_left_to_right(element, *words):
    edges = element.evaluate(LEFT_EDGES, words)
    assert edges == sorted(edges), words


def test_right_to_left_text_keeps_to_itself_and_long_text_is_not_lost(page, admin, make_item):
    item = make_item(f"{HEBREW} API!", description=f"Fix it.\n\n{HEBREW} API.")
    with change():
        record(EventKind.SESSION, "It said: \u202eno", actor=admin, item=item)

    page.goto("/")
    assert_left_to_right(page.locator(".card-title"), "!", "API", HEBREW)
    page.goto(item.get_absolute_url())
    assert_left_to_right(page.get_by_role("heading", level=1), "!", "API", HEBREW)
    english, hebrew = page.locator("#description p").all()
    assert_left_to_right(english, "Fix", ".")
    assert_left_to_right(hebrew, ".", "API", HEBREW)
    assert_left_to_right(page.locator(".timeline li").last, "said", "no", "admin", "just now")

    note = page.get_by_label("Note", exact=True)
    too_long = "word " * (limits.NOTE // 5 + 1)
    note.fill(too_long)
    page.get_by_role("button", name="Add note").click()
    expect(page.locator(".toast")).to_contain_text("the limit is 20,000")
    expect(note).to_have_value(too_long)
