"""GitHub's REST API, for repositories, pull requests and issues."""

from backlog.agents.http.github import SERVICE
from backlog.forge.client import GitHub
from backlog.forge.opening import PullExists, draft_title

__all__ = ["SERVICE", "GitHub", "PullExists", "draft_title"]
