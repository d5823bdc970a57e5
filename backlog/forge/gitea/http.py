"""Where Gitea's rules for a call differ from GitHub's."""

from collections.abc import Iterator

from backlog.agents.errors import InvalidResponse, ListTooLong
from backlog.agents.http.answers import Answer
from backlog.agents.http.client import ORDINARY, Params, Patience
from backlog.agents.http.github import MAX_PAGES, GitHubHttp
from backlog.forge.gitea import API

# The most that a server gives, unless its admin says otherwise.
PAGE_SIZE = 50


class GiteaHttp(GitHubHttp):
    def pages(
        self, path: str, params: Params | None = None, *, patience: Patience = ORDINARY
    ) -> Iterator[Answer]:
        """By counting, since only some lists link to their next page."""
        seen = 0
        for number in range(1, MAX_PAGES + 1):
            query: Params = {"limit": PAGE_SIZE, **(params or {}), "page": number}
            answer = self.read(path, query, patience=patience)
            yield answer
            total, length = answer.headers.get("X-Total-Count", ""), _length(answer.json())
            seen += length
            if not (length and total.isdecimal() and seen < int(total[:12])):
                return
        raise ListTooLong(f"{self._label} sent a list of more than {MAX_PAGES} pages.")

    def _own_path(self, url: str) -> str:
        """It names itself by its public address, which need not be the one that we call."""
        _, found, path = url.partition(f"{API}/")
        if not found:
            raise InvalidResponse(f"{self._label} pointed outside its API, where we do not follow.")
        return path


def _length(page: object) -> int:
    """Of a list, or of the one that an object wraps."""
    parts = page.values() if isinstance(page, dict) else [page]
    return max((len(part) for part in parts if isinstance(part, list)), default=0)
