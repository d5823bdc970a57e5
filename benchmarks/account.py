"""The agent's side: a simulated account with sessions at work."""

from datetime import UTC, datetime, timedelta

from backlog.simulator.copilot import CopilotSimulator
from backlog.simulator.cursor import CursorSimulator

Account = CopilotSimulator | CursorSimulator

REPOSITORIES = [f"acme/service-{number}" for number in range(20)]
LATENCY = 0.15
STARTED_OVER = timedelta(hours=6)
# Each agent's simulator, and the variables that give a board its address and its key.
AGENTS: dict[str, tuple[type[Account], str, str]] = {
    "copilot": (CopilotSimulator, "GITHUB_API_URL", "GITHUB_TOKEN"),
    "cursor": (CursorSimulator, "CURSOR_API_URL", "CURSOR_API_KEY"),
}


def open_account(agent: str, *, sessions: int) -> Account:
    """With the vendor's own limit on requests. No session has pushed a branch yet."""
    account = AGENTS[agent][0]()
    account.latency = LATENCY
    for repo in REPOSITORIES:
        account.add_source(repo)
    for number in range(sessions):
        started = datetime.now(UTC) - STARTED_OVER * (1 - number / sessions)
        repo = REPOSITORIES[number % len(REPOSITORIES)]
        account.add_session(f"Task {number}", repo, created_at=started)
    return account


def variables(agent: str, account: Account) -> dict[str, str]:
    _, url, key = AGENTS[agent]
    return {url: account.url, key: account.key}
