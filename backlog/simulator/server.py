"""A threaded HTTP/1.1 server on loopback that starts and stops at once."""

import json
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from backlog.simulator.exchange import Call, HangUp, Response

HOST = "127.0.0.1"


class LoopbackServer(ThreadingTCPServer):
    """Listens from the moment that it is made until `close`."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, port: int, answer: Callable[[Call], Response]) -> None:
        super().__init__((HOST, port), _Handler)
        self.port: int = self.server_address[1]
        self.answer = answer
        self._connections: set[socket.socket] = set()
        self._closing = False
        self._acceptor = threading.Thread(target=self._accept, name="simulator", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        """Refuse new connections and cut the kept-alive ones."""
        self._closing = True
        # serve_forever() would notice only at its next poll; a connection wakes _accept() now.
        with suppress(OSError):
            socket.create_connection((HOST, self.port)).close()
        self._acceptor.join()
        self.server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self._closing:
            self.handle_request()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Clients that give up are expected. Anything else is a bug, and is printed.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self) -> None:
        try:
            response = self.server.answer(self._read_call())
        except HangUp:
            self.close_connection = True
            return
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        if response.endless:
            self.send_header("Connection", "close")
        else:
            self.send_header("Content-Length", str(len(response.content)))
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        sent, seconds = response.pause
        if seconds:
            self.wfile.write(response.content[:sent])
            time.sleep(seconds)
        self.wfile.write(response.content[sent:])
        if response.endless:
            self.rfile.read()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

    def _read_call(self) -> Call:
        target = urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            body = json.loads(content)
        except ValueError:
            body = content or None
        return Call(
            method=self.command,
            path=target.path,
            query=dict(parse_qsl(target.query, keep_blank_values=True)),
            headers={name.lower(): value for name, value in self.headers.items()},
            body=body,
        )

    def log_message(self, format: str, *args: Any) -> None:
        """Stay silent: `Simulator.calls` is the log."""
