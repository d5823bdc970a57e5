"""Tell what kind of file a backlog is, and hand it to that kind's reader."""

import json
import re
from pathlib import Path, PurePath

from backlog.formats import own
from backlog.formats.checklist import has_tasks, read_checklist
from backlog.formats.issues import read_issue_list
from backlog.formats.jules_folder import SECRETS, read_jules_folder
from backlog.formats.records import MAX_BYTES, Backlog, Unreadable
from backlog.formats.sizes import check_lines, check_size
from backlog.formats.spreadsheet import read_spreadsheet
from backlog.formats.table import find_header
from backlog.formats.text import decode

# Excel, OpenDocument and Numbers files are ZIP archives; Excel 97's are compound files.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


def read_path(path: Path) -> Backlog:
    if path.name == SECRETS:
        raise Unreadable(f"{SECRETS} holds secrets, not tasks. Import the export's folder instead.")
    try:
        if path.is_dir():
            return read_jules_folder(path)
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
            # A board that we could write out has to fit back in, and cannot be split by hand.
            if content.startswith(own.OPENING.encode()):
                return _read_content(path.name, content + file.read())
            return read(path.name, content)
    except OSError as error:
        raise Unreadable(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def read(name: str, content: bytes) -> Backlog:
    check_size(len(content))
    return _read_content(name, content)


def _read_content(name: str, content: bytes) -> Backlog:
    suffix = PurePath(name).suffix.lower()
    if content.startswith(_WORKBOOKS):
        if suffix == ".zip":
            raise Unreadable("This is a ZIP archive. Unpack it, and import what is inside.")
        raise Unreadable("This is a workbook. Open it, save it as CSV, and import that file.")
    text, warnings = decode(content)
    try:
        backlog = _read_text(text, suffix)
    except Unreadable as error:
        # A wrong guess at the encoding may be the real cause.
        raise Unreadable(" ".join([str(error), *warnings])) from None
    backlog.warnings += warnings
    return backlog


def _read_text(text: str, suffix: str) -> Backlog:
    if not text.strip():
        raise Unreadable("The file is empty.")
    if suffix == ".json" or _JSON.match(text):
        return _read_json(text)
    check_lines(text)
    if suffix in (".md", ".markdown"):
        return read_checklist(text)
    header = find_header(text)
    # A checklist may have a line that says "Summary", and a table may have tasks in a cell.
    if header and (len(header.names) > 1 or suffix in (".csv", ".tsv") or not has_tasks(text)):
        return read_spreadsheet(text, header)
    if suffix not in (".csv", ".tsv") and has_tasks(text):
        return read_checklist(text)
    raise Unreadable(
        "No column is headed Title, Summary, Task or Name. Add a header row that names one, "
        "with commas, semicolons or tabs between the columns."
    )


def _read_json(text: str) -> Backlog:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise Unreadable(
            f"The JSON is broken at line {error.lineno}, column {error.colno}: "
            f"{error.msg.removesuffix(' at')}."
        ) from None
    except (ValueError, RecursionError):
        raise Unreadable("The JSON is nested too deeply, or has a number too long.") from None
    if isinstance(document, list):
        return read_issue_list(document, text)
    if isinstance(document, dict):
        return own.read(document)
    raise Unreadable("This JSON is neither a list of GitHub issues nor an export from this board.")
