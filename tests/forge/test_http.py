import pytest

from backlog.agents.errors import AuthError, InvalidResponse, RateLimited
from backlog.agents.http import github as rules
from backlog.agents.http.github import GitHubHttp
from backlog.agents.protocol import Connection
from backlog.simulator.faults import Status
from tests.agents.servers import Reply, ScriptedServer
from tests.conftest import REPO


def connect(server, key="token"):
    return GitHubHttp(Connection(base_url=server.url, key=key))


@pytest.fixture
def server():
    with ScriptedServer().running() as server:
        yield server


def test_a_spent_quota_is_waited_out_until_its_reset(github, clock):
    http = connect(github, github.key)
    github.quota.exhaust(seconds=900)
    with pytest.raises(RateLimited) as raised:
        http.read(f"repos/{REPO}")
    assert raised.value.retry_after == pytest.approx(900, abs=10)
    assert [call.status for call in github.calls] == [403]
    clock(900)
    assert http.read(f"repos/{REPO}").status == 200


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        (Status(403, retry_after=30), 30),
        (Status(429, retry_after=30), 30),
        (Status(403, message="You have exceeded a secondary rate limit."), 60),
        (Status(429), 60),
    ],
)
def test_a_secondary_limit_is_obeyed_without_a_retry(github, fault, wait):
    github.inject(fault)
    with pytest.raises(RateLimited) as raised:
        connect(github, github.key).read(f"repos/{REPO}")
    assert (raised.value.retry_after, github.count()) == (wait, 1)


def test_any_other_403_is_a_denial(github):
    github.forbid("get_repository")
    with pytest.raises(AuthError, match="not accessible by personal access token"):
        connect(github, github.key).read(f"repos/{REPO}")


@pytest.mark.parametrize("reset", ["soon", "1", "9" * 5000])
def test_a_senseless_reset_means_a_minute(server, reset):
    server.will_send(Reply({}, 403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}))
    with pytest.raises(RateLimited) as raised:
        connect(server).read("things")
    assert raised.value.retry_after == 60


def test_the_token_follows_no_redirect_or_link_to_another_origin(server):
    with ScriptedServer().running() as other:
        other.will_send([])
        server.will_send(
            Reply({}, 301, {"Location": f"{other.url}/things"}),
            Reply([], 200, {"Link": f'<{other.url}/things>; rel="next"'}),
        )
        http = connect(server)
        with pytest.raises(InvalidResponse, match="outside its API"):
            http.read("things")
        with pytest.raises(InvalidResponse, match="outside its API"):
            list(http.pages("things"))
        assert other.requests == []


def test_endless_redirects_and_pages_are_cut_off(server, monkeypatch):
    monkeypatch.setattr(rules, "MAX_PAGES", 3)
    http = connect(server)
    server.will_send(Reply({}, 301, {"Location": f"{server.url}/things"}))
    with pytest.raises(InvalidResponse, match="more than 3 times"):
        http.read("things")
    server.will_send(Reply([], 200, {"Link": f'<{server.url}/things>; rel="next"'}))
    with pytest.raises(InvalidResponse, match="more than 3 pages"):
        list(http.pages("things"))


def test_a_write_follows_a_rename_with_its_body(server):
    server.will_send(Reply({}, 307, {"Location": f"{server.url}/new"}), Reply({}, 201))
    assert connect(server).write("POST", "old", {"a": 1}).status == 201
    last = server.requests[-1]
    assert (last.method, last.path, last.body) == ("POST", "/new", b'{"a": 1}')


def test_a_full_cache_forgets_what_was_used_longest_ago(server, monkeypatch):
    monkeypatch.setattr(rules, "CACHE_CHARACTERS", 2.5 * rules.CACHE_OVERHEAD)
    server.will_send(Reply({}, 200, {"ETag": '"1"'}))
    http = connect(server)
    for path in "abacab":
        http.read(path)
    conditional = ["If-None-Match" in request.headers for request in server.requests]
    assert conditional == [False, False, True, False, True, False]
