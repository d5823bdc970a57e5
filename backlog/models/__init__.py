from backlog.models.accounts import AgentAccount, KeyStore, Secret
from backlog.models.activities import Activity, Patch, Screenshot
from backlog.models.events import Event, EventKind
from backlog.models.installation import Installation, Lease
from backlog.models.items import BacklogItem, Label
from backlog.models.notices import Channel, Notice, Topic
from backlog.models.people import AccessLink, Role, User
from backlog.models.repositories import EgressConsent, Repository, Source
from backlog.models.sessions import AgentSession, Origin
from backlog.models.tokens import Token

__all__ = [
    "AccessLink",
    "Activity",
    "AgentAccount",
    "AgentSession",
    "BacklogItem",
    "Channel",
    "EgressConsent",
    "Event",
    "EventKind",
    "Installation",
    "KeyStore",
    "Label",
    "Lease",
    "Notice",
    "Origin",
    "Patch",
    "Repository",
    "Role",
    "Screenshot",
    "Secret",
    "Source",
    "Token",
    "Topic",
    "User",
]
