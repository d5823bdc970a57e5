"""The Jules agent against exact answers, most of which the simulator has no reason to send."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from backlog.agents.errors import ClientError, InvalidResponse, NotFound
from backlog.agents.jules import PROFILE
from backlog.agents.protocol import Connection
from backlog.agents.types import ActivityKind, Command, Media, State, Task
from tests.agents.servers import Reply, refusal

NOW = datetime(2026, 10, 1, 12, tzinfo=UTC)
MARKER = "5f0c7a52-3f0e-4a52-9d5e-0c1f6a3b7e11"
TASK = Task(marker=MARKER, repo="acme/web", branch="dev", title="Fix", prompt=f"Fix\n\n{MARKER}")


@pytest.fixture
def jules(server):
    return PROFILE.connect(Connection(base_url=server.url, key="s3cret-key"))


def entry(entry_id, minutes_ago=0, **fields):
    created = NOW - timedelta(minutes=minutes_ago)
    return {"id": entry_id, "createTime": created.isoformat(), **fields}


def page(*sessions, token=""):
    return {"sessions": sessions, "nextPageToken": token}


@pytest.mark.parametrize(
    ("word", "state"),
    [
        (None, State.QUEUED),
        ("STATE_UNSPECIFIED", State.QUEUED),
        ("QUEUED", State.QUEUED),
        ("PLANNING", State.RUNNING),
        ("IN_PROGRESS", State.RUNNING),
        ("AWAITING_PLAN_APPROVAL", State.NEEDS_APPROVAL),
        ("AWAITING_USER_FEEDBACK", State.NEEDS_REPLY),
        ("PAUSED", State.PAUSED),
        ("COMPLETED", State.COMPLETED),
        ("FAILED", State.FAILED),
        ("DAYDREAMING", State.UNKNOWN),
    ],
)
def test_each_state_is_translated_and_its_own_word_is_kept(server, jules, word, state):
    server.will_send({"id": "1", "state": word})
    session = jules.read("1")
    assert (session.state, session.raw_state) == (state, word or "")


def test_create_sends_only_what_jules_knows_and_needs_only_a_name_back(server, jules):
    server.will_send({"name": "sessions/7", "url": "javascript:alert(1)"})
    session = jules.create(Task(**vars(TASK) | {"open_pull_request": False}))
    assert (session.id, session.url) == ("7", "https://jules.google.com/session/7")
    assert json.loads(server.requests[0].body) == {
        "prompt": TASK.prompt,
        "title": "Fix",
        "sourceContext": {
            "source": "sources/github/acme/web",
            "githubRepoContext": {"startingBranch": "dev"},
        },
        "requirePlanApproval": False,
    }


def test_every_output_is_searched_for_the_pull_request_and_the_last_patch(server, jules):
    first, last, empty = ({"changeSet": {"gitPatch": {"unidiffPatch": d}}} for d in ["a", "b", ""])
    url = "https://github.com/acme/web/pull/3"
    server.will_send({"id": "1", "outputs": [first, {"pullRequest": {"url": url}}, last, empty]})
    session = jules.read("1")
    assert (session.pull_request.url, session.patch.diff) == (url, "b")


def test_names_cannot_escape_their_place_in_a_path(server, jules):
    server.will_send({"id": "1", "name": "x"})
    jules.read("a/b?c#d:archive")
    jules.get_source("acme/../x y")
    with pytest.raises(NotFound):
        jules.delete("..")
    assert [request.path for request in server.requests] == [
        "/sessions/a%2Fb%3Fc%23d%3Aarchive",
        "/sources/github/acme/..%2Fx%20y",
    ]


def test_an_empty_answer_confirms_a_write_and_a_web_page_does_not(server, jules):
    server.will_send(Reply(b""), Reply(b"<html>Sign in to the network</html>"))
    jules.approve_plan("1")
    with pytest.raises(InvalidResponse, match="HTML"):
        jules.stop("1")


def test_a_repository_is_found_whatever_its_case(server, jules):
    source = {"name": "sources/github/Acme/Web", "githubRepo": {"owner": "Acme", "repo": "Web"}}
    server.will_send(refusal(404), {"sources": [source]})
    assert jules.get_source("acme/web").repo == "Acme/Web"


def test_find_ignores_a_prompt_that_only_quotes_the_marker(server, jules):
    server.will_send(
        page(entry("copy", prompt=f"{TASK.prompt}\nanother marker"), {"id": 5}, token="2"),
        page(entry("ours", 9, prompt=f"{TASK.prompt}\r\n \n")),
    )
    assert jules.find(TASK, sent_at=NOW).id == "ours"


def test_find_looks_ten_minutes_further_back_than_the_send_and_no_more(server, jules):
    server.will_send(page(entry("a", 9), token="2"), page(entry("b", 11), token="3"))
    assert jules.find(TASK, sent_at=NOW) is None
    assert len(server.requests) == 2


def test_find_never_reports_nothing_when_a_malformed_entry_has_the_marker(server, jules):
    server.will_send(page(entry("1", prompt=TASK.prompt, outputs="none")))
    with pytest.raises(InvalidResponse, match=r"sessions\[0\]\.outputs"):
        jules.find(TASK, sent_at=NOW)


def test_a_list_that_goes_in_circles_is_an_error(server, jules):
    server.will_send(page(token="again"))
    with pytest.raises(InvalidResponse, match="nextPageToken"):
        jules.find(TASK, sent_at=NOW)


@pytest.mark.parametrize(
    ("wanted", "pages", "seen"),
    [
        ("a", [], ""),
        ("ab", [page(entry("a"), entry("b"), token="2")], "ab"),
        ("abc", [page(entry("a"), entry("x", 61), token="2")], "a"),
        ("abc", [page(entry("a"), token="2"), page(entry("x"), token="3")], "a"),
        ("abc", [page(entry("a"), token="2"), page(entry("b"), entry("c"), token="3")], "abc"),
        ("ab", [page(entry("a", state=7), entry("b"))], "b"),
    ],
    ids=["one", "all seen", "past the oldest", "reads are cheaper", "two pages", "malformed"],
)
def test_a_glance_reads_no_more_pages_than_pay_off(server, jules, wanted, pages, seen):
    server.will_send(*pages)
    assert set(jules.glance(dict.fromkeys(wanted, NOW - timedelta(hours=1)))) == set(seen)
    assert len(server.requests) == len(pages)


def test_a_malformed_session_is_reported_and_costs_only_itself(server, jules):
    server.will_send(page(entry("a", createTime="noon"), entry("b"), token="2"))
    listed = jules.list_sessions()
    assert ([session.id for session in listed.sessions], listed.next_token) == (["b"], "2")
    assert ["sessions[0].createTime" in problem for problem in listed.problems] == [True]


def test_a_bad_page_token_is_not_blamed_on_the_mask(server, jules):
    server.will_send(refusal(400), refusal(400), page())
    with pytest.raises(ClientError):
        jules.list_sessions(token="stale")
    jules.list_sessions()
    assert "fields" in server.requests[-1].query


@pytest.mark.parametrize(
    ("fields", "kind", "text"),
    [
        ({"planApproved": {}}, ActivityKind.PLAN_APPROVED, ""),
        ({"userMessaged": {"userMessage": "Hi"}}, ActivityKind.USER_MESSAGE, "Hi"),
        ({"agentMessaged": {"agentMessage": "A\x00"}}, ActivityKind.AGENT_MESSAGE, "A\ufffd"),
        ({"progressUpdated": {"description": "Half"}}, ActivityKind.PROGRESS, "Half"),
        ({"sessionCompleted": {}}, ActivityKind.COMPLETED, ""),
        ({"sessionFailed": {"reason": "No disk"}}, ActivityKind.FAILED, "No disk"),
        ({"somethingNew": {}, "description": "Mused"}, ActivityKind.OTHER, "Mused"),
    ],
)
def test_each_kind_of_activity_is_translated(server, jules, fields, kind, text):
    server.will_send({"activities": [entry("a", **fields)]})
    [activity] = jules.list_activities("1").activities
    assert (activity.kind, activity.text, activity.created_at) == (kind, text, NOW)


def test_absent_zeros_are_understood_in_plans_and_artifacts(server, jules):
    plan = {"plan": {"steps": [{"title": "Second", "index": 1}, {"title": "First"}]}}
    artifacts = [
        {"bashOutput": {"command": "make"}},
        {"media": {"data": "+/8=", "mimeType": "image/png"}},
        {"changeSet": {"gitPatch": {"baseCommitId": "abc"}}},
    ]
    server.will_send({"activities": [entry("a", planGenerated=plan, artifacts=artifacts)]})
    [activity] = jules.list_activities("1").activities
    assert [step.title for step in activity.steps] == ["First", "Second"]
    assert activity.commands == (Command(command="make", exit_code=0),)
    assert activity.media == (Media(content=b"\xfb\xff", mime_type="image/png"),)
    assert activity.patch is None


def test_a_malformed_activity_hides_no_other(server, jules):
    entries = [entry("a", agentMessaged="Hi"), "junk", {"id": "b"}, entry("c", sessionCompleted={})]
    server.will_send({"activities": entries})
    first, undated, last = jules.list_activities("1").activities
    assert (first.kind, last.kind) == (ActivityKind.OTHER, ActivityKind.COMPLETED)
    assert "activities[0].agentMessaged" in first.text
    assert "activities[2].createTime is missing" in undated.text


def test_the_cursor_keeps_its_filter_while_paging_then_overlaps_the_newest_entry(server, jules):
    server.will_send(
        {"activities": [entry("a", 1)], "nextPageToken": "2"},
        {"activities": [entry("b", createTime="2026-10-01T12:00:00.123456789Z")]},
        {},
    )
    first = jules.list_activities("1")
    second = jules.list_activities("1", cursor=first.cursor)
    third = jules.list_activities("1", cursor=second.cursor)
    assert (first.has_more, second.has_more, third.cursor) == (True, False, second.cursor)
    assert [(r.query.get("pageToken"), r.query.get("filter")) for r in server.requests] == [
        (None, None),
        ("2", None),
        (None, 'create_time>"2026-10-01T12:00:00.122456Z"'),
    ]


def test_an_expired_page_token_resumes_by_time(server, jules):
    server.will_send(
        {"activities": [entry("a", 1)], "nextPageToken": "2"},
        refusal(400),
        {"activities": [entry("b")]},
    )
    resumed = jules.list_activities("1", cursor=jules.list_activities("1").cursor)
    assert [activity.id for activity in resumed.activities] == ["b"]
    assert server.requests[-1].query["filter"] == 'create_time>"2026-10-01T11:58:59.999000Z"'
