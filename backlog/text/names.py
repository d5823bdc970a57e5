"""Names and links, as people type them and as agents report them."""

import re
import unicodedata

_REPO = r"[A-Za-z0-9][\w-]{0,38}/(?!\.\.?(?:/|$))[\w.-]{1,100}?"
_TYPED_REPO = re.compile(
    rf"(?:(?:https?://|ssh://git@)?(?:www\.)?github\.com/(?P<linked>{_REPO})(?:\.git)?(?:[/?#].*)?"
    rf"|(?:git@github\.com:|sources/github/)?(?P<named>{_REPO})(?:\.git)?/?)",
    re.ASCII | re.IGNORECASE,
)
_PULL_REQUEST = re.compile(rf"https://github\.com/({_REPO})/pull/([1-9]\d{{0,8}})", re.ASCII)


def parse_repo(text: str) -> str | None:
    """Give `owner/name` for a name, a GitHub URL or a source name."""
    match = _TYPED_REPO.fullmatch(text.strip())
    return (match["linked"] or match["named"]) if match else None


def parse_pull_request(url: str) -> tuple[str, int] | None:
    """Give the repository and number. Any other form of URL is not a pull request to us."""
    match = _PULL_REQUEST.fullmatch(url)
    return (match[1], int(match[2])) if match else None


def caseless(name: str) -> str:
    """The same for every way of capitalising a name, Turkish's two kinds of i among them."""
    return unicodedata.normalize("NFKC", name.casefold().upper()).replace("İ", "I")


def web_link(url: str) -> str:
    """Keep a URL from outside only if it is safe to put behind a link."""
    return url if re.fullmatch(r"https?://\S+", url) else ""
