import gzip
import logging
import socket
import time
import traceback
from datetime import UTC, datetime

import pytest
import time_machine

from backlog.agents.errors import (
    AgentError,
    AuthError,
    ClientError,
    Delivery,
    InvalidResponse,
    NetworkError,
    NotFound,
    RateLimited,
    ServerError,
)
from backlog.agents.http import QUICK, Http, Patience, WireModel, client
from backlog.agents.protocol import Connection, Service
from tests.agents.servers import GzippingProxy, Reply, refusal

KEY = "s3cret-key"
ACME = Service(name="acme", label="Acme", key_label="Key", key_variable="ACME_KEY", key_url="")
PAGE = b"<!doctype html><title>Gone</title>"


class Part(WireModel):
    name: str


class Thing(WireModel):
    parts: tuple[Part, ...] = ()


def connect(url, key=KEY, **options):
    return Http(Connection(base_url=url, key=key, **options), service=ACME, headers={"X-Key": key})


@pytest.fixture
def http(server):
    return connect(server.url)


@pytest.mark.parametrize(
    ("status", "kind", "attempts"),
    [
        (400, ClientError, 1),
        (403, AuthError, 1),
        (404, NotFound, 1),
        (409, ClientError, 1),
        (410, NotFound, 1),
        (429, RateLimited, 3),
        (500, ServerError, 3),
        (503, ServerError, 3),
    ],
)
def test_a_status_is_a_typed_error_and_only_passing_ones_are_retried(
    server, http, status, kind, attempts
):
    server.will_send(refusal(status, "Out of cheese."))
    with pytest.raises(kind, match=rf"^Acme .*HTTP {status}.*Out of cheese"):
        http.read("things")
    assert len(server.requests) == attempts


def test_a_rejected_key_is_explained_in_our_own_words(server, http):
    server.will_send(refusal(401, "API keys are not supported by this API."))
    with pytest.raises(AuthError) as caught:
        http.read("things")
    assert str(caught.value) == "Acme rejected the key (HTTP 401)."


def test_a_vendors_message_is_shortened_and_cleaned_without_leaving_part_of_the_key(server, http):
    server.will_send(Reply({"message": "\x00\ud800" + "x" * 292 + KEY + "y" * 5000}, 422))
    with pytest.raises(ClientError) as caught:
        http.read("things")
    assert str(caught.value).endswith("“\ufffd\ufffd" + "x" * 292 + "[key]y…”")


def test_a_read_recovers_and_each_attempt_is_counted_and_logged_without_secrets(server, caplog):
    counted = []
    http = connect(server.url, on_request=lambda: counted.append(len(server.requests)))
    server.will_send(Reply(hang_up=True), refusal(503, KEY), {"private": "words"})
    with caplog.at_level(logging.DEBUG):
        assert http.read("things").json() == {"private": "words"}
    assert counted == [0, 1, 2]
    assert {record.name for record in caplog.records} == {"acme"}
    assert "GET things: 503" in caplog.text
    assert "attempt 3 of 3" in caplog.text
    assert KEY not in caplog.text
    assert "private" not in caplog.text


@pytest.mark.parametrize("reply", [refusal(503), refusal(429), Reply(hang_up=True)])
def test_a_write_is_never_sent_twice(server, http, reply):
    server.will_send(reply, {})
    with pytest.raises(AgentError):
        http.write("POST", "things", {})
    assert len(server.requests) == 1


@pytest.mark.parametrize(("retry", "patience"), [(False, Patience(seconds=1)), (True, QUICK)])
def test_retries_can_be_turned_off_for_a_connection_or_a_call(server, retry, patience):
    server.will_send(refusal(503), {})
    with pytest.raises(ServerError):
        connect(server.url, retry=retry).read("things", patience=patience)
    assert len(server.requests) == 1


def test_no_retry_starts_once_the_time_for_them_is_used_up(server, http, monkeypatch):
    monkeypatch.setattr(client, "RETRY_WINDOW_SECONDS", 0.005)
    server.will_send(Reply(status=503, seconds_per_byte=0.005), {})
    with pytest.raises(ServerError):
        http.read("things")


def test_a_short_retry_after_is_waited_out(server, http):
    server.will_send({}, refusal(429, Retry_After="1"), {})
    http.read("things")
    started = time.monotonic()
    assert http.read("things").json() == {}
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), ("Thu, 01 Oct 2026 12:01:30 GMT", 90), ("9" * 400, 24 * 60 * 60)],
    ids=["seconds", "date", "absurd"],
)
@time_machine.travel(datetime(2026, 10, 1, 12, tzinfo=UTC), tick=False)
def test_a_long_retry_after_is_raised_at_once(server, http, header, seconds):
    server.will_send(refusal(429, Retry_After=header))
    with pytest.raises(RateLimited) as caught:
        http.read("things")
    assert (caught.value.retry_after, len(server.requests)) == (seconds, 1)


