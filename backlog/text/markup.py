"""Markdown from people and agents, as HTML that runs nothing and fetches nothing."""

from collections.abc import Sequence
from hashlib import sha256
from threading import Lock

import nh3
from cachetools import LRUCache, cached
from linkify_it.main import LinkifyIt
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from mdit_py_plugins.tasklists import tasklists_plugin

from backlog import limits

# A few kilobytes of brackets, ragged tables or reused links can take seconds, or make 100 MB of
# HTML. Past any of these bounds the text is shown as it was typed.
MOST_STEPS = 15_000
MOST_BLOCK_TOKENS = 20_000
MOST_ADDRESSES = 1_000
MOST_LINK_CHARACTERS = 4 * limits.DESCRIPTION
CACHE_CHARACTERS = 4_000_000

_BLOCKS = {"p", "blockquote", "pre", "hr", "ul", "ol", "li", "h3", "h4", "h5", "h6"}
_TABLES = {"table", "thead", "tbody", "tr", "th", "td", "div"}
_INLINE = {"a", "br", "code", "em", "s", "strong", "input"}


class _TooIntricate(Exception):
    pass


def _count_step(state: StateInline, silent: bool) -> bool:
    state.env["steps"] += 1
    if state.env["steps"] > MOST_STEPS:
        raise _TooIntricate
    return False


def _count_blocks(state: StateBlock, first_line: int, last_line: int, silent: bool) -> bool:
    if len(state.tokens) > MOST_BLOCK_TOKENS:
        raise _TooIntricate
    return False


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """A link instead: loading an image would tell its host who is reading."""
        source, label = str(tokens[idx].attrs["src"]), tokens[idx].content or "Image"
        return f'<a href="{escapeHtml(source)}">{escapeHtml(label)}</a>'

    def table_open(
        self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType
    ) -> str:
        return "<div><table>"

    def table_close(
        self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType
    ) -> str:
        return "</table></div>"


_options = {"breaks": True, "linkify": True, "maxNesting": 20}
_parser = MarkdownIt("js-default", _options, renderer_cls=_Renderer).use(tasklists_plugin)
# Only what starts with http:// or https://. Guessing would make links of setup.py and README.md.
_parser.linkify = LinkifyIt(  # type: ignore[no-untyped-call]
    {"ftp:": None, "//": None, "mailto:": None}, {"fuzzy_link": False, "fuzzy_email": False}
)
_parser.block.ruler.before("table", "count", _count_blocks)
_parser.inline.ruler.before("text", "count", _count_step)
_cleaner = nh3.Cleaner(
    tags=_BLOCKS | _TABLES | _INLINE,
    attributes={"a": {"href"}, "ol": {"start"}, "input": {"checked"}},
    set_tag_attribute_values={
        **{tag: {"dir": "auto"} for tag in ("ul", "ol", "blockquote")},
        "input": {"type": "checkbox", "disabled": "", "aria-label": "Done"},
        # Only ever around a table, which scrolls sideways in it, by keyboard too.
        "div": {"class": "table-frame", "tabindex": "0", "role": "group", "aria-label": "Table"},
    },
    url_schemes={"http", "https"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
)


def _parse(text: str) -> list[Token]:
    if len(text) > limits.DESCRIPTION or text.count("://") > MOST_ADDRESSES:
        raise _TooIntricate
    tokens = _parser.parse(text, {"steps": 0})
    inline = (child for token in tokens for child in token.children or ())
    links = sum(len(str(value)) for child in inline for value in child.attrs.values())
    if len(tokens) > MOST_BLOCK_TOKENS or links > MOST_LINK_CHARACTERS:
        raise _TooIntricate
    return tokens


def _digest(text: str) -> bytes:
    return sha256(text.encode()).digest()


@cached(
    LRUCache(CACHE_CHARACTERS, getsizeof=lambda html: len(html) + 200), key=_digest, lock=Lock()
)
def to_html(text: str) -> str:
    """Cached, because an open page asks again at every change to the board."""
    try:
        tokens = _parse(text)
    except _TooIntricate:
        return f"<pre>{escapeHtml(text)}</pre>"
    # Headings nest under the page's own two levels, whichever level the writer began at.
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    levels = sorted({heading.tag for heading in headings})
    for heading in headings:
        heading.tag = f"h{min(3 + levels.index(heading.tag), 6)}"
    return _cleaner.clean(_parser.renderer.render(tokens, _parser.options, {}))
