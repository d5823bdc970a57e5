"""Each stated limit: what reaches it is taken, and what passes it is refused with its cause."""

import gzip
import socket
from contextlib import suppress
from html import escape
from http.client import HTTPResponse
from itertools import repeat
from threading import Thread

import httpx
import pytest
from mcp import MCPError

from backlog import limits
from backlog.agents.errors import InvalidResponse
from backlog.formats.records import MAX_BYTES, MAX_ROWS
from backlog.formats.sizes import MAX_LINES
from backlog.models import BacklogItem, Installation
from backlog.people.tokens import create_token
from backlog.text.highlighting import stretch_of
from backlog.text.markup import to_html
from backlog.text.patches import split_files
from tests.agents.servers import Reply, ScriptedServer
from tests.agents.test_http import connect
from tests.conftest import REPO
from tests.looks import fresh
from tests.mcp.harness import assistant_of, mcp_url
from tests.test_docs import table

__all__ = ["assistant_of", "mcp_url"]

MB = 2**20
# The most that one character can cost: four bytes, and twelve once a form has encoded them.
WIDE = "😀"


def test_the_page_states_the_limits_in_force():
    stated = table("docs/limits.md", "What can be sent")
    assert {what: limit for what, (limit,) in stated.items()} == {
        "What": "Limit",
        "Title": f"{limits.TITLE} characters",
        "Description": f"{limits.DESCRIPTION:,} characters",
        "Acceptance criteria": f"{limits.CRITERIA_COUNT}, of {limits.CRITERION:,} characters each",
        "Labels": f"{limits.LABELS_COUNT}, of {limits.LABEL} characters each",
        "Branch": f"{limits.BRANCH} characters",
        "Blockers of one item": f"{limits.BLOCKERS_COUNT}",
        "Note": f"{limits.NOTE:,} characters",
        "Prompt, or message to an agent": f"{limits.PROMPT:,} characters",
        "A repository's standing instructions": f"{limits.INSTRUCTIONS:,} characters",
        "A setup or check command": f"{limits.COMMAND:,} characters",
        "A model's name": f"{limits.MODEL} characters",
        "Unsent comments on one pull request": (
            f"{limits.LINE_COMMENTS_COUNT} for each person, "
            f"of {limits.LINE_COMMENT:,} characters each"
        ),
        "Selection on the board": f"{limits.SELECTION_COUNT} items",
        "The queue": f"{limits.QUEUE_COUNT:,} items",
        "Username": f"{limits.USERNAME} characters",
        "Password": f"{limits.PASSWORD:,} characters",
        "Key": f"{limits.KEY:,} characters",
        "Form or MCP call": f"{limits.REQUEST_BYTES // MB} MB",
        "Import": f"{MAX_BYTES // MB} MB and {MAX_ROWS:,} rows, on {MAX_LINES:,} lines",
        "Imported workbook": f"{MAX_BYTES // MB} MB unpacked",
        "Answer from an agent or the forge": f"{limits.ANSWER_BYTES // MB} MB",
        "An agent's id for a session or an activity": f"{limits.REMOTE_ID} characters",
    }


@pytest.mark.parametrize(
    ("path", "field", "limit"),
    [
        ("/items/new/", "title", limits.TITLE),
        ("/items/new/", "description", limits.DESCRIPTION),
        ("/items/{}/dispatch/", "prompt", limits.PROMPT),
        ("/items/{}/notes/", "text", limits.NOTE),
    ],
)
def test_a_form_takes_its_limit_and_gives_back_one_more(
    client, member, jules, consent, item, path, field, limit
):
    def post(text):
        sound = {"title": "A title", "status": "idea", "agent": "jules", "repo": REPO}
        body = httpx.QueryParams(sound | {field: text})
        return client.post(path.format(item.pk), str(body), "application/x-www-form-urlencoded")

    client.force_login(member.user)
    before = Installation.load().revision
    page = post("x" * (limit + 1)).text
    assert f"has {limit + 1:,} characters; the limit is {limit:,}." in page
    assert "x" * (limit + 1) in page
    assert Installation.load().revision == before

    assert post(WIDE * limit).status_code == 302


def test_the_largest_item_can_still_be_dispatched(make_item, dispatch, jules):
    criteria = ["c" * limits.CRITERION] * limits.CRITERIA_COUNT
    description = "d" * limits.DESCRIPTION
    dispatch(make_item("t" * limits.TITLE, description=description, acceptance_criteria=criteria))
    assert description in jules.sessions[0].prompt


def test_an_assistant_is_told_which_limit_it_passed(assistant_of, member):
    assistant = assistant_of(member)
    assert "the limit is 300" in assistant.refusal("create_item", title="t" * 301, repo=REPO)
    with pytest.raises(MCPError, match="larger than 4 MB"):
        assistant.call("create_item", title="t", description="d" * limits.REQUEST_BYTES)
    assert not BacklogItem.objects.exists()


