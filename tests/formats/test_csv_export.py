import csv
import io
from typing import get_args

from hypothesis import example, given, settings
from hypothesis import strategies as st

from backlog.formats.csv_export import write_csv
from backlog.formats.records import ItemRecord, PriorityName, StatusName
from tests.formats.files import read_text, without_lines

# Text as the board stores it: trimmed, and on one line unless it is a description.
text = st.text(
    st.sampled_from("=+-@'\",; \t\n*[]x") | st.characters(codec="utf-8", exclude_characters="\0\r"),
    max_size=12,
).map(str.strip)
line = text.map(lambda value: " ".join(value.split())).filter(bool)
key = st.integers(1, 999).map(str)


def several(each):
    return st.lists(each, max_size=3, unique=True).map(tuple)


items = st.builds(
    ItemRecord,
    key=key,
    title=line,
    description=text,
    acceptance_criteria=several(line),
    repo=st.sampled_from(["", "acme/api"]),
    branch=st.sampled_from(["", "+fix", "@dev"]),
    status=st.sampled_from(get_args(StatusName)),
    priority=st.sampled_from(get_args(PriorityName)),
    labels=several(line.filter(lambda label: "," not in label)),
    assignee=st.sampled_from(["", "@member"]),
    blocked_by=several(key),
    import_key=st.sampled_from(["", "jira:SHOP-1"]),
    url=st.sampled_from(["", "https://github.com/acme/shop/issues/7"]),
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(items, max_size=3))
@example([ItemRecord(key="1", title="=1+1", description="- [ ] Not a criterion")])
@example([ItemRecord(key="1", title="'=1+1", acceptance_criteria=("- a", "1. b"), labels=("a;b",))])
def test_an_export_runs_no_formula_and_reads_back_unchanged(board):
    saved = "".join(write_csv(board))

    cells = [cell for row in csv.reader(io.StringIO(saved)) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
    backlog = read_text(saved)
    assert without_lines(backlog) == board
    assert (backlog.source, backlog.ignored) == ("Backlog Dispatcher CSV", [])


def test_an_export_tells_excel_that_it_is_utf8():
    assert next(write_csv([])).encode().startswith(b'\xef\xbb\xbf"ID","Title"')
