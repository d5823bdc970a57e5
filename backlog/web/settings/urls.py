from django.urls import include, path

from backlog.agents.registry import PROFILES
from backlog.web.settings import agents

agent_patterns = [
    path("", agents.section, name="agent-settings"),
    path("switch/", agents.switch, name="agent-switch"),
    path("stop/", agents.stop_sessions, name="agent-stop"),
    path("key/", agents.save_key, name="agent-key"),
    path("key/remove/", agents.remove_key, name="agent-key-remove"),
    path("test/", agents.check, name="agent-test"),
    path("caps/", agents.save_caps, name="agent-caps"),
    path("refresh/", agents.refresh, name="agent-refresh"),
    path("revoke/", agents.revoke, name="agent-revoke"),
]

urlpatterns = [
    path("", agents.section, {"agent": next(iter(PROFILES))}, name="settings"),
    path("agents/<slug:agent>/", include(agent_patterns)),
]
