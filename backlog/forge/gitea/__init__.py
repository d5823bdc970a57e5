"""Gitea, and Forgejo, which keeps its API."""

from backlog.agents.protocol import Service

SERVICE = Service(
    name="gitea", label="Gitea", key_label="token", key_variable="GITEA_TOKEN", key_url=""
)
API = "/api/v1"
