"""Markdown from people and agents, as HTML that runs nothing and fetches nothing."""

from collections.abc import Sequence

import nh3
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict

_BLOCKS = {"p", "blockquote", "pre", "hr", "ul", "ol", "li", "h3", "h4", "h5", "h6"}
_TABLES = {"table", "thead", "tbody", "tr", "th", "td"}
_INLINE = {"a", "br", "code", "em", "s", "strong"}


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """A link instead: loading an image would tell its host who is reading."""
        source, label = str(tokens[idx].attrs["src"]), tokens[idx].content or "Image"
        return f'<a href="{escapeHtml(source)}">{escapeHtml(label)}</a>'


_parser = MarkdownIt("js-default", {"breaks": True, "maxNesting": 20}, renderer_cls=_Renderer)
_cleaner = nh3.Cleaner(
    tags=_BLOCKS | _TABLES | _INLINE,
    attributes={"a": {"href"}, "ol": {"start"}},
    url_schemes={"http", "https"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
)


def to_html(text: str) -> str:
    tokens = _parser.parse(text)
    # Headings nest under the page's own two levels, whichever level the writer began at.
    headings = [token for token in tokens if token.type in ("heading_open", "heading_close")]
    levels = sorted({heading.tag for heading in headings})
    for heading in headings:
        heading.tag = f"h{min(3 + levels.index(heading.tag), 6)}"
    return _cleaner.clean(_parser.renderer.render(tokens, _parser.options, {}))
