"""A client that tells an acknowledgement, a refusal and a lost answer apart."""

import html
import json
import re

import httpx
from httpx_sse import EventSource

from tests.processes import PATIENCE_SECONDS

DATABASE_TROUBLE = re.compile("database is not answering|board is busy")
HIDDEN = re.compile(r'<input type="hidden" name="(?!csrf)(\w+)" value="([^"]*)"')


class Refused(Exception):
    """The board said no, and why."""


class NoAnswer(Exception):
    """The request may or may not have taken effect."""


class BoardClient(httpx.Client):
    def __init__(self, url, token):
        super().__init__(base_url=url, timeout=PATIENCE_SECONDS, trust_env=False)
        self.token = token

    def sign_in(self, username, password):
        self.get("/login/")
        self.post("/login/", username=username, password=password)

    def submit(self, path, **fields):
        [token] = [value for name, value in self.cookies.items() if "csrf" in name]
        answer = self._request("POST", path, data=fields, headers={"X-CSRFToken": token})
        assert not answer.headers.get("Location", "").startswith("/login/"), "The sign-in was lost."
        return answer

    def post(self, path, **fields):
        """Submit a form that must be accepted."""
        answer = self.submit(path, **fields)
        assert answer.status_code == 302, answer.text

    def agree(self, path):
        """Load a page, and submit its form as it stands."""
        fields = {}
        for name, value in HIDDEN.findall(self._request("GET", path).text):
            fields.setdefault(name, []).append(html.unescape(value))
        self.post(path, **fields)

    def call(self, tool, /, **arguments):
        """Call an MCP tool."""
        params = {"name": tool, "arguments": arguments}
        answer = self._request(
            "POST",
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
            headers={
                "Authorization": f"Bearer {self.token}",
                "Accept": "application/json, text/event-stream",
            },
        )
        assert answer.status_code == 200, answer.text
        *_, last = EventSource(answer).iter_sse()
        result = json.loads(last.data)["result"]
        if result.get("isError"):
            words = result["content"][0]["text"]
            raise NoAnswer(words) if DATABASE_TROUBLE.search(words) else Refused(words)
        return result["structuredContent"]

    def rows(self, tool, key, /, **arguments):
        """Every page of a list."""
        page = self.call(tool, page_size=100, **arguments)
        rows = page[key]
        while token := page["next_page_token"]:
            page = self.call(tool, page_size=100, page_token=token, **arguments)
            rows += page[key]
        return rows

    def _request(self, method, path, **options):
        try:
            answer = self.request(method, path, **options)
        except httpx.TransportError as error:
            raise NoAnswer(repr(error)) from error
        if answer.is_server_error:
            raise NoAnswer(f"HTTP {answer.status_code}")
        return answer
