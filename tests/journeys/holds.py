"""Ways to keep a task at one step for as long as a test likes."""

import threading
from contextlib import ExitStack

import httpx

from backlog.simulator.exchange import HangUp, Response
from backlog.simulator.server import HOST, LoopbackServer

GATE = """\
gate="$(dirname "$0")/$1"
shift
[ -e "$gate.closed" ] && touch "$gate.reached"
while [ -e "$gate.closed" ]; do sleep 0.05; done
exec "$@"
"""


class Gates:
    """Shell commands that wait while their gate is closed, and then run any arguments."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "gate").write_text(GATE)

    def command(self, name):
        return f"sh {self.folder}/gate {name}"

    def close(self, name):
        """Gives a test of whether anything has reached it."""
        reached = self.folder / f"{name}.reached"
        reached.unlink(missing_ok=True)
        (self.folder / f"{name}.closed").touch()
        return reached.exists

    def open(self):
        for gate in self.folder.glob("*.closed"):
            gate.unlink()


class Proxy(ExitStack):
    """Stands between a runner and the board. What it has held back is lost."""

    def __init__(self, board_url):
        super().__init__()
        client = httpx.Client(base_url=board_url, timeout=None, trust_env=False)
        self.client = self.enter_context(client)
        server = LoopbackServer(0, self._pass_on)
        self.url = f"http://{HOST}:{server.port}"
        self.callback(server.close)
        self.callback(self.open)
        self.words = {}
        self.reached, self.opened = threading.Event(), threading.Event()

    def hold(self, **words):
        """Each `request` or `answer` that has those words. Gives a test of whether any has come."""
        self.reached, self.opened, self.words = threading.Event(), threading.Event(), words
        return self.reached.is_set

    def open(self):
        self.words = {}
        self.opened.set()

    def _pass_on(self, call):
        headers = {"Authorization": call.headers["authorization"]}
        request = self.client.build_request(
            call.method, call.path, params=call.query, json=call.body, headers=headers
        )
        self._hold_if_wanted("request", request.content)
        try:
            answer = self.client.send(request)
        except httpx.TransportError:
            raise HangUp from None
        self._hold_if_wanted("answer", answer.content)
        return Response(answer.status_code, answer.content)

    def _hold_if_wanted(self, way, content):
        if (words := self.words.get(way)) and words.encode() in content:
            self.reached.set()
            self.opened.wait()
            raise HangUp
