from backlog.models.accounts import AgentAccount, KeyStore, Secret
from backlog.models.activities import Activity, Patch, Screenshot
from backlog.models.events import Event, EventKind
from backlog.models.history import CopyState, HistorySync, SessionCopy
from backlog.models.imports import SESSIONS_ARRIVING, Import
from backlog.models.inbox import Dismissal, Mention
from backlog.models.installation import Installation, Lease
from backlog.models.issues import IssueWatch, LinkedIssue
from backlog.models.items import BacklogItem, Label
from backlog.models.notices import Channel, Notice, Topic
from backlog.models.people import AccessLink, Identity, Role, User
from backlog.models.polls import Poll, SeenTask
from backlog.models.pull_requests import GitHubAccount, KeptAnswer, PullRequest, PullWatch
from backlog.models.queue import QueueEntry
from backlog.models.receipts import Answer, Receipt
from backlog.models.repositories import EgressConsent, MergePolicy, Repository, Source
from backlog.models.requests import AgentRequest
from backlog.models.reviewing import Fix, LineComment, Merge
from backlog.models.runners import Job, Runner
from backlog.models.search import ItemText, NoteText
from backlog.models.sessions import AgentSession, Origin
from backlog.models.tokens import Token
from backlog.models.uploads import Upload, UploadPart

__all__ = [
    "SESSIONS_ARRIVING",
    "AccessLink",
    "Activity",
    "AgentAccount",
    "AgentRequest",
    "AgentSession",
    "Answer",
    "BacklogItem",
    "Channel",
    "CopyState",
    "Dismissal",
    "EgressConsent",
    "Event",
    "EventKind",
    "Fix",
    "GitHubAccount",
    "HistorySync",
    "Identity",
    "Import",
    "Installation",
    "IssueWatch",
    "ItemText",
    "Job",
    "KeptAnswer",
    "KeyStore",
    "Label",
    "Lease",
    "LineComment",
    "LinkedIssue",
    "Mention",
    "Merge",
    "MergePolicy",
    "NoteText",
    "Notice",
    "Origin",
    "Patch",
    "Poll",
    "PullRequest",
    "PullWatch",
    "QueueEntry",
    "Receipt",
    "Repository",
    "Role",
    "Runner",
    "Screenshot",
    "Secret",
    "SeenTask",
    "SessionCopy",
    "Source",
    "Token",
    "Topic",
    "Upload",
    "UploadPart",
    "User",
]
