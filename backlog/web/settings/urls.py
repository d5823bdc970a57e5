from django.urls import include, path

from backlog.agents.registry import PROFILES
from backlog.web.settings import (
    account,
    agents,
    assistants,
    audit,
    github,
    history,
    notifications,
    people,
    repositories,
)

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
    path("default/", agents.make_default, name="agent-default"),
    path("sync/", history.sync, name="agent-sync"),
    path("discovery/", history.switch_discovery, name="agent-discovery"),
]

urlpatterns = [
    path("", agents.section, {"agent": next(iter(PROFILES))}, name="settings"),
    path("agents/<slug:agent>/", include(agent_patterns)),
    path("github/", github.section, name="github-settings"),
    path("github/token/", github.save_token, name="github-token"),
    path("github/token/remove/", github.remove_token, name="github-token-remove"),
    path("github/test/", github.check, name="github-test"),
    path("repositories/", repositories.section, name="repository-settings"),
    path("repositories/<path:repo>/", repositories.edit, name="repository-edit"),
    path("assistants/", assistants.section, name="assistant-settings"),
    path("assistants/new/", assistants.create, name="token-new"),
    path("assistants/<id:token_id>/revoke/", assistants.revoke, name="token-revoke"),
    path("people/", people.section, name="people-settings"),
    path("people/invite/", people.invite, name="invite"),
    path("people/invitations/<id:link_id>/withdraw/", people.withdraw, name="invitation-withdraw"),
    path("people/consent/", people.switch_consent, name="members-consent"),
    path("people/<id:user_id>/", people.manage, name="person"),
    path("people/<id:user_id>/reset/", people.reset, name="person-reset"),
    path("people/<id:user_id>/deactivate/", people.deactivate, name="person-deactivate"),
    path("people/<id:user_id>/reactivate/", people.reactivate, name="person-reactivate"),
    path("audit/", audit.section, name="audit"),
    path("audit/<id:event_id>/", audit.words, name="audit-words"),
    path("account/", account.section, name="account-settings"),
    path("notifications/", notifications.section, name="notification-settings"),
    path("notifications/new/", notifications.add, name="channel-new"),
    path("notifications/<id:channel_id>/events/", notifications.choose, name="channel-topics"),
    path("notifications/<id:channel_id>/test/", notifications.send_test, name="channel-test"),
    path("notifications/<id:channel_id>/remove/", notifications.remove, name="channel-remove"),
]
