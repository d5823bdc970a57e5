"""Names and links, as people type them and as agents report them."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit

_REPO = r"[A-Za-z0-9][\w-]{0,38}/(?!\.\.?(?:/|$))[\w.-]{1,100}?"
GITHUB = "https://github.com"
# GitHub's are under /pull/, and Gitea's under /pulls/.
_PULL_REQUEST = re.compile(
    rf"(?P<forge>https?://[\w.:\[\]/~-]+?)/(?P<repo>{_REPO})/(?P<folder>pulls?)/"
    r"(?P<number>[1-9]\d{0,8})",
    re.ASCII,
)


class PullAddress(NamedTuple):
    forge_url: str
    repo: str
    number: int
    is_gitea: bool


def parse_repo(text: str, forge_url: str = GITHUB) -> str | None:
    """Give `owner/name` for a name, a source name, or a URL on the forge."""
    match = _typed_repo(forge_url).fullmatch(text.strip())
    return (match["linked"] or match["named"]) if match else None


@cache
def _typed_repo(forge_url: str) -> re.Pattern[str]:
    parts = urlsplit(forge_url)
    place, host = re.escape(parts.netloc + parts.path), re.escape(parts.hostname or "")
    return re.compile(
        rf"(?:(?:https?://|ssh://git@)?(?:www\.)?{place}/(?P<linked>{_REPO})(?:\.git)?(?:[/?#].*)?"
        rf"|(?:git@{host}:|sources/github/)?(?P<named>{_REPO})(?:\.git)?/?)",
        re.ASCII | re.IGNORECASE,
    )


def pull_address(url: str) -> PullAddress | None:
    """On whichever forge."""
    match = _PULL_REQUEST.fullmatch(url) if len(url) < 1000 else None
    if match is None:
        return None
    is_gitea = match["folder"] == "pulls"
    return PullAddress(match["forge"], match["repo"], int(match["number"]), is_gitea)


def parse_pull_request(
    url: str, forge_url: str = GITHUB, *, is_gitea: bool = False
) -> tuple[str, int] | None:
    """Give the repository and number. One on any other forge is not a pull request to us."""
    address = pull_address(url)
    if address and (address.forge_url, address.is_gitea) == (forge_url, is_gitea):
        return address.repo, address.number
    return None


def caseless(name: str) -> str:
    """The same for every way of capitalising a name, Turkish's two kinds of i among them."""
    return unicodedata.normalize("NFKC", name.casefold().upper()).replace("İ", "I")


def web_link(url: str) -> str:
    """Keep a URL from outside only if it is safe to put behind a link."""
    return url if re.fullmatch(r"https?://\S+", url) else ""
