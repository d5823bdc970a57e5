"""The twelve calls of Jules's REST API, one method each."""

from datetime import UTC, datetime

from backlog.agents.http import ORDINARY, QUICK, Http, Patience, segment
from backlog.agents.jules import wire
from backlog.agents.protocol import Connection, Service

SERVICE = Service(
    name="jules",
    label="Jules",
    key_label="API key",
    key_variable="JULES_API_KEY",
    key_url="https://jules.google.com/settings#api",
)
SOURCE_PREFIX = "sources/github/"
MAX_PAGE_SIZE = 100
CREATING = Patience(seconds=60)
# Lists can carry whole prompts and patches.
LISTING = Patience(seconds=120)


class JulesClient:
    def __init__(self, connection: Connection) -> None:
        self._http = Http(connection, service=SERVICE, headers={"X-Goog-Api-Key": connection.key})

    def list_sources(
        self, *, size: int = MAX_PAGE_SIZE, token: str = "", patience: Patience = LISTING
    ) -> wire.SourceList:
        params: dict[str, str | int] = {"pageSize": size, "pageToken": token}
        return self._http.read("sources", params, patience=patience).parse(wire.SourceList)

    def get_source(self, repo: str) -> wire.Source:
        owner, _, name = repo.partition("/")
        path = f"{SOURCE_PREFIX}{segment(owner)}/{segment(name)}"
        return self._http.read(path, patience=QUICK).parse(wire.Source)

    def create_session(
        self,
        *,
        repo: str,
        branch: str,
        title: str,
        prompt: str,
        require_plan_approval: bool,
        open_pull_request: bool,
    ) -> wire.Session:
        body = {
            "prompt": prompt,
            "title": title,
            "sourceContext": {
                "source": SOURCE_PREFIX + repo,
                "githubRepoContext": {"startingBranch": branch},
            },
            "requirePlanApproval": require_plan_approval,
        }
        if open_pull_request:
            body["automationMode"] = "AUTO_CREATE_PR"
        return self._http.write("POST", "sessions", body, patience=CREATING).parse(wire.Session)

    def list_sessions(
        self, *, size: int = MAX_PAGE_SIZE, token: str = "", fields: str = ""
    ) -> wire.SessionList:
        """List sessions, archived ones too, trimmed to `fields` if there are any."""
        params: dict[str, str | int] = {
            "pageSize": size,
            "pageToken": token,
            "filter": "archived = true OR archived = false",
            "fields": fields and f"nextPageToken,sessions({fields})",
        }
        return self._http.read("sessions", params, patience=LISTING).parse(wire.SessionList)

    def get_session(self, session_id: str) -> wire.Session:
        return self._http.read(_path(session_id)).parse(wire.Session)

    def delete_session(self, session_id: str) -> None:
        self._http.write("DELETE", _path(session_id)).acknowledge()

    def send_message(self, session_id: str, text: str) -> None:
        self._http.write("POST", f"{_path(session_id)}:sendMessage", {"prompt": text}).acknowledge()

    def approve_plan(self, session_id: str) -> None:
        self._http.write("POST", f"{_path(session_id)}:approvePlan", {}).acknowledge()

    def archive_session(self, session_id: str, *, patience: Patience = ORDINARY) -> None:
        path = f"{_path(session_id)}:archive"
        self._http.write("POST", path, {}, patience=patience).acknowledge()

    def unarchive_session(self, session_id: str) -> None:
        self._http.write("POST", f"{_path(session_id)}:unarchive", {}).acknowledge()

    def list_activities(
        self, session_id: str, *, after: datetime | None = None, size: int = 50, token: str = ""
    ) -> wire.ActivityList:
        params: dict[str, str | int] = {"pageSize": size, "pageToken": token}
        if after:
            params["filter"] = f'create_time>"{after.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"'
        path = f"{_path(session_id)}/activities"
        return self._http.read(path, params, patience=LISTING).parse(wire.ActivityList)

    def get_activity(self, session_id: str, activity_id: str) -> wire.Activity:
        path = f"{_path(session_id)}/activities/{segment(activity_id)}"
        return self._http.read(path).parse(wire.Activity)


def _path(session_id: str) -> str:
    return f"sessions/{segment(session_id)}"
