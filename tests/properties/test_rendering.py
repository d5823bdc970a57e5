"""Patches and Markdown come from agents, so any text at all has to be shown safely."""

import difflib
from html import unescape
from html.parser import HTMLParser

from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from backlog.text.highlighting import stretch_of
from backlog.text.markup import to_html
from backlog.text.patches import split_files
from tests.properties.strategies import text_of

HARMLESS_TAGS = {
    *("p", "blockquote", "pre", "hr", "ul", "ol", "li", "h3", "h4", "h5", "h6", "br", "bdi"),
    *("table", "thead", "tbody", "tr", "th", "td", "a", "code", "em", "s", "strong", "span"),
    *("div", "input"),
}
HARMLESS_ATTRIBUTES = {
    *("href", "rel", "start", "dir", "class", "role", "tabindex", "aria-label"),
    *("type", "checked", "disabled"),
}

markdown = text_of(
    *("[a](", "![a](", ")", "<", ">", '"', "[a]: ", "[a]", "`", "```", "*", "# ", "- ", "1. "),
    *("\n", "\n\n", "a|b\n-|-\n", "javascript:alert(1)", "jav&#x61;script:", "data:image/png,"),
    *("https://example.com/", "//example.com", "<script>", "<img src=x onerror=y>", "&", "\\"),
    *("- [x] ", "<input>", "<div>"),
)
damaged_diffs = text_of(
    *("diff --git a/x.py b/x.py\n", 'diff --git "a/\\303" "b/\\777\\u1234\\"\n', "diff --git "),
    *("--- a/x.py\n", "+++ b/x.py\n", "--- /dev/null\n", "+++ /dev/null\n", '+++ "b/\\x"\n'),
    *("@@ -1 +1 @@\n", "@@ -0,0 +1,2 @@\n", "@@ ", "+<b>\n", "-old\n", " same\n", "\n", "\r"),
    *("\\ No newline at end of file\n", "new file mode 100644\n", "deleted file mode 100644\n"),
    *(
        "rename from x\n",
        "rename to y\n",
        "Binary files a/x and b/x differ\n",
        "GIT binary patch\n",
    ),
)
# Lines that could be taken for a diff's own, or for several lines.
code = st.lists(
    st.sampled_from(["-- a/x", "++ b/x", "@@ -1 +1 @@", "diff --git a/x b/x", "", '"""', "<b>"])
    | st.text("ab \t\f\x85\u2028<&\ufeff", max_size=4),
    max_size=5,
)


def elements_of(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@given(markdown)
def test_markdown_runs_nothing_and_fetches_nothing(text):
    for tag, attributes in elements_of(to_html(text)):
        assert tag in HARMLESS_TAGS
        assert attributes.keys() <= HARMLESS_ATTRIBUTES
        assert attributes.get("href", "https:").lower().startswith(("https:", "http:"))


@given(damaged_diffs)
def test_any_text_splits_into_files_that_add_up_to_it_and_can_be_shown(diff):
    files = split_files(diff)

    assert "".join(file.text for file in files) == diff
    for file in files:
        shown = "".join(line.html for line in stretch_of(file).lines)
        assert {tag for tag, _ in elements_of(shown)} <= {"span"}


@given(st.lists(st.tuples(code, code).filter(lambda pair: pair[0] != pair[1]), max_size=3))
def test_a_real_diff_is_shown_line_for_line(changes):
    diff = ""
    for n, (old, new) in enumerate(changes):
        lines = difflib.unified_diff(old, new, f"a/{n}.py", f"b/{n}.py", n=9, lineterm="")
        diff += "\n".join([f"diff --git a/{n}.py b/{n}.py", *lines, ""])

    files = split_files(diff)

    assert [file.path for file in files] == [f"{n}.py" for n in range(len(changes))]
    for file, (old, new) in zip(files, changes, strict=True):
        lines = stretch_of(file).lines
        assert [(line.old, line.code) for line in lines if line.old] == list(enumerate(old, 1))
        assert [(line.new, line.code) for line in lines if line.new] == list(enumerate(new, 1))
        assert file.added - file.removed == len(new) - len(old)
        for line in lines:
            assert unescape(strip_tags(line.html)).lstrip("\ufeff") == line.code.lstrip("\ufeff")
