"""Which forge this board works with, and which addresses are on it."""

import re
from dataclasses import replace
from fnmatch import fnmatch
from urllib.parse import urlsplit

from django.conf import settings

from backlog.agents.protocol import Profile, Service
from backlog.forge import SERVICES, gitea
from backlog.models import Secret
from backlog.text import names

_GITHUB_ISSUE = re.compile(
    r"https://github\.com/([\w.-]{1,39}/[\w.-]{1,100})/issues/(\d{1,9})", re.ASCII
)


def service() -> Service:
    known = SERVICES[settings.FORGE]
    page = "user/settings/applications" if _is_gitea() else "settings/personal-access-tokens"
    return replace(known, key_url=f"{settings.FORGE_URL}/{page}")


def label() -> str:
    return SERVICES[settings.FORGE].label


def has_token() -> bool:
    name = settings.FORGE
    return bool(settings.API_KEYS.get(name)) or Secret.objects.filter(name=name).exists()


def parse_pull_request(url: str) -> tuple[str, int] | None:
    return names.parse_pull_request(url, settings.FORGE_URL, is_gitea=_is_gitea())


def parse_issue(url: str) -> tuple[str, int] | None:
    path = url.removeprefix(f"{settings.FORGE_URL}/")
    found = re.fullmatch(r"([\w.-]{1,39}/[\w.-]{1,100})/issues/([1-9]\d{0,8})", path, re.ASCII)
    return (found[1], int(found[2])) if found and path != url else None


def parse_repo(text: str) -> str | None:
    """A link to github.com names the same repository for a team that has moved from there."""
    return names.parse_repo(text, settings.FORGE_URL) or names.parse_repo(text)


def suits(profile: Profile) -> bool:
    """Whether the agent can work on repositories that are kept there."""
    host = urlsplit(settings.FORGE_URL).hostname or ""
    return not profile.forges or any(fnmatch(host, pattern) for pattern in profile.forges)


def _is_gitea() -> bool:
    return gitea.SERVICE.name == settings.FORGE


def issue_key(url: str) -> str:
    """What an item that came from this issue is known by. Blank if it is no issue's address."""
    if issue := _GITHUB_ISSUE.fullmatch(url):
        return f"github:{issue[1].lower()}#{issue[2]}"
    ours = parse_issue(url)
    return f"forge:{ours[0].lower()}#{ours[1]}" if ours else ""
