"""What to paste into each assistant."""

import json
import shlex
import shutil
import sys
import sysconfig
from dataclasses import dataclass

NAME = "backlog"
# Clients that give up on a call after a minute would cut the longest wait short.
TOOL_TIMEOUT_SECONDS = 330


@dataclass(frozen=True)
class Setup:
    assistant: str
    place: str
    text: str


def setups(*, url: str, token: str) -> list[Setup]:
    # Desktop clients inherit no PATH from a shell, so the script is named in full.
    script = shutil.which("dispatcher", path=sysconfig.get_path("scripts"))
    command, *args = [script, "mcp"] if script else [sys.executable, sys.argv[0], "mcp"]
    stdio = {
        "command": command,
        "args": args,
        "env": {"DISPATCHER_URL": url, "DISPATCHER_TOKEN": token},
    }
    http = {"url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {token}"}}
    claude_code = ["claude", "mcp", "add", "--scope", "user", "--transport", "http", NAME]
    codex = [
        f"[mcp_servers.{NAME}]",
        f'url = "{url}/mcp"',
        f'http_headers = {{ Authorization = "Bearer {token}" }}',
        f"tool_timeout_sec = {TOOL_TIMEOUT_SECONDS}",
    ]
    return [
        Setup(
            "Claude Code",
            "Run this in a terminal.",
            shlex.join([*claude_code, f"{url}/mcp", "--header", f"Authorization: Bearer {token}"]),
        ),
        Setup(
            "Claude Desktop",
            "Add this to claude_desktop_config.json (Settings, Developer, Edit Config). "
            "On another computer, install Backlog Dispatcher there and use that script's path.",
            _json("mcpServers", stdio),
        ),
        Setup("Cursor", "Add this to ~/.cursor/mcp.json.", _json("mcpServers", http)),
        Setup(
            "VS Code",
            "Run “MCP: Open User Configuration” and add this.",
            _json("servers", {"type": "http", **http}),
        ),
        Setup(
            "Copilot CLI",
            "Add this to ~/.copilot/mcp-config.json.",
            _json("mcpServers", {"type": "http", **http, "tools": ["*"]}),
        ),
        Setup("Codex", "Add this to ~/.codex/config.toml.", "\n".join(codex)),
    ]


def _json(key: str, server: object) -> str:
    return json.dumps({key: {NAME: server}}, indent=2)
