"""The entries of a session's log, and what they carry."""

from base64 import b64encode
from dataclasses import dataclass

from backlog.simulator.exchange import Json
from backlog.simulator.jules.wire import Timestamp, omit_empty


@dataclass
class Activity:
    session_name: str
    id: str
    created: Timestamp
    originator: str
    content: Json

    def as_json(self) -> Json:
        return {
            "name": f"{self.session_name}/activities/{self.id}",
            "id": self.id,
            "createTime": str(self.created),
            "originator": self.originator,
            **omit_empty(self.content),
        }


def bash_output(command: str, output: str, exit_code: int) -> Json:
    return {"bashOutput": {"command": command, "output": output, "exitCode": exit_code}}


def media(png: bytes) -> Json:
    return {"media": {"data": b64encode(png).decode(), "mimeType": "image/png"}}


def change_set(source: str | None, patch: str, message: str) -> Json:
    git_patch = {
        "unidiffPatch": patch,
        "baseCommitId": "5f1c0de7a3b94e6d8c2f0a1b7e9d4c3a6b8f2e10",
        "suggestedCommitMessage": message,
    }
    return {"changeSet": {"source": source, "gitPatch": git_patch}}
