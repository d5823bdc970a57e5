"""Jules behind the Agent protocol."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from backlog.agents.errors import (
    AgentError,
    AtCapacity,
    Delivery,
    InvalidResponse,
    NotConnected,
    NotFound,
)
from backlog.agents.http import QUICK, BadRequest, parse
from backlog.agents.jules import activities, translate, wire
from backlog.agents.jules.client import SERVICE, JulesClient
from backlog.agents.protocol import CLOCK_SKEW, Connection
from backlog.agents.types import ActivityPage, RemoteSession, RemoteSource, SessionPage, Task

GLANCE_FIELDS = "id,state,createTime,archived,outputs.pullRequest.url"
BRIEF_FIELDS = f"{GLANCE_FIELDS},updateTime,title,url,sourceContext"
SEARCH_FIELDS = f"{BRIEF_FIELDS},prompt"
UNMASKED_PAGE_SIZE = 20

Page = TypeVar("Page", bound=wire.Page)


class JulesAgent:
    def __init__(self, connection: Connection) -> None:
        self._client = JulesClient(connection)
        self._mask_refused = False

    def check_connection(self) -> None:
        self._client.list_sources(size=1, patience=QUICK)

    def list_sources(self) -> Iterator[RemoteSource]:
        for page in _pages(lambda token: self._client.list_sources(token=token)):
            yield from (source for source in map(translate.source, page.sources) if source.repo)

    def get_source(self, repo: str) -> RemoteSource:
        try:
            return translate.source(self._client.get_source(repo))
        except NotFound as error:
            # GitHub ignores case and Jules may not. One page is all that a person can wait for.
            try:
                page = self._client.list_sources(patience=QUICK)
            except AgentError:
                raise NotFound(_not_connected(repo)) from error
            for source in map(translate.source, page.sources):
                if source.repo.casefold() == repo.casefold():
                    return source
            raise NotConnected(_not_connected(repo)) from error

    def create(self, task: Task) -> RemoteSession:
        try:
            created = self._client.create_session(
                repo=task.repo,
                branch=task.branch,
                title=task.title,
                prompt=task.prompt,
                require_plan_approval=task.require_plan_approval,
                open_pull_request=task.open_pull_request,
            )
        except NotFound as error:
            raise NotFound(_not_connected(task.repo)) from error
        except BadRequest as error:
            if error.code != "FAILED_PRECONDITION":
                raise
            message = (
                "Jules did not accept the task, which usually means that the account has "
                f"reached its limit of tasks at once or per day. {error.words}"
            )
            # Jules sometimes gives this answer and starts the session all the same.
            raise AtCapacity(message.strip(), delivery=Delivery.UNKNOWN) from error
        return translate.session(created)

    def find(self, task: Task, *, sent_at: datetime) -> RemoteSession | None:
        for page in _pages(lambda token: self._list(SEARCH_FIELDS, token)):
            sessions, malformed = _sift(page)
            for session in sessions:
                if task.marker in session.prompt.rstrip().rpartition("\n")[2]:
                    return session
            for entry, problem in malformed:
                # It may well be ours, and "not found" would let the task start twice.
                if task.marker in str(entry):
                    raise problem
            if _reaches_before(sessions, sent_at - CLOCK_SKEW):
                break
        return None

    def glance(self, created: Mapping[str, datetime]) -> dict[str, RemoteSession]:
        if len(created) < 2 or self._mask_refused:
            return {}
        seen: dict[str, RemoteSession] = {}
        pages = _pages(lambda token: self._client.list_sessions(token=token, fields=GLANCE_FIELDS))
        try:
            for pages_read, page in enumerate(pages, start=1):
                sessions, _ = _sift(page)
                seen |= {session.id: session for session in sessions if session.id in created}
                unseen = [when for session_id, when in created.items() if session_id not in seen]
                if pages_read >= len(unseen) or _reaches_before(sessions, min(unseen)):
                    break
        except BadRequest:
            self._mask_refused = True
        return seen

    def read(self, session_id: str) -> RemoteSession:
        return translate.session(self._client.get_session(session_id))

    def list_sessions(self, *, token: str = "") -> SessionPage:
        page = self._list(BRIEF_FIELDS, token)
        sessions, malformed = _sift(page)
        return SessionPage(
            sessions=tuple(sessions),
            next_token=page.next_page_token,
            problems=tuple(str(problem) for _, problem in malformed),
        )

    def list_activities(self, session_id: str, *, cursor: str = "") -> ActivityPage:
        return activities.read_page(self._client, session_id, cursor)

    def send_message(self, session_id: str, text: str) -> None:
        self._client.send_message(session_id, text)

    def approve_plan(self, session_id: str) -> None:
        self._client.approve_plan(session_id)

    def stop(self, session_id: str) -> None:
        """Jules has no cancel. Archiving pauses a session, which is the nearest thing."""
        self._client.archive_session(session_id, patience=QUICK)

    def archive(self, session_id: str) -> None:
        self._client.archive_session(session_id)

    def unarchive(self, session_id: str) -> None:
        self._client.unarchive_session(session_id)

    def delete(self, session_id: str) -> None:
        self._client.delete_session(session_id)

    def _list(self, fields: str, token: str) -> wire.SessionList:
        if not self._mask_refused:
            with suppress(BadRequest):
                return self._client.list_sessions(token=token, fields=fields)
        page = self._client.list_sessions(token=token, size=UNMASKED_PAGE_SIZE)
        # Only now is it clear that the mask was at fault, and not the token.
        self._mask_refused = True
        return page


def _pages(fetch: Callable[[str], Page]) -> Iterator[Page]:
    token, used = "", set()
    while token not in used:
        used.add(token)
        page = fetch(token)
        yield page
        if not (token := page.next_page_token):
            return
    raise InvalidResponse("Jules sent a list that never ends: the field nextPageToken repeats.")


def _sift(
    page: wire.SessionList,
) -> tuple[list[RemoteSession], list[tuple[object, InvalidResponse]]]:
    """Split a page into its sessions and its malformed entries, each with what is wrong."""
    sessions, malformed = [], []
    for index, entry in enumerate(page.sessions):
        try:
            sent = parse(wire.Session, entry, sender=SERVICE.label, at=f"sessions[{index}]")
        except InvalidResponse as problem:
            malformed.append((entry, problem))
        else:
            sessions.append(translate.session(sent))
    return sessions, malformed


def _reaches_before(newest_first: list[RemoteSession], moment: datetime) -> bool:
    times = [session.created_at for session in newest_first if session.created_at]
    return bool(times) and times[-1] < moment


def _not_connected(repo: str) -> str:
    return f"{repo} is not connected to Jules. Connect it at {translate.WEBSITE}."