@pytest.mark.parametrize("header", ["soon", "nan", "-5"])
def test_an_unreadable_retry_after_is_ignored(server, http, header):
    server.will_send(refusal(429, Retry_After=header))
    with pytest.raises(RateLimited) as caught:
        http.read("things")
    assert caught.value.retry_after is None


def test_a_refused_connection_never_arrived():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        http = connect(f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(NetworkError, match="HTTPS_PROXY") as caught:
            http.write("POST", "things", {})
    assert caught.value.delivery is Delivery.NEVER_ARRIVED


@pytest.mark.parametrize(
    "reply",
    [Reply(hang_up=True), Reply(seconds_per_byte=0.3), Reply(b" " * 200, seconds_per_byte=0.01)],
    ids=["dropped", "silent", "trickling"],
)
def test_a_lost_answer_may_have_taken_effect(server, http, reply):
    server.will_send(reply)
    with pytest.raises(NetworkError, match="HTTPS_PROXY") as caught:
        http.write("POST", "things", {}, patience=Patience(seconds=0.15))
    assert caught.value.delivery is Delivery.UNKNOWN


def test_https_goes_through_the_proxy_and_a_refused_tunnel_never_arrived(server, monkeypatch):
    with GzippingProxy(server.url).running() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        with pytest.raises(NetworkError, match=r"407.*HTTPS_PROXY") as caught:
            connect(server.url.replace("http:", "https:")).write("POST", "things", {})
    assert caught.value.delivery is Delivery.NEVER_ARRIVED
    assert [request.method for request in proxy.requests] == ["CONNECT"]


def test_no_proxy_is_honoured(server, http, monkeypatch):
    server.will_send({})
    with GzippingProxy(server.url).running() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        http.read("things")
    assert (len(proxy.requests), len(server.requests)) == (0, 1)


@pytest.mark.parametrize(
    ("name", "value"), [("SSL_CERT_FILE", "missing.pem"), ("HTTPS_PROXY", "gopher://127.0.0.1")]
)
def test_a_broken_network_setting_is_named(http, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(NetworkError, match=name):
        http.read("things")


def test_a_redirect_is_not_followed(server, http):
    server.will_send(Reply(status=302, headers={"Location": f"{server.url}/elsewhere"}), {})
    with pytest.raises(InvalidResponse, match="redirect"):
        http.read("things")
    assert len(server.requests) == 1


@pytest.mark.parametrize("key", [f"{KEY}\nX: y", f"{KEY}é", f"{KEY}\x00", f" {KEY}"])
def test_a_key_that_cannot_be_a_header_is_refused_without_being_shown(server, key):
    with pytest.raises(AuthError) as caught:
        connect(server.url, key).read("things")
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert server.requests == []


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(PAGE), "an HTML page"),
        (Reply(PAGE, 404), "an HTML page"),
        (Reply(b'{"parts": ['), "not JSON"),
        (Reply(b"[" * 200_000), "not JSON"),
        (Reply(b""), "nothing"),
        (Reply(b"plain", headers={"Content-Encoding": "gzip"}), "damaged"),
        (Reply([]), "its top level is not what we expect"),
        (Reply({"parts": [{"name": "a"}, {}]}), r"the field parts\[1\]\.name is missing"),
    ],
)
def test_an_answer_that_we_cannot_use_is_said_to_be_what_it_is(server, http, reply, words):
    server.will_send(reply)
    with pytest.raises(AgentError, match=words):
        http.read("things").parse(Thing)


def test_a_wrong_value_is_never_echoed(server, http):
    server.will_send({"parts": KEY})
    with pytest.raises(InvalidResponse, match="the field parts ") as caught:
        http.read("things").parse(Thing)
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_new_fields_pass_and_text_is_safe_to_store(server, http):
    server.will_send(b'{"new": 1, "parts": [{"name": "a\\u0000\\ud800\xff\\ud83d\\ude00"}]}')
    assert http.read("things").parse(Thing).parts[0].name == "a\ufffd\ufffd\ufffd😀"


def test_the_size_limit_counts_what_an_answer_unpacks_to(server, http, monkeypatch):
    monkeypatch.setattr("backlog.limits.ANSWER_BYTES", 2**20)
    server.will_send(Reply(gzip.compress(b" " * 2**21), headers={"Content-Encoding": "gzip"}))
    with pytest.raises(InvalidResponse, match="over 1 MB"):
        http.read("things")
