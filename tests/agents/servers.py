"""Loopback servers for what no well-behaved service would send, and a forward proxy."""

import gzip
import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Reply:
    body: object = field(default_factory=dict)
    status: int = 200
    headers: dict = field(default_factory=dict)
    hang_up: bool = False
    seconds_per_byte: float = 0


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(
            self.command, url.path, dict(parse_qsl(url.query)), dict(self.headers), body
        )
        self.server.requests.append(request)
        reply = self.server.reply_to(request, self.path)
        if not reply.hang_up:
            with suppress(ConnectionError):
                self.send(reply)

    do_GET = do_POST = do_DELETE = do_CONNECT = respond  # noqa: N815

    def send(self, reply):
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if not reply.seconds_per_byte:
            self.wfile.write(content)
            return
        for byte in content:
            time.sleep(reply.seconds_per_byte)
            self.wfile.write(bytes([byte]))

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []

    @contextmanager
    def running(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        with self:
            yield self
            self.shutdown()


class ScriptedServer(Server):
    def will_send(self, *replies):
        """Answer with each in turn, then keep repeating the last. A bare body is a 200."""
        self.replies = [reply if isinstance(reply, Reply) else Reply(reply) for reply in replies]

    def reply_to(self, request, target):
        return self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]


class GzippingProxy(Server):
    """Forwards plain HTTP to one server and compresses its answers. It refuses tunnels."""

    def __init__(self, upstream_url):
        super().__init__()
        self.upstream = urlsplit(upstream_url).netloc

    def reply_to(self, request, target):
        if request.method == "CONNECT":
            return Reply(status=407)
        upstream = HTTPConnection(self.upstream)
        headers = {**request.headers, "Accept-Encoding": "identity"}
        path = target.removeprefix(f"http://{self.upstream}")
        upstream.request(request.method, path, request.body, headers)
        answer = upstream.getresponse()
        content = gzip.compress(answer.read())
        upstream.close()
        return Reply(content, answer.status, {"Content-Encoding": "gzip"})


def refusal(status, message="No.", *, code="", **headers):
    error = {"code": status, "message": message, "status": code}
    return Reply({"error": error}, status, {k.replace("_", "-"): v for k, v in headers.items()})
