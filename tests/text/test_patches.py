import time

import pytest

from backlog.simulator.samples import new_file_patch
from backlog.text.patches import WHOLE_PATCH, split_files
from tests.git import diff_between


def test_each_kind_of_change_that_git_writes_is_one_file(tmp_path):
    same = {"old name.txt": b"kept as it is\n" * 9}
    before = {**same, "edit.py": b"a\n-- b\n", "gone.md": b"bye\n", "two words.txt": b"x"}
    after = {
        "new name.txt": same["old name.txt"],
        "edit.py": b"a\r\n++ c\ndiff --git a/x b/x\n\x0c\n",
        "two words.txt": b"y",
        'caf\u00e9 "q".txt': b"hi\n",
        "logo.png": b"\x89PNG\0\1\2",
        "empty": b"",
    }
    diff = diff_between(tmp_path, before, after)

    files = {file.path: file for file in split_files(diff)}

    assert {path: (file.added, file.removed) for path, file in files.items()} == {
        'caf\u00e9 "q".txt': (1, 0),
        "edit.py": (4, 2),
        "empty": (0, 0),
        "gone.md": (0, 1),
        "logo.png": (0, 0),
        "new name.txt": (0, 0),
        "two words.txt": (1, 1),
    }
    assert [path for path, file in files.items() if file.renamed_from] == ["new name.txt"]
    assert files["new name.txt"].renamed_from == "old name.txt"
    assert files["logo.png"].is_binary
    assert files["gone.md"].is_deleted
    assert files["empty"].is_new
    assert "".join(file.text for file in files.values()) == diff


def test_a_diff_without_git_headers_is_split_too():
    diff = "".join(f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-a\n+b\n" for name in "xy")
    assert [(file.path, file.added) for file in split_files(diff)] == [("x", 1), ("y", 1)]


@pytest.mark.parametrize("diff", ["just words", "--- a/x\n+++ b/x\n@@ -1,5 +1,5 @@\n-a\n"])
def test_what_cannot_be_parsed_is_one_file(diff):
    assert [(file.path, file.text) for file in split_files(diff)] == [(WHOLE_PATCH, diff)]


def test_five_megabytes_are_split_quickly():
    diff = "".join(new_file_patch(f"f{n}.py", f"{'x' * 48}\n" * 200) for n in range(500))
    started = time.process_time()
    assert sum(file.added for file in split_files(diff)) == 100_000
    assert time.process_time() - started < 1
