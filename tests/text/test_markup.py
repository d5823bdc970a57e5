import pytest

from backlog.text.markup import to_html


def test_markdown_becomes_html_with_headings_below_the_pages_own():
    html = to_html("## Steps\n\n- **one**\n\n#### Detail")
    assert "<h3>Steps</h3>" in html
    assert "<h4>Detail</h4>" in html
    assert "<li><strong>one</strong></li>" in html


def test_html_stays_text():
    assert to_html("Use <b>List<T></b>") == "<p>Use &lt;b&gt;List&lt;T&gt;&lt;/b&gt;</p>\n"


def test_an_image_becomes_a_link():
    html = to_html("![chart](https://example.com/a.png)")
    assert "<img" not in html
    assert 'href="https://example.com/a.png"' in html


@pytest.mark.parametrize(
    "url", ["javascript:x", "mailto:a@example.com", "/logout/", "//example.com"]
)
def test_only_web_links_are_links(url):
    assert "href" not in to_html(f"[a]({url}) ![b]({url})")


def test_a_bare_web_address_is_a_link_and_nothing_else_is_guessed_to_be():
    html = to_html("See https://example.com/a_b?c=1. Or setup.py, a@b.com, //b.com, `http://c.com`")
    assert html.count("<a") == 1
    assert 'href="https://example.com/a_b?c=1"' in html


def test_tasks_are_boxes_that_cannot_be_pressed():
    open_, done, typed = to_html('- [ ] One\n- [x] Two\n- <input type="text">').split("<li>")[1:]
    assert ("disabled" in open_, "checked" in open_) == (True, False)
    assert ("disabled" in done, "checked" in done) == (True, True)
    assert "<input" not in typed
