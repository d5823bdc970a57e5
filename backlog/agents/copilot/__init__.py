"""GitHub's Copilot cloud agent."""

from backlog.agents.copilot.agent import CopilotAgent
from backlog.agents.http.github import SERVICE
from backlog.agents.protocol import Capability, Profile

PROFILE = Profile(
    name="copilot",
    label="Copilot",
    recipient="GitHub (Microsoft)",
    service=SERVICE,
    capabilities=frozenset({Capability.FOLLOW_UP_TASK, Capability.CHOOSE_MODEL}),
    # A token has about 83 a minute, and following pull requests draws on them too.
    requests_per_minute=60,
    connect=CopilotAgent,
    sources_url=SERVICE.key_url,
    lists_chats=True,
    forges=("github.com", "*.ghe.com"),
)
