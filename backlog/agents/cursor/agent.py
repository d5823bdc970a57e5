"""Cursor behind the Agent protocol."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from backlog.agents.cursor import translate, wire
from backlog.agents.cursor.client import CursorClient
from backlog.agents.cursor.http import SERVICE, Refused
from backlog.agents.cursor.log import Log
from backlog.agents.cursor.memory import Memory
from backlog.agents.cursor.sources import Sources
from backlog.agents.errors import AgentError, ClientError, InvalidResponse, NotFound, Unsupported
from backlog.agents.http import QUICK, parse
from backlog.agents.protocol import CLOCK_SKEW, Connection
from backlog.agents.types import (
    ActivityPage,
    RemoteSession,
    RemoteSource,
    SessionPage,
    State,
    Task,
)


class CursorAgent:
    def __init__(self, connection: Connection) -> None:
        self._client = CursorClient(connection)
        self._memory = Memory()
        self._sources = Sources(self._client)
        self._log = Log(self._client, self._memory)

    def check_connection(self) -> None:
        self._client.get_account()

    def list_sources(self) -> Iterator[RemoteSource]:
        yield from self._sources.all()

    def get_source(self, repo: str) -> RemoteSource:
        return self._sources.get(repo)

    def create(self, task: Task) -> RemoteSession:
        try:
            created = self._client.create_agent(
                _agent_id(task),
                repo=task.repo,
                branch=task.branch,
                name=task.title,
                prompt=task.prompt,
                model=task.model,
                open_pull=task.open_pull_request,
            )
        except Refused as error:
            if error.code == "agent_id_conflict":
                return self._already_created(task)
            if error.code == "repository_access":
                raise NotFound(f"{task.repo}: {error}") from error
            raise
        return replace(translate.session(created), state=State.QUEUED, raw_state="CREATING")

    def find(self, task: Task, *, sent_at: datetime) -> RemoteSession | None:
        try:
            return translate.session(self._client.get_agent(_agent_id(task)))
        except NotFound:
            return None

    def glance(self, created: Mapping[str, datetime]) -> dict[str, RemoteSession]:
        """Give those that work or still need a reply. The list does not say how others ended."""
        unseen, known, token = dict(created), {}, ""
        pages_read = 0
        while pages_read < len(unseen):
            page = self._client.list_agents(cursor=token)
            pages_read += 1
            agents, _ = _sift(page)
            for agent in agents:
                if unseen.pop(agent.id, None) and (session := self._at_a_glance(agent)):
                    known[agent.id] = session
            if not (token := page.next_cursor) or not _may_follow(agents, unseen):
                break
        # ACTIVE may outlast the run, and a pull request come late, so each gets a read in its turn.
        doubted = self._memory.spot_check(known)
        return {session_id: seen for session_id, seen in known.items() if session_id != doubted}

    def read(self, session_id: str) -> RemoteSession:
        agent = self._client.get_agent(session_id)
        if not agent.latest_run_id:
            return translate.session(agent)
        try:
            run = self._client.get_run(session_id, agent.latest_run_id)
        except NotFound as error:
            # The session is still there, which a NotFound would deny.
            raise AgentError("Cursor has the session but cannot find its latest run.") from error
        session = translate.session(agent, run)
        self._memory.note_read(session, run)
        return session

    def list_sessions(self, *, token: str = "") -> SessionPage:
        page = self._client.list_agents(cursor=token)
        agents, problems = _sift(page)
        return SessionPage(
            sessions=tuple(map(self._as_listed, agents)),
            next_token=page.next_cursor,
            problems=tuple(problems),
        )

    def list_activities(self, session_id: str, *, cursor: str = "") -> ActivityPage:
        return self._log.read_page(session_id, cursor)

    def send_message(self, session_id: str, text: str) -> None:
        """Every account can start a run, but only some can steer one, so that comes second."""
        try:
            self._client.create_run(session_id, text)
        except Refused as error:
            if error.code != "agent_busy":
                raise
            self._steer(session_id, text)

    def approve_plan(self, session_id: str) -> None:
        raise Unsupported("Cursor has no plan to approve.")

    def stop(self, session_id: str) -> None:
        agent = self._client.get_agent(session_id, patience=QUICK)
        try:
            self._client.cancel_run(session_id, agent.latest_run_id)
        except Refused as error:
            if error.code != "run_not_cancellable":
                raise

    def archive(self, session_id: str) -> None:
        self._client.archive_agent(session_id)

    def unarchive(self, session_id: str) -> None:
        self._client.unarchive_agent(session_id)

    def delete(self, session_id: str) -> None:
        self._client.delete_agent(session_id)

    def _already_created(self, task: Task) -> RemoteSession:
        try:
            return translate.session(self._client.get_agent(_agent_id(task)))
        except AgentError as error:
            # This error's own delivery would say that the task never started.
            raise AgentError(f"Cursor has the task, but it cannot be read yet. {error}") from error

    def _steer(self, session_id: str, text: str) -> None:
        try:
            self._client.steer_run(session_id, text)
        except Refused as error:
            if error.code not in ("feature_unavailable", "agent_busy"):
                raise
            raise ClientError(
                "Cursor is still working, and this account cannot steer a running agent. "
                "Send the message once it has finished, or stop it first."
            ) from error

    def _at_a_glance(self, agent: wire.Agent) -> RemoteSession | None:
        has_ended = self._memory.ending(agent.id, agent.latest_run_id)
        if agent.status == "ACTIVE" and not has_ended:
            return translate.session(agent)
        return self._memory.asking(agent)

    def _as_listed(self, agent: wire.Agent) -> RemoteSession:
        if agent.status != "ACTIVE":
            return translate.session(agent)
        return translate.session(agent, self._memory.ending(agent.id, agent.latest_run_id))


def _agent_id(task: Task) -> str:
    """We choose the id, and Cursor refuses it a second time."""
    return f"bc-{task.marker}"


def _sift(page: wire.AgentList) -> tuple[list[wire.Agent], list[str]]:
    """Split a page into its agents, and what is wrong with each malformed entry."""
    agents, problems = [], []
    for index, entry in enumerate(page.items):
        try:
            agents.append(parse(wire.Agent, entry, sender=SERVICE.label, at=f"items[{index}]"))
        except InvalidResponse as problem:
            problems.append(str(problem))
    return agents, problems


def _may_follow(page: list[wire.Agent], wanted: Mapping[str, datetime]) -> bool:
    """Whether any of the wanted sessions is old enough to be on a later page."""
    oldest = page[-1].created_at if page else None
    return any(oldest is None or born - CLOCK_SKEW <= oldest for born in wanted.values())
