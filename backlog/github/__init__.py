"""GitHub's REST API, for repositories, pull requests and issues. It only ever reads."""

from backlog.agents.http.github import SERVICE
from backlog.github.client import GitHub

__all__ = ["SERVICE", "GitHub"]
