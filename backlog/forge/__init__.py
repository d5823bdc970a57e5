"""Where the team's repositories are: GitHub, Gitea or Forgejo, behind one interface."""

from collections.abc import Callable

from backlog.agents.http.github import SERVICE
from backlog.forge import gitea
from backlog.forge.gitea.client import Gitea
from backlog.forge.github.client import GitHub
from backlog.forge.protocol import Forge, NotYet, PullExists

SERVICES = {service.name: service for service in (SERVICE, gitea.SERVICE)}
CLIENTS: dict[str, Callable[..., Forge]] = {SERVICE.name: GitHub, gitea.SERVICE.name: Gitea}

__all__ = ["CLIENTS", "SERVICE", "SERVICES", "Forge", "GitHub", "Gitea", "NotYet", "PullExists"]
