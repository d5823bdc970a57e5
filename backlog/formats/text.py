"""A file's bytes as text."""

from typing import NamedTuple

import chardet

from backlog.formats.records import Unreadable

# What Windows, macOS and their spreadsheets save. Rarer candidates only win by accident.
_USUAL_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "mac-roman", "cp932", "gb18030", "big5", "cp949"),
)
_SAVE_AS_UTF8 = "save it as UTF-8 (in a spreadsheet, “CSV UTF-8”)"


class Decoded(NamedTuple):
    # Every line ends in "\n", however it was saved.
    text: str
    warnings: list[str]


def decode(content: bytes) -> Decoded:
    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_USUAL_ENCODINGS
    )["encoding"]
    if encoding is None:
        raise Unreadable("This is not a text file. Use CSV, TSV, JSON or a Markdown checklist.")
    try:
        text = content.decode(encoding)
    except UnicodeError:
        raise Unreadable(f"The file is damaged or mixes encodings: {_SAVE_AS_UTF8}.") from None
    certain = encoding.lower().startswith(("utf", "ascii"))
    doubt = f"The file was read as {encoding}. If any letters look wrong, {_SAVE_AS_UTF8}."
    return Decoded(text.replace("\r\n", "\n").replace("\r", "\n"), [] if certain else [doubt])
