"""A unified diff, file by file."""

import codecs
import re
from dataclasses import dataclass

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

# The name of the one file that a diff becomes when it cannot be parsed.
WHOLE_PATCH = "changes.diff"

_GIT_HEADER = re.compile(r"^diff --git ", re.MULTILINE)
_PLAIN_HEADER = re.compile(r"^--- .*\n\+\+\+ .*\n@@ ", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class FileDiff:
    path: str
    # This file's part of the diff, headers included. The parts add up to the whole.
    text: str
    added: int = 0
    removed: int = 0
    renamed_from: str = ""
    is_new: bool = False
    is_deleted: bool = False
    is_binary: bool = False


def split_files(diff: str) -> list[FileDiff]:
    if not diff:
        return []
    header = _GIT_HEADER if _GIT_HEADER.search(diff) else _PLAIN_HEADER
    # Whatever comes before the first header stays with the first file.
    cuts = [match.start() for match in header.finditer(diff)][1:]
    try:
        return [_parse(diff[a:b]) for a, b in zip([0, *cuts], [*cuts, len(diff)], strict=True)]
    except (UnidiffParseError, ValueError):
        return [FileDiff(path=WHOLE_PATCH, text=diff)]


def _parse(text: str) -> FileDiff:
    *_, file = PatchSet(text, metadata_only=True)
    return FileDiff(
        path=_unquote(file.path),
        text=text,
        added=file.added,
        removed=file.removed,
        renamed_from=_unquote(file.source_file).removeprefix("a/") if file.is_rename else "",
        is_new=file.is_added_file,
        is_deleted=file.is_removed_file,
        is_binary=file.is_binary_file,
    )


def _unquote(path: str) -> str:
    """Git writes an unusual path as a C string, with an octal escape for each odd byte."""
    if not path.startswith('"'):
        return path
    octets = codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1")
    return octets.decode(errors="replace")
