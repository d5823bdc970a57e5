"""The preview's form for saying how a file is read. Its choices travel in the page's address."""

from collections.abc import Mapping
from typing import NamedTuple

from django.http import QueryDict

from backlog import importing
from backlog.formats.columns import Column
from backlog.formats.records import Backlog, Choices
from backlog.text.plurals import counted

FIELD_LABELS = {
    **{column.value: column.replace("-", " ").capitalize() for column in Column},
    Column.CRITERIA: "Acceptance criteria",
    Column.REPO: "Repository",
    Column.IGNORE: "Ignored",
}
STATUS_LABELS: dict[str, str] = {status: status.title() for status in importing.STATUSES}
ENCODINGS = {
    "utf-8": "UTF-8",
    "windows-1252": "Western European (Windows)",
    "mac-roman": "Western European (Mac)",
    "windows-1250": "Central European (Windows)",
    "windows-1251": "Cyrillic (Windows)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Simplified Chinese (GB)",
    "big5": "Traditional Chinese (Big5)",
    "cp949": "Korean (Windows)",
}
# Each is a field of one form, of which Django takes a thousand.
MOST_COLUMNS, MOST_WORDS = 300, 100


class Select(NamedTuple):
    name: str
    label: str
    remark: str
    # Each one's value and label, and whether it is selected.
    options: list[tuple[str, str, bool]]


def chosen_in(query: QueryDict) -> Choices:
    encoding = query.get("encoding", "")
    return importing.read_choices(
        column=query.getlist("column"),
        status=query.getlist("status"),
        sheet=query.get("sheet", ""),
        encoding=encoding if encoding in ENCODINGS else "",
    )


def selects(backlog: Backlog, choices: Choices) -> dict[str, list[Select]]:
    file = []
    if len(backlog.sheets) > 1:
        sheets = [(name, name, name == backlog.sheets[0]) for name in backlog.sheets]
        file.append(Select("sheet", "Sheet", "", sheets))
    is_plain = backlog.encoding.lower().startswith(("utf", "ascii"))
    if choices.encoding or (backlog.encoding and not is_plain):
        encodings = {"": "Automatic", **ENCODINGS}.items()
        options = [(name, label, name == choices.encoding) for name, label in encodings]
        file.append(Select("encoding", "Encoding", backlog.encoding, options))
    filled = [each for each in backlog.headings if each.example or each.name in choices.columns]
    return {
        "File": file,
        "Columns": [
            Select("column", name, example, _options(name, field, FIELD_LABELS, choices.columns))
            for name, field, example in (filled or backlog.headings)[:MOST_COLUMNS]
        ],
        "Statuses": [
            Select(
                "status",
                word or "No status",
                counted(rows, "row"),
                _options(word, status or "idea", STATUS_LABELS, choices.statuses),
            )
            for word, status, rows in backlog.words[:MOST_WORDS]
        ],
    }


def _options(
    name: str, current: str, labels: Mapping[str, str], chosen: Mapping[str, str]
) -> list[tuple[str, str, bool]]:
    """What was worked out has no value, so that only a person's own choices are sent."""
    usual = None if name in chosen else current
    return [
        ("" if value == usual else f"{name}={value}", label, value == current)
        for value, label in labels.items()
    ]
