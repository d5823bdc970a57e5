import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backlog.formats.reading import read, read_path
from backlog.formats.records import MAX_BYTES, MAX_ROWS, Choices, Unreadable
from tests.formats.files import SAMPLES, read_sample, read_text, sample, titles

NAMES = sorted(path.name for path in SAMPLES.iterdir())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n"), ("utf-8", "\r")],
)
def test_encodings_and_line_ends_make_no_difference(name, encoding, newline):
    content = sample(name).replace("\n", newline).encode(encoding)

    assert read(name, content).items == read_sample(name).items


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Исправить вход в систему", "cp1251"),
        ("ログイン画面を修正する", "cp932"),
        ("Don\u2019t crash on the café menu", "cp1252"),
        *[
            (title, encoding)
            for title in ("Größere Schrift", "Ask José", "Price in €", "Fix “Save” \u2013 now")
            for encoding in ("cp1252", "utf-16", "utf-16-le")
        ],
    ],
)
def test_a_short_file_from_windows(title, encoding):
    backlog = read("a.csv", f"Title,Status\n{title},Done".encode(encoding))

    assert titles(backlog) == [title]
    assert backlog.warnings == []


def test_an_encoding_can_be_named():
    content = "Title\nShow £ prices".encode("cp1252")

    assert titles(read("a.csv", content, Choices(encoding="windows-1252"))) == ["Show £ prices"]
    for encoding, cause in [("utf-8", "save it as UTF-8"), ("klingon", "no encoding")]:
        with pytest.raises(Unreadable, match=cause):
            read("a.csv", content, Choices(encoding=encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(encoding):
    text = "Title,Notes\n" + f"Plain,{'word ' * 200}\n" * 300 + "Fix the café menu,"

    assert titles(read("a.csv", text.encode(encoding)))[-1] == "Fix the café menu"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"PK\x03\x04\x14\x00", "is damaged.*as CSV"),
        ("renamed.csv", b"\xd0\xcf\x11\xe0\xa1\xb1", "old format.*as CSV"),
        ("export.zip", b"PK\x03\x04\x14\x00", "Unpack it"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", "not a text file"),
        ("a.csv", b"", "is empty"),
        ("a.csv", b"\xef\xbb\xbf\r\n", "is empty"),
        ("a.csv", "Title\nOne".encode("utf-16")[:-1], "is damaged"),
        ("a.md", b"- [ ] One" + b"\n" * 2_000_001, "2,000,000 lines"),
        ("a.jsonl", b'{"title": "One"}\n{"title": }', "broken at line 2"),
        ("a.md", b"---\nid: 1\ntitle: Fix: the menu\n---\n", "broken on line 3"),
        ("a.json", b'[\n{"title": "One"', "broken at line 2"),
        ("a.json", b"[" * 5000, "nested too deeply"),
        ("a.json", b'[{"title": NaN}]', "line 1, column 12: NaN.*null"),
        ("a.json", b'[\n{"title": "One},\n{"title": "Two"}]', "broken at line 2"),
        ("a.json", b"7", "neither a list of records"),
        ("a.json", b"[]", "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(name, content, cause):
    with pytest.raises(Unreadable, match=cause):
        read(name, content)


def test_a_missing_file(tmp_path):
    with pytest.raises(Unreadable, match=r"gone\.csv: No such file"):
        read_path(tmp_path / "gone.csv")


def test_too_many_bytes(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)

    with pytest.raises(Unreadable, match="50 MB"):
        read_path(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [
        ("a.csv", "Title\n", "x\n", ""),
        ("a.jsonl", "", "{}\n", ""),
        ("a.md", "", "- [ ] x\n", ""),
        ("a.json", "[", "{},", "{}]"),
    ],
)
def test_too_many_rows(name, start, row, end):
    with pytest.raises(Unreadable, match="100,000 rows"):
        read_text(start + row * (MAX_ROWS + 1) + end, name)


@st.composite
def damaged_files(draw):
    name = draw(st.sampled_from(NAMES))
    content = bytearray(sample(name).encode())
    syntax = st.sampled_from([b'"', b",", b"\n", b"\t", b"[", b"}", b"\0", b"```", b"null"])
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(content)))
        content[at : at + draw(st.integers(0, 40))] = draw(syntax | st.binary(max_size=4))
    return name, bytes(content)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(damaged_files() | st.tuples(st.sampled_from(NAMES), st.binary()))
def test_any_bytes_give_titled_items_or_a_refusal(file):
    try:
        backlog = read(*file)
    except Unreadable:
        return
    assert all(item.title and item.line for item in backlog.items)