@pytest.mark.parametrize(("path", "most"), [("/login/", 4), ("/import/", 50), ("/mcp", 4)])
@pytest.mark.parametrize("chunked", [False, True], ids=["declared", "chunked"])
def test_a_large_request_is_refused_before_its_end(
    transactional_db, mcp_url, admin, path, most, chunked
):
    token, url = create_token(actor=admin, user=admin.user), httpx.URL(mcp_url)
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {10**12}"
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n{framing}"
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        for _ in range(most + 2 if chunked else 0):
            connection.sendall(b"%x\r\n%s\r\n" % (MB, bytes(MB)))
        answer = HTTPResponse(connection)
        answer.begin()
        assert answer.status == 413
        assert f"larger than {most} MB" in answer.read().decode()


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ('charset="UTF-8"', 200),
        ("charset=utf-7", 415),
        ("CHARSET=utf-7", 415),
        ("charset*=utf-8''utf-7", 415),
        ("name*=unknown''a", 415),
        ("name*=a; name*0=b", 415),
    ],
)
def test_only_utf8_is_read(transactional_db, admin, mcp_url, options, status):
    headers = {"Content-Type": f"text/plain; {options}"}
    url = mcp_url.replace("/mcp", "/login/?next=%2B2AA-")
    assert httpx.get(url, headers=headers, trust_env=False).status_code == status


@pytest.mark.parametrize(
    ("headers", "start"),
    [(b"", b""), (b"Content-Encoding: gzip\r\n", gzip.compress(b"{}"))],
    ids=["plain", "trailing after gzip"],
)
def test_an_endless_answer_is_cut_off(monkeypatch, headers, start):
    monkeypatch.setattr(limits, "ANSWER_BYTES", MB)

    def pour():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.recv(MB)
            connection.sendall(b"HTTP/1.1 200 OK\r\n" + headers + b"\r\n" + start)
            for chunk in repeat(b" " * MB, 32):
                connection.sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=pour, daemon=True).start()
        with pytest.raises(InvalidResponse, match="over 1 MB"):
            connect(f"http://127.0.0.1:{listener.getsockname()[1]}").read("things")


def test_an_answer_that_is_compressed_twice_is_not_unpacked():
    with ScriptedServer().running() as server:
        twice = gzip.compress(gzip.compress(b"{}"))
        server.will_send(Reply(twice, headers={"Content-Encoding": "gzip, gzip"}))
        with pytest.raises(InvalidResponse, match="did not ask for"):
            connect(server.url).read("things")


def test_an_oversized_answer_shows_on_its_session_and_delays_no_other(
    dispatch, make_item, jules, tick, monkeypatch
):
    monkeypatch.setattr(limits, "ANSWER_BYTES", MB // 8)
    huge, small = dispatch(make_item()), dispatch(make_item())
    jules.sessions[0].complete(pull_request=False, patch="+" * MB)
    jules.sessions[1].complete()
    tick(2)
    assert "sent an answer over" in fresh(huge).problem
    assert fresh(small).phase == "needs_review"


def test_a_card_carries_only_the_start_of_a_long_reason(session, remote, tick):
    remote.fail("x" * MB)
    tick(2)
    assert len(fresh(session).note) == limits.NOTE
    assert len(session.activities.last().text) == MB


@pytest.mark.parametrize(
    "text",
    [
        "![" * 20_000,
        ("|a" * 120 + "\n" + "|-" * 120 + "\n" + "a\n" * 120 + "\n") * 50,
        f"[a]: https://example.com/{'a' * 20_000}\n\n" + "[a]" * 2_000,
        "http://a.co " * 4_000,
        "<b>" * limits.DESCRIPTION,
    ],
    ids=["brackets", "ragged tables", "a reused link", "bare addresses", "a long message"],
)
def test_markdown_that_would_be_slow_is_shown_as_typed(text):
    assert to_html(text) == f"<pre>{escape(text)}</pre>"


def test_the_longest_ordinary_description_is_still_markdown():
    section = "## Cart\n\nThe **total** in `cart.py` is [off](https://example.com) by a cent.\n\n"
    section += "- Round each line before they are added up\n- Add a test for three items\n\n"
    assert to_html(section * (limits.DESCRIPTION // len(section))).startswith("<h3>Cart</h3>")


@pytest.mark.parametrize("line", ["a " * 250, " " * 500], ids=["words", "blanks"])
def test_a_diff_that_would_be_slow_to_colour_is_shown_plain(monkeypatch, line):
    monkeypatch.setattr("backlog.text.highlighting.COLOURING_CPU_SECONDS", 0.02)
    [file] = split_files("--- a/a.c\n+++ b/a.c\n@@ -0,0 +1,300 @@\n" + f"+{line}\n" * 300)
    assert [each.html for each in stretch_of(file).lines[1:]] == [line] * 300
