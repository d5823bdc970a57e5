"""Tell what kind of file a backlog is, and hand it to that kind's reader."""

import io
import re
from pathlib import Path
from typing import IO

from backlog.formats import own
from backlog.formats.checklist import has_tasks, read_checklist
from backlog.formats.decoding import Text
from backlog.formats.delimited import find_layout, read_delimited
from backlog.formats.entries import is_task, read_json, read_tasks
from backlog.formats.jules_folder import SECRETS, read_jules_folder
from backlog.formats.records import MAX_BYTES, NO_CHOICES, Backlog, Choices, Unreadable
from backlog.formats.sizes import check_lines, check_rows, check_size
from backlog.formats.spool import Spool
from backlog.formats.table import read_table
from backlog.formats.workbook import SAVE_AGAIN, read_workbook

_ZIP = b"PK\x03\x04"
# Excel 97's files, and any workbook with a password.
_COMPOUND = b"\xd0\xcf\x11\xe0"
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


def read_path(path: Path, choices: Choices = NO_CHOICES) -> Backlog:
    if path.name == SECRETS:
        raise Unreadable(f"{SECRETS} holds secrets, not tasks. Import the export's folder instead.")
    try:
        if path.is_dir():
            return _read_folder(path, choices)
        with path.open("rb") as file:
            if not path.is_file():  # A pipe can be read only once.
                return read(path.name, file.read(MAX_BYTES + 1), choices)
            # A board that we could write out has to fit back in, and cannot be split by hand.
            if file.read(len(own.OPENING)) == own.OPENING.encode():
                return _read_text(path, Text(file, choices.encoding), choices, any_size=True)
            return read(path.name, file, choices)
    except OSError as error:
        raise Unreadable(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def read(name: str, content: bytes | IO[bytes], choices: Choices = NO_CHOICES) -> Backlog:
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    check_size(file.seek(0, io.SEEK_END))
    file.seek(0)
    opening = file.read(len(_ZIP))
    if opening == _COMPOUND:
        raise Unreadable(f"This workbook is in an old format, or has a password. {SAVE_AGAIN}")
    if opening == _ZIP:
        if Path(name).suffix.lower() == ".zip":
            raise Unreadable("This is a ZIP archive. Unpack it, and import what is inside.")
        return read_workbook(file, choices)
    return _read_text(Path(name), Text(file, choices.encoding), choices)


def _read_folder(path: Path, choices: Choices) -> Backlog:
    """Markdown tasks, one to a file, or else a Jules export."""
    files = [file for file in sorted(path.glob("*.md")) if file.is_file() and not file.is_symlink()]
    check_rows(len(files))
    check_size(sum(file.stat().st_size for file in files))
    texts = (
        (file, Text(io.BytesIO(file.read_bytes()), choices.encoding).whole()) for file in files
    )
    if not (tasks := Spool((file.name, text) for file, text in texts if is_task(text))):
        return read_jules_folder(path)
    backlog = read_tasks(tasks, choices)
    names = {name for name, _ in tasks}
    if others := [file.name for file in files if file.name not in names]:
        backlog.warnings.append(
            f"Files without a title in their front matter are left out: {len(others):,}, "
            f"such as {others[0]}."
        )
    return backlog


def _read_text(name: Path, text: Text, choices: Choices, *, any_size: bool = False) -> Backlog:
    if not any(piece.strip() for piece in text.pieces()):
        raise Unreadable("The file is empty.")
    if name.suffix.lower() in (".json", ".jsonl", ".ndjson") or _JSON.match(text.head):
        backlog = read_json(text, choices, any_size=any_size)
    else:
        backlog = _read_lines(name, text, choices)
    backlog.encoding = text.encoding
    return backlog


def _read_lines(name: Path, text: Text, choices: Choices) -> Backlog:
    suffix = name.suffix.lower()
    check_lines(text.pieces())
    if is_task(text.head):
        return read_tasks([(name.name, text.whole())], choices)
    if suffix in (".md", ".markdown"):
        return read_checklist(text.lines(), choices)
    layout = find_layout(text.head, choices)
    # A checklist may have a line that says "Summary", and a table may have tasks in a cell.
    is_table = suffix in (".csv", ".tsv") or (layout.header.is_known and layout.has_columns)
    if not is_table and has_tasks(text.lines()):
        return read_checklist(text.lines(), choices)
    return read_table(read_delimited(text.lines(), layout), choices)
