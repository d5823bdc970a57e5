"""Tell what kind of file a backlog is, and hand it to that kind's reader."""

import re
from pathlib import Path

import chardet

from backlog.formats import own
from backlog.formats.checklist import has_tasks, read_checklist
from backlog.formats.delimited import find_layout, read_delimited
from backlog.formats.entries import is_task, read_json, read_tasks
from backlog.formats.jules_folder import SECRETS, read_jules_folder
from backlog.formats.records import MAX_BYTES, NO_CHOICES, Backlog, Choices, Unreadable
from backlog.formats.sizes import check_lines, check_rows, check_size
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
            content = file.read(MAX_BYTES + 1)
            # A board that we could write out has to fit back in, and cannot be split by hand.
            if content.startswith(own.OPENING.encode()):
                return _read_content(Path(path.name), content + file.read(), choices)
            return read(path.name, content, choices)
    except OSError as error:
        raise Unreadable(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def read(name: str, content: bytes, choices: Choices = NO_CHOICES) -> Backlog:
    check_size(len(content))
    return _read_content(Path(name), content, choices)


def _read_folder(path: Path, choices: Choices) -> Backlog:
    """Markdown tasks, one to a file, or else a Jules export."""
    files = [file for file in sorted(path.glob("*.md")) if file.is_file() and not file.is_symlink()]
    check_rows(len(files))
    check_size(sum(file.stat().st_size for file in files))
    texts = {file: _decode(file.read_bytes(), choices)[0] for file in files}
    if not (tasks := {file: text for file, text in texts.items() if is_task(text)}):
        return read_jules_folder(path)
    backlog = read_tasks(tasks, choices)
    if others := [file.name for file in files if file not in tasks]:
        backlog.warnings.append(
            f"Files without a title in their front matter are left out: {len(others):,}, "
            f"such as {others[0]}."
        )
    return backlog


def _read_content(name: Path, content: bytes, choices: Choices) -> Backlog:
    if content.startswith(_COMPOUND):
        raise Unreadable(f"This workbook is in an old format, or has a password. {SAVE_AGAIN}")
    if content.startswith(_ZIP):
        if name.suffix.lower() == ".zip":
            raise Unreadable("This is a ZIP archive. Unpack it, and import what is inside.")
        return read_workbook(content, choices)
    text, encoding = _decode(content, choices)
    backlog = _read_text(name, text, choices)
    backlog.encoding = encoding
    return backlog


def _decode(content: bytes, choices: Choices) -> tuple[str, str]:
    """The text, in which every line ends in a line feed, and its encoding."""
    encoding = (
        choices.encoding
        or chardet.detect(
            content,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            max_bytes=len(content) + 1,
            prefer_superset=True,
        )["encoding"]
    )
    if encoding is None:
        raise Unreadable("This is not a text file. Use CSV, .xlsx, JSON or a Markdown checklist.")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise Unreadable(f"There is no encoding “{encoding}”. Try windows-1252.") from None
    except UnicodeError:
        raise Unreadable(
            f"The file is damaged, or is not all in {encoding}: "
            "save it as UTF-8 (in a spreadsheet, “CSV UTF-8”)."
        ) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), encoding


def _read_text(name: Path, text: str, choices: Choices) -> Backlog:
    suffix = name.suffix.lower()
    if not text.strip():
        raise Unreadable("The file is empty.")
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(text):
        return read_json(text, choices)
    check_lines(text)
    if is_task(text):
        return read_tasks({name: text}, choices)
    if suffix in (".md", ".markdown"):
        return read_checklist(text, choices)
    layout = find_layout(text, choices)
    # A checklist may have a line that says "Summary", and a table may have tasks in a cell.
    is_table = suffix in (".csv", ".tsv") or (layout.header.is_known and layout.has_columns)
    if not is_table and has_tasks(text):
        return read_checklist(text, choices)
    return read_table(read_delimited(text, layout), choices)
