import pytest

from backlog.formats.reading import read_path
from backlog.formats.records import ItemRecord, Unreadable
from tests.formats.files import read_sample, read_text, sample, titles


def test_a_checklist():
    backlog = read_sample("checklist.md")

    assert backlog.items == [
        ItemRecord(
            line=3,
            title="Fix the café menu",
            description="prices are wrong\nand it is slow.\n\n```yaml\n- [ ] not a criterion\n```",
            acceptance_criteria=("Shows prices", "Loads in a second"),
            status="ready",
        ),
        ItemRecord(line=12, title="Add the cart", status="done"),
        ItemRecord(line=13, title="Bold alone", status="done"),
        ItemRecord(
            line=22, title="Numbered", acceptance_criteria=("Loosely nested",), status="ready"
        ),
        ItemRecord(line=24, title="Keep `code` and **bold** inside", status="ready"),
    ]


@pytest.mark.parametrize("name", ["TODO", "todo.txt", "TODO.MD"])
def test_a_checklist_is_known_by_its_content(name):
    assert read_text(sample("checklist.md"), name) == read_sample("checklist.md")


@pytest.mark.parametrize("text", ["**One**. two", "**One:** two", "__One__ - two", "**One** — two"])
def test_text_after_a_bold_title_is_the_description(text):
    [item] = read_text(f"- [ ] {text}", "a.md").items

    assert (item.title, item.description) == ("One", "two")


def test_what_is_left_out_is_reported():
    backlog = read_text("- Payments\n\t- [ ] One\n\t- [ ]\n- [x](https://example.com)", "a.md")

    assert titles(backlog) == ["One"]
    [untitled] = backlog.bad_rows
    assert untitled.line == 3
    assert "no title" in untitled.message
    assert all(fact in backlog.warnings[0] for fact in ("left out: 2", "line 1"))


def test_a_box_outside_a_list_is_reported():
    assert "line 2" in read_text("- [ ] One\n[ ] Two", "a.md").warnings[0]


def test_a_fence_is_closed_only_by_one_as_long():
    text = "````\n```\n- [ ] Code\n```\n````\n- [ ] One"

    assert titles(read_text(text, "a.md")) == ["One"]


def test_markdown_without_tasks_says_what_is_missing():
    with pytest.raises(Unreadable, match="no checklist"):
        read_text("# Plan\n- One", "a.md")


def test_bold_words_without_punctuation_only_begin_the_title():
    [item] = read_text("- [ ] **Bug** login fails on Safari", "a.md").items

    assert (item.title, item.description) == ("Bug login fails on Safari", "")


@pytest.mark.parametrize("box", ["[-]", "[/]", "[?]"])
def test_any_other_box_is_an_idea_until_it_is_mapped(box):
    text = f"- {box} Add the basket"
    [item] = read_text(text, "a.md").items

    assert (item.title, item.status) == ("Add the basket", "idea")
    assert box in item.notes[0]
    assert read_text(text, "a.md", statuses={box: "ready"}).items[0].status == "ready"


def test_front_matter_makes_one_task_whose_boxes_are_its_criteria():
    text = "---\ntitle:\xa0No\nstatus: To Do\nlabels: [web, ui]\n---\nWhy\n\n- [ ] One\n- [x] Two\n"
    [item] = read_text(text, "task.md").items

    assert (item.title, item.status, item.labels) == ("No", "ready", ("web", "ui"))
    assert item.acceptance_criteria == ("One", "Two")
    assert item.description.startswith("Why")


def test_front_matter_without_a_title_leaves_a_checklist():
    assert titles(read_text("---\ntags: plan\n---\n- [ ] One\n- [ ] Two", "a.md")) == ["One", "Two"]


def test_a_folder_of_tasks(tmp_path):
    (tmp_path / "1.md").write_text("---\nid: task-1\ntitle: One\nstatus: Done\n---\n")
    (tmp_path / "2.md").write_text("---\nid: task-2\ntitle: Two\ndependencies:\n- task-1\n---\n")
    (tmp_path / "README.md").write_text("# Tasks")
    backlog = read_path(tmp_path)

    found = [(item.title, item.status, item.blocked_by) for item in backlog.items]
    assert found == [("One", "done", ()), ("Two", "idea", ("task-1",))]
    assert "README.md" in backlog.warnings[0]
