"""A real uvicorn on a real socket, with the waits shortened."""

import asyncio
import socket
import threading
import time

import pytest
import uvicorn

from dispatcher import stalls
from tests.processes import wait_until

pytestmark = pytest.mark.slow

WAIT = 0.5
GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n"


async def app(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    if scope["path"] == "/slow":
        await asyncio.sleep(WAIT * 2)
    await send({"type": "http.response.start", "status": 200})
    size = 64 * 2**20 if scope["path"] == "/large" else 0
    await send({"type": "http.response.body", "body": bytes(size)})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(stalls, "HEADERS_SECONDS", WAIT)
    monkeypatch.setattr(stalls, "SILENCE_SECONDS", WAIT)
    config = uvicorn.Config(
        app, http=stalls.ImpatientProtocol, lifespan="off", log_config=None, timeout_keep_alive=600
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server.address = listener.getsockname()
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        wait_until(lambda: server.started)
        yield server
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture
def connection(server):
    with socket.create_connection(server.address, timeout=30) as connection:
        yield connection


@pytest.mark.parametrize("sent", [b"", GET[:20], POST + b"half"])
def test_a_request_that_stops_is_dropped(connection, sent):
    connection.sendall(sent)
    assert connection.recv(100) == b""


def test_so_is_a_second_one_on_the_same_connection(connection):
    connection.sendall(GET)
    answer = b""
    while not answer.endswith(b"0\r\n\r\n"):
        answer += connection.recv(1000)
    connection.sendall(GET[:20])
    assert connection.recv(100) == b""


def test_headers_gain_nothing_by_trickling(connection):
    def trickle():
        connection.sendall(b"GET / HTTP/1.1\r\nCookie: ")
        for _ in range(100):
            time.sleep(WAIT / 5)
            connection.sendall(b"x")

    with pytest.raises(ConnectionError):
        trickle()


def test_an_answer_that_is_not_read_is_dropped(server, connection):
    connection.sendall(GET.replace(b"/ ", b"/large "))
    assert connection.recv(12) == b"HTTP/1.1 200"
    wait_until(lambda: not server.server_state.connections)


def test_a_slow_upload_and_a_slow_view_are_waited_for(connection):
    connection.sendall(POST.replace(b"/ ", b"/slow "))
    for _ in range(10):
        time.sleep(WAIT / 5)
        connection.sendall(b"x")
    assert connection.recv(12) == b"HTTP/1.1 200"
