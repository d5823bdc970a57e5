"""The calls of Cursor's cloud agents API, one method each."""

from backlog.agents.cursor import wire
from backlog.agents.cursor.http import CursorHttp, Stream
from backlog.agents.http import ORDINARY, QUICK, Patience, segment
from backlog.agents.protocol import Connection

PAGE_SIZE = 100
MAX_NAME_UNITS = 100
# A create can take 90 seconds, and so can a follow-up.
CREATING = Patience(seconds=120)
# It takes tens of seconds, and a second try would be over its limit.
LISTING_REPOSITORIES = Patience(seconds=60, retry=False)


class CursorClient:
    def __init__(self, connection: Connection) -> None:
        self._http = CursorHttp(connection)

    def get_account(self) -> wire.Account:
        return self._http.read("v1/me", patience=QUICK).parse(wire.Account)

    def list_repositories(self) -> wire.RepositoryList:
        answer = self._http.read("v1/repositories", patience=LISTING_REPOSITORIES)
        return answer.parse(wire.RepositoryList)

    def create_agent(
        self,
        agent_id: str,
        *,
        repo: str,
        branch: str,
        name: str,
        prompt: str,
        model: str,
        open_pull: bool,
    ) -> wire.Agent:
        source = {"url": f"https://github.com/{repo}"} | ({"startingRef": branch} if branch else {})
        body = {
            "agentId": agent_id,
            "prompt": {"text": prompt},
            "repos": [source],
            "autoCreatePR": open_pull,
        }
        if name := _shorten(name):
            body["name"] = name
        if model:
            body["model"] = {"id": model}
        answer = self._http.write("POST", "v1/agents", body, patience=CREATING)
        return answer.parse(wire.Created).agent

    def list_agents(self, *, cursor: str = "") -> wire.AgentList:
        """Newest first, archived ones too."""
        answer = self._http.read("v1/agents", {"limit": PAGE_SIZE, "cursor": cursor})
        return answer.parse(wire.AgentList)

    def get_agent(self, agent_id: str, *, patience: Patience = ORDINARY) -> wire.Agent:
        return self._http.read(_path(agent_id), patience=patience).parse(wire.Agent)

    def archive_agent(self, agent_id: str) -> None:
        self._http.write("POST", f"{_path(agent_id)}/archive").acknowledge()

    def unarchive_agent(self, agent_id: str) -> None:
        self._http.write("POST", f"{_path(agent_id)}/unarchive").acknowledge()

    def delete_agent(self, agent_id: str) -> None:
        self._http.write("DELETE", _path(agent_id)).acknowledge()

    def create_run(self, agent_id: str, prompt: str) -> None:
        body = {"prompt": {"text": prompt}}
        self._http.write("POST", f"{_path(agent_id)}/runs", body, patience=CREATING).acknowledge()

    def steer_run(self, agent_id: str, prompt: str) -> None:
        """If the run has just ended, Cursor makes the prompt a follow-up by itself."""
        body = {"prompt": {"text": prompt}, "delivery": "steer"}
        self._http.write("POST", f"{_path(agent_id)}/runs", body, patience=CREATING).acknowledge()

    def list_runs(self, agent_id: str) -> wire.RunList:
        """The latest hundred, newest first."""
        return self._http.read(f"{_path(agent_id)}/runs", {"limit": PAGE_SIZE}).parse(wire.RunList)

    def get_run(self, agent_id: str, run_id: str) -> wire.Run:
        return self._http.read(_run_path(agent_id, run_id)).parse(wire.Run)

    def cancel_run(self, agent_id: str, run_id: str) -> None:
        path = f"{_run_path(agent_id, run_id)}/cancel"
        self._http.write("POST", path, patience=QUICK).acknowledge()

    def stream_run(self, agent_id: str, run_id: str, *, after: str, to_the_end: bool) -> Stream:
        path = f"{_run_path(agent_id, run_id)}/stream"
        return self._http.events(path, after=after, to_the_end=to_the_end)


def _path(agent_id: str) -> str:
    return f"v1/agents/{segment(agent_id)}"


def _run_path(agent_id: str, run_id: str) -> str:
    return f"{_path(agent_id)}/runs/{segment(run_id)}"


def _shorten(name: str) -> str:
    """Count in UTF-16 units, the stricter reading of the limit: an emoji takes two."""
    units = name.encode("utf-16-le", errors="ignore")[: MAX_NAME_UNITS * 2]
    return units.decode("utf-16-le", errors="ignore").strip()
