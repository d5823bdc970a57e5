"""Agents that work on the team's runners, and what stands in for one that is no longer known."""

from dataclasses import replace
from typing import NoReturn

from backlog.agents.errors import Unsupported
from backlog.agents.protocol import Capability, Connection, Profile, Service

ANY_ACP_AGENT = frozenset(
    {
        Capability.REPLY,
        Capability.FOLLOW_UP,
        Capability.STOP,
        Capability.ACTIVITIES,
        Capability.PATCH,
        Capability.DEDUPLICATES,
        Capability.CHOOSE_MODEL,
    }
)


def acp_agent(
    name: str, label: str, recipient: str, *, host: str = "", plans: bool = False
) -> Profile:
    return Profile(
        name=name,
        label=label,
        recipient=recipient,
        service=Service(name=name, label=label, key_label="key", key_variable="", key_url=""),
        capabilities=ANY_ACP_AGENT | ({Capability.APPROVE_PLAN} if plans else set()),
        # Its jobs are rows of our own, so nothing rations them.
        requests_per_minute=60_000,
        connect=_no_client,
        sources_url="",
        on_runners=True,
        hosts=(host,) if host else (),
    )


def retired(name: str, label: str) -> Profile:
    """Enough to show its sessions. Nothing can be asked of it."""
    return replace(
        acp_agent(name, label, label), capabilities=frozenset(), on_runners=False, retired=True
    )


def _no_client(connection: Connection) -> NoReturn:
    raise Unsupported("This agent has no address of its own to call.")


PROFILES = [
    acp_agent("claude", "Claude Code", "Anthropic", host="api.anthropic.com", plans=True),
    acp_agent("codex", "Codex", "OpenAI", host="api.openai.com", plans=True),
    acp_agent("gemini", "Gemini CLI", "Google", host="generativelanguage.googleapis.com"),
    # It works with any vendor's model, so an admin has to say whose.
    acp_agent("opencode", "OpenCode", ""),
]
