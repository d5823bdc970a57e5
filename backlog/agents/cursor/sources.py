"""The account's repositories. Cursor lists them once a minute and 30 times an hour at most."""

from datetime import UTC, datetime, timedelta

from backlog.agents.cursor import translate
from backlog.agents.cursor.client import CursorClient
from backlog.agents.cursor.http import INTEGRATIONS
from backlog.agents.errors import AgentError, NotFound, RateLimited
from backlog.agents.types import RemoteSource

MINUTE = timedelta(minutes=1)
# Lookups alone stay within the hourly limit.
LOOKUP_GAP = timedelta(minutes=2)
# The list is slow and a person is waiting. A create refuses a repository that has since gone.
TRUSTED_FOR = timedelta(days=1)
NEVER = datetime.min.replace(tzinfo=UTC)


class Rationed(AgentError):
    """Not a RateLimited: this limit is the list's own, and no reason to hold other calls back."""

    def __init__(self) -> None:
        super().__init__(
            "Cursor lists its repositories only once a minute and 30 times an hour. "
            "Try again shortly."
        )


class Sources:
    def __init__(self, client: CursorClient) -> None:
        self._client = client
        self._known: dict[str, RemoteSource] = {}
        self._asked_at = self._listed_at = NEVER

    def all(self) -> list[RemoteSource]:
        if not _within(MINUTE, self._listed_at):
            self._load()
        return list(self._known.values())

    def get(self, repo: str) -> RemoteSource:
        name = repo.casefold()
        # A person who has just connected a repository should not wait a day for us to notice.
        if not _within(TRUSTED_FOR if name in self._known else LOOKUP_GAP, self._listed_at):
            if _within(LOOKUP_GAP, self._asked_at):
                raise Rationed
            self._load()
        if source := self._known.get(name):
            return source
        raise NotFound(f"{repo} is not connected to Cursor. Connect it at {INTEGRATIONS}.")

    def _load(self) -> None:
        self._asked_at = datetime.now(UTC)
        try:
            listed = self._client.list_repositories()
        except RateLimited as error:
            raise Rationed from error
        repos = filter(None, (translate.repo(entry.url) for entry in listed.items))
        self._known = {repo.casefold(): RemoteSource(repo=repo) for repo in repos}
        self._listed_at = datetime.now(UTC)


def _within(period: timedelta, moment: datetime) -> bool:
    return datetime.now(UTC) - moment < period
