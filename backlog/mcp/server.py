"""The MCP server: its tools and their annotations."""

import inspect
from collections.abc import Callable
from functools import cache, partial, wraps
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from backlog import limits
from backlog.agents.protocol import Capability
from backlog.core.refusals import Refusal
from backlog.mcp.calls import DatabaseAway, in_thread
from backlog.mcp.checking import CheckingServer
from backlog.mcp.instructions import instructions
from backlog.mcp.tools import agents, dispatching, inbox, items, output, plans, sessions, steering

UNREADABLE = (
    b"Nothing was done: this call is not JSON, or has half of a surrogate pair, such as an emoji "
    b"that was cut in two."
)


def _hints(
    *, reads: bool = False, destroys: bool = False, repeats: bool = False, agent: bool = False
) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=reads,
        destructive_hint=destroys,
        idempotent_hint=reads or repeats,
        open_world_hint=agent,
    )


TOOLS: dict[Callable[..., Any], ToolAnnotations] = {
    items.list_items: _hints(reads=True),
    items.get_item: _hints(reads=True),
    items.create_item: _hints(),
    items.update_item: _hints(destroys=True, repeats=True),
    items.add_note: _hints(),
    plans.create_plan: _hints(agent=True),
    inbox.get_inbox: _hints(reads=True),
    items.attach_pull_request: _hints(repeats=True, agent=True),
    dispatching.dispatch_item: _hints(agent=True),
    dispatching.create_session: _hints(agent=True),
    agents.list_sources: _hints(reads=True, agent=True),
    agents.get_source: _hints(reads=True, agent=True),
    sessions.list_sessions: _hints(reads=True),
    sessions.list_stuck_sessions: _hints(reads=True),
    sessions.get_session: _hints(reads=True),
    sessions.wait_for_session: _hints(reads=True),
    steering.send_message: _hints(agent=True),
    steering.request_fix: _hints(agent=True),
    steering.approve_plan: _hints(agent=True),
    output.list_activities: _hints(reads=True),
    output.get_activity: _hints(reads=True),
    output.get_patch: _hints(reads=True),
    steering.stop_session: _hints(destroys=True, repeats=True, agent=True),
    steering.archive_session: _hints(destroys=True, repeats=True, agent=True),
    steering.unarchive_session: _hints(repeats=True, agent=True),
    steering.delete_session: _hints(destroys=True, repeats=True, agent=True),
    agents.get_usage: _hints(reads=True),
}


def _served(tool: Callable[..., Any]) -> Callable[..., Any]:
    """Keep blocking tools off the event loop, and let a refusal's words reach the client."""

    @wraps(tool)
    async def call(**arguments: Any) -> Any:
        try:
            if inspect.iscoroutinefunction(tool):
                return await tool(**arguments)
            return await in_thread(partial(tool, **arguments))
        except (Refusal, DatabaseAway) as refusal:
            raise ToolError(str(refusal)) from refusal

    return call


@cache
def _build(told: str) -> MCPServer:
    built = CheckingServer(
        "backlog-dispatcher",
        title="Backlog Dispatcher",
        instructions=told,
        version=version("backlog-dispatcher"),
        log_level=None,
        subscriptions=False,
    )
    for tool, hints in TOOLS.items():
        built.add_tool(
            _served(tool),
            title=tool.__name__.replace("_", " ").capitalize(),
            description=" ".join((tool.__doc__ or "").split()),
            annotations=hints,
        )
    return built


def server_for(capabilities: frozenset[Capability]) -> MCPServer:
    """The tools are the same whatever the agents can do."""
    return _build(instructions(capabilities))


# The endpoint has checked these headers by Django's rules, which the SDK's lists cannot express.
_CHECKED_ALREADY = TransportSecuritySettings(enable_dns_rebinding_protection=False)


async def answer(server: MCPServer, scope: Scope, receive: Receive, send: Send) -> None:
    """Each request gets a transport of its own, so all that it started ends with it."""
    server.streamable_http_app(
        stateless_http=True,
        transport_security=_CHECKED_ALREADY,
        max_request_body_size=limits.REQUEST_BYTES,
    )
    transport = server.session_manager
    async with transport.run():
        await transport.handle_request(scope, receive, _naming_the_cause(send))


def _naming_the_cause(send: Send) -> Send:
    """Of a call that it cannot read, the SDK says only "Parse error"."""
    refused = False

    async def reword(message: Message) -> None:
        nonlocal refused
        if refused:
            message["body"] = message["body"].replace(b"Parse error", UNREADABLE)
        elif refused := message.get("status") == 400:
            del MutableHeaders(scope=message)["content-length"]
        await send(message)

    return reword
