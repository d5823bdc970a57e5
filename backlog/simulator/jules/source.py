from dataclasses import dataclass

from backlog.simulator.exchange import Json
from backlog.simulator.jules.wire import omit_empty

SOURCE_PREFIX = "sources/github/"


@dataclass
class Source:
    """A repository that is connected to Jules."""

    repo: str
    default_branch: str
    branches: list[str]
    private: bool

    @property
    def name(self) -> str:
        return SOURCE_PREFIX + self.repo

    def as_json(self) -> Json:
        owner, repo = self.repo.split("/")
        github_repo = {
            "owner": owner,
            "repo": repo,
            "isPrivate": self.private,
            "defaultBranch": self.default_branch and {"displayName": self.default_branch},
            "branches": [{"displayName": branch} for branch in self.branches],
        }
        return {
            "name": self.name,
            "id": f"github/{self.repo}",
            "githubRepo": omit_empty(github_repo),
        }
