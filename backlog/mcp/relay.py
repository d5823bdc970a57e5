"""An MCP server on stdio that passes each request on to a running board."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

# Reading has to outlast the longest wait that a tool offers.
CALL_TIMEOUT = httpx2.Timeout(10, read=360)
GREETING_TIMEOUT = httpx2.Timeout(10)
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class RelayError(Exception):
    """The board cannot be used. The message is one line, with the next step."""


@dataclass(frozen=True, kw_only=True)
class Relay:
    url: str
    token: str = field(repr=False)

    async def serve(self) -> None:
        async with self._connect(GREETING_TIMEOUT) as board:
            instructions = board.instructions
        server: Server[Any] = Server(
            "backlog-dispatcher",
            version=version("backlog-dispatcher"),
            instructions=instructions,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        try:
            async with self._connect(GREETING_TIMEOUT) as board:
                return await board.list_tools(cursor=params.cursor if params else None)
        except RelayError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            async with self._connect(CALL_TIMEOUT) as board:
                return await board.call_tool(
                    params.name, params.arguments, progress_callback=context.session.report_progress
                )
        except RelayError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)

    @asynccontextmanager
    async def _connect(self, timeout: httpx2.Timeout) -> AsyncIterator[Client]:
        """A connection for one request, so that neither a restart nor a cancel touches another."""
        statuses: list[int] = []

        async def note_status(response: httpx2.Response) -> None:
            statuses.append(response.status_code)

        try:
            async with (
                httpx2.AsyncClient(
                    headers={"Authorization": f"Bearer {self.token}"},
                    timeout=timeout,
                    event_hooks={"response": [note_status]},
                    trust_env=urlsplit(self.url).hostname not in LOOPBACK,
                ) as http,
                Client(
                    streamable_http_client(f"{self.url}/mcp", http_client=http),
                    validate_tool_results=False,
                ) as board,
            ):
                yield board
        except (MCPError, httpx2.HTTPError, ExceptionGroup) as error:
            raise RelayError(self._explain(statuses[-1] if statuses else None)) from error

    def _explain(self, status: int | None) -> str:
        """The SDK reports every HTTP failure alike, so the last status tells them apart."""
        match status:
            case None | 502 | 503 | 504:
                return (
                    f"Cannot reach Backlog Dispatcher at {self.url}. "
                    "Start it with `dispatcher serve`, or correct DISPATCHER_URL."
                )
            case 401:
                return (
                    f"Backlog Dispatcher at {self.url} rejected DISPATCHER_TOKEN: it is wrong or "
                    "revoked. Make a new token in Settings, under Connect an assistant."
                )
            case 413:
                return "This call is too large for the board, so nothing was done. Shorten it."
            case 200 | 202:
                return (
                    f"The answer from {self.url}/mcp was cut short or unreadable. Check that "
                    "`dispatcher serve` runs there, and whether the call took effect."
                )
            case _:
                return (
                    f"{self.url}/mcp answered with HTTP {status}. "
                    "Check that DISPATCHER_URL is the board's own address."
                )
