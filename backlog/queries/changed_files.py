"""A session's latest patch, as a list of files."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from backlog.models import AgentSession, Patch
from backlog.text.patches import FileDiff, split_files

MOST_LISTED = 300


@dataclass(frozen=True)
class ChangedFile:
    diff: FileDiff
    # `key` lasts for as long as the patch touches this path; `version` changes with its text.
    key: str
    version: str


@dataclass(frozen=True)
class Changes:
    files: list[ChangedFile]

    @classmethod
    def of(cls, diffs: list[FileDiff]) -> "Changes":
        return cls([ChangedFile(diff, key_of(diff.path), _hash(diff.text)) for diff in diffs])

    @property
    def listed(self) -> list[ChangedFile]:
        return self.files[:MOST_LISTED]

    @property
    def unlisted(self) -> int:
        return len(self.files[MOST_LISTED:])

    @property
    def added(self) -> int:
        return sum(file.diff.added for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.diff.removed for file in self.files)

    def find(self, version: str) -> ChangedFile | None:
        return next((file for file in self.files if file.version == version), None)


def changes_of(session: AgentSession) -> Changes:
    digest = Patch.objects.filter(session=session).values_list("digest", flat=True).first()
    try:
        return Changes([]) if digest is None else _changes(session.pk, digest)
    except Patch.DoesNotExist:  # A newer patch has just replaced it.
        return changes_of(session)


@lru_cache(maxsize=8)
def _changes(session_id: int, digest: str) -> Changes:
    """Cached, because an open page asks again at every change to the board."""
    patch = Patch.objects.get(session=session_id, digest=digest)
    return Changes.of(split_files(patch.diff))


def key_of(path: str) -> str:
    return _hash(path)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
