from backlog.models.accounts import AgentAccount, KeyStore, Secret
from backlog.models.activities import Activity, Patch, Screenshot
from backlog.models.events import Event, EventKind
from backlog.models.installation import Installation, Lease
from backlog.models.items import BacklogItem, Label
from backlog.models.people import AccessLink, Role, User
from backlog.models.repositories import EgressConsent, Repository, Source
from backlog.models.sessions import AgentSession, Origin

__all__ = [
    "AccessLink",
    "Activity",
    "AgentAccount",
    "AgentSession",
    "BacklogItem",
    "EgressConsent",
    "Event",
    "EventKind",
    "Installation",
    "KeyStore",
    "Label",
    "Lease",
    "Origin",
    "Patch",
    "Repository",
    "Role",
    "Screenshot",
    "Secret",
    "Source",
    "User",
]
