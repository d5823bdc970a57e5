"""A file is read a piece at a time, and one that is too long is not read to its end."""

import io
import json
import tracemalloc

import pytest

from backlog.formats import decoding, documents, sizes, spool
from backlog.formats.reading import read
from backlog.formats.records import Choices, Unreadable
from tests.formats.files import read_text, titles

UTF8 = Choices(encoding="utf-8")


class Watched(io.BytesIO):
    def read1(self, size=-1):
        content = super().read1(size)
        self.last_read_to = self.tell()
        return content


@pytest.mark.parametrize(
    ("name", "start", "row"),
    [
        ("a.csv", "Title\n", "x\n"),
        ("a.md", "", "- [ ] x\n"),
        ("a.jsonl", "", "{}\n"),
        ("a.json", "[", "{},"),
        ("a.json", '{"issues": [', "{},"),
        ("a.json", '{"format_version": 1, "items": [', "{},"),
        ("a.json", '{"format_version": 1, "items": [], "sessions": [', "{},"),
        ("a.json", '{"data": {"issues": [', "{},"),
    ],
)
def test_too_many_rows_are_refused_at_the_first_too_many(name, start, row, monkeypatch):
    monkeypatch.setattr(sizes, "MAX_ROWS", 100)
    monkeypatch.setattr(documents, "_MOST_TOKENS", 1000)
    file = Watched((start + row * 500_000).encode())

    with pytest.raises(Unreadable, match=r"\d rows"):
        read(name, file, UTF8)
    assert file.last_read_to <= 2 * decoding.PIECE


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [
        ("a.csv", "Title,Description\n", "😀,{}\n", ""),
        ("a.md", "", "- [ ] 😀\n  {}\n", ""),
        ("a.json", "[", '{{"title": "😀", "body": "{}"}},\n', "{}]"),
        (
            "a.json",
            '{"format_version": 1, "items": [',
            '{{"title": "😀", "description": "{}"}},\n',
            "{}]}",
        ),
    ],
    ids=["csv", "checklist", "records", "ours"],
)
def test_a_file_is_never_in_memory_whole(name, start, row, end, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1)
    content = (start + row.format("x" * 20_000) * 400 + end).encode()
    tracemalloc.start()
    try:
        backlog = read(name, content, UTF8)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert len(backlog.items) == 400
    assert peak < len(content) / 2


def test_json_on_one_long_line_is_read_across_its_pieces():
    names = [f"Größe {n} " + "é" * 200 for n in range(1000)]
    text = json.dumps([{"title": name, "id": 10**20 + n} for n, name in enumerate(names)])
    backlog = read_text(text, "a.json")

    assert titles(backlog) == names
    assert [item.key for item in backlog.items] == [str(10**20 + n) for n in range(1000)]
    with pytest.raises(Unreadable, match=f"line 2, column {len(text)}:"):
        read_text(f"\n{text[:-1]}}}", "a.json")


def test_a_character_that_the_encodings_sample_cuts_in_two_is_no_damage():
    for padding in ("", "x", "xx"):
        text = f"Title,Description\n{padding}日本," + "語" * 400_000

        assert titles(read_text(text)) == [f"{padding}日本"]
