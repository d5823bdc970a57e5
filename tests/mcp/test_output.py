"""Logs and patches come in bounded parts that add up to the whole."""

from django.utils import timezone

from backlog.models import Activity
from backlog.simulator import samples


def log(session, texts):
    """Activities that share one moment, so that only their ids can order them."""
    now = timezone.now()
    Activity.objects.bulk_create(
        Activity(session=session, remote_id=str(n), kind="progress", created_at=now, text=text)
        for n, text in enumerate(texts)
    )


def parts_of(assistant, tool, **arguments):
    parts = [assistant.call(tool, **arguments)]
    while offset := parts[-1]["next_offset"]:
        parts.append(assistant.call(tool, offset=offset, **arguments))
    return parts


def test_short_activities_come_fifty_to_a_page(assistant, session):
    log(session, ["Working"] * 60)

    pages = assistant.pages("list_activities", session_id=session.pk)

    assert [len(page["activities"]) for page in pages] == [50, 10]
    for token in ("next", "0"):
        refusal = assistant.refusal("list_activities", session_id=session.pk, page_token=token)
        assert "Leave it out" in refusal


def test_a_full_page_resumes_at_the_first_entry_not_shown(assistant, session):
    log(session, ["x" * 2000, '"\n' * 1000, "短" * 2000] * 10)

    pages = assistant.pages("list_activities", session_id=session.pk)
    first = assistant.start("list_activities", session_id=session.pk).result()

    entries = [entry for page in pages for entry in page["activities"]]
    assert [entry["id"] for entry in entries] == [str(number) for number in range(30)]
    assert {len(entry["text"]) for entry in entries} == {800}
    assert all(entry["text"].endswith("[cut; see get_activity]") for entry in entries)
    assert 8_000 < len(first.content[0].text) <= 10_000


def test_a_long_activity_is_read_in_parts(assistant, session, remote, tick):
    output = "é" * 17_000
    remote.work("Testing", command="make test", output=output, exit_code=2)
    remote.ask("Shall I go on?")
    tick(2)
    ours = {"session_id": session.pk, "activity_id": remote.activities[0].id}

    parts = parts_of(assistant, "get_activity", **ours)

    assert [part["next_offset"] for part in parts] == [8_000, 16_000, None]
    whole = "".join(part["text"] for part in parts)
    assert whole == f"Testing\n$ make test (exit code 2)\n{output}"
    assert parts[0]["total_characters"] == len(whole)
    assert "past the end" in assistant.refusal("get_activity", offset=20_000, **ours)
    assert "offset" in assistant.refusal("get_activity", offset=-1, **ours)
    assert "list_activities" in assistant.refusal("get_activity", **ours | {"activity_id": "x"})


def test_a_patch_is_read_whole_or_by_file(assistant, session, remote, tick):
    ours = {"session_id": session.pk}
    assert "no patch so far" in assistant.refusal("get_patch", **ours)
    notes = samples.new_file_patch("notes.md", "All work.\n" * 1000)
    remote.complete(patch=samples.CODE_PATCH + notes)
    tick(2)

    whole = parts_of(assistant, "get_patch", **ours)
    one_file = parts_of(assistant, "get_patch", path="notes.md", **ours)

    assert len(whole[0]["patch"]) == 8_000
    assert "".join(part["patch"] for part in whole) == samples.CODE_PATCH + notes
    assert "".join(part["patch"] for part in one_file) == notes
    assert whole[0]["files"][1:] == [{"path": "notes.md", "added": 1000, "removed": 0}]
    assert "Leave path out" in assistant.refusal("get_patch", path="absent.md", **ours)
