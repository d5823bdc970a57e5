"""What `dispatcher doctor` looks at. Nothing here changes anything at an agent."""

from collections.abc import Iterator
from enum import Enum
from http import HTTPStatus

import httpx
import redis
from django.conf import settings
from django.db import connection
from django.utils.timesince import timesince

from backlog.agents.errors import AgentError
from backlog.agents.protocol import Agent, Capability, Profile
from backlog.agents.types import ActivityKind, State
from backlog.connections.agents import connect, explain
from backlog.connections.forge import connect_forge, explain_unread
from backlog.core import keys
from backlog.models import AgentAccount, Installation, PullRequest
from backlog.queries import forge
from backlog.queries.agents import known_agents
from backlog.queries.health import poller_silent_since
from backlog.queries.pull_requests import newest_in_each_repository
from backlog.queries.runners import Fleet

PATIENCE_SECONDS = 3


class Verdict(Enum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


Finding = tuple[Verdict, str]


def examine() -> Iterator[tuple[str, Finding]]:
    yield "Database", _database()
    yield "Broker", _broker()
    yield "Poller", _poller()
    yield "Key store", (Verdict.OK, f"New keys go to {keys.store_for_new_keys().label}.")
    for finding in _forge():
        yield forge.label(), finding
    for profile in known_agents().values():
        for finding in (_agent_on_runners if profile.on_runners else _agent)(profile):
            yield profile.label, finding


def _database() -> Finding:
    if connection.vendor != "sqlite":
        return Verdict.OK, f"{connection.display_name} answers, and its schema is current."
    path = connection.settings_dict["NAME"]
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA quick_check(1)")
        (result,) = cursor.fetchone()
    if result != "ok":
        return Verdict.FAIL, f"{path} is damaged ({' '.join(result.split())}). Restore a backup."
    return Verdict.OK, f"SQLite at {path} is sound, and its schema is current."


def _broker() -> Finding:
    if not settings.REDIS_URL:
        return Verdict.OK, "Built into `dispatcher serve`, since REDIS_URL is not set."
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=PATIENCE_SECONDS) as broker:
            broker.ping()
    except redis.RedisError as error:
        return Verdict.FAIL, f"Redis does not answer ({str(error).rstrip('.')}). Check REDIS_URL."
    return Verdict.OK, "Redis answers."


def _poller() -> Finding:
    polled_at = Installation.load().polled_at
    if polled_at and not poller_silent_since():
        return Verdict.OK, "Running."
    silence = f"Last ran {timesince(polled_at)} ago" if polled_at else "It has never run"
    # Without Redis, a server polls as soon as it starts: no poll ever means no server.
    if not ((polled_at or settings.REDIS_URL) and _server_is_up()):
        return Verdict.NOTE, f"{silence}: the server is not running. Start `dispatcher serve`."
    remedy = "Start the Celery worker and beat" if settings.REDIS_URL else "Restart the server"
    return Verdict.FAIL, f"{silence}, though the server is up. {remedy}, and read the log."


def _server_is_up() -> bool:
    try:
        answer = httpx.get(
            f"{settings.PUBLIC_URL}/healthz", timeout=PATIENCE_SECONDS, trust_env=False
        )
    except httpx.HTTPError:
        return False
    return answer.status_code in (HTTPStatus.OK, HTTPStatus.SERVICE_UNAVAILABLE)


def _forge() -> Iterator[Finding]:
    store = keys.location(settings.FORGE)
    if store is None:
        yield Verdict.NOTE, "No token, so pull requests are not followed. Add one in Settings."
        return
    try:
        connect_forge().check_connection()
    except AgentError as error:
        yield Verdict.FAIL, str(error)
        return
    yield Verdict.OK, f"Accepts the token from {store.label}."
    yield from map(_pull_request, newest_in_each_repository())


def _pull_request(pull: PullRequest) -> Finding:
    try:
        remote = connect_forge().read_pull(pull.repository.name, pull.number)
    except AgentError as error:
        return Verdict.FAIL, f"{pull.url}: {explain_unread(pull, error)}"
    if remote.checks_hidden:
        return Verdict.NOTE, f"Read {pull.url}, but the token may not read all of its checks."
    return Verdict.OK, f"Read {pull.url}."


def _agent_on_runners(profile: Profile) -> Iterator[Finding]:
    fleet = Fleet.load()
    if not AgentAccount.load(profile.name).enabled:
        yield Verdict.NOTE, "Off. Not checked."
    elif warning := fleet.key_warning(profile, None):
        yield Verdict.NOTE, warning
    elif fleet.is_online(profile.name):
        yield Verdict.OK, "A runner is online. `dispatcher runner check` there looks at the rest."
    else:
        yield Verdict.FAIL, fleet.obstacle(profile, None)


def _agent(profile: Profile) -> Iterator[Finding]:
    service, account = profile.service, AgentAccount.load(profile.name)
    store = keys.location(service.name)
    if not (store or account.enabled):
        yield Verdict.NOTE, f"Off, with no {service.key_label}. Not checked."
        return
    if profile.shares_key and not account.enabled:
        yield Verdict.NOTE, "Off. Not checked."
        return
    try:
        agent = connect(profile)
        agent.check_connection()
    except AgentError as error:
        yield Verdict.FAIL, explain(profile, error)
        return
    yield Verdict.OK, f"Accepts the {service.key_label} from {store and store.label}."
    if not account.enabled:
        yield Verdict.NOTE, f"Off. Turn it on with `dispatcher agent enable {profile.name}`."
    for reads in (_sources, _sessions):
        try:
            yield from reads(agent, profile)
        except AgentError as error:
            yield Verdict.FAIL, str(error)


def _sources(agent: Agent, profile: Profile) -> Iterator[Finding]:
    sources = list(agent.list_sources())
    if not sources:
        yield Verdict.NOTE, f"No repository is connected. Connect one at {profile.sources_url}"
        return
    yield Verdict.OK, f"Listed the connected repositories ({len(sources)})."
    source = agent.get_source(sources[0].repo)
    if source.default_branch:
        yield Verdict.OK, f"Read {source.repo}, whose default branch is {source.default_branch}."
    else:
        yield Verdict.NOTE, f"Read {source.repo}. Branches come from GitHub, or from a person."


def _sessions(agent: Agent, profile: Profile) -> Iterator[Finding]:
    page = agent.list_sessions()
    for problem in page.problems:
        yield Verdict.FAIL, problem
    if not page.sessions:
        yield Verdict.NOTE, "There is no session to read, so reading one is unchecked."
        return
    yield Verdict.OK, f"Listed the latest sessions ({len(page.sessions)})."
    session = agent.read(page.sessions[0].id)
    yield Verdict.OK, f"Read session {session.id}."
    unknown = {s.raw_state: s.id for s in (*page.sessions, session) if s.state is State.UNKNOWN}
    for raw_state, session_id in unknown.items():
        yield Verdict.FAIL, f"Session {session_id} is in a state we do not know: {raw_state!r}."
    if profile.can(Capability.ACTIVITIES):
        activities = agent.list_activities(session.id).activities
        yield Verdict.OK, f"Read its first activities ({len(activities)})."
        if odd := sum(activity.kind is ActivityKind.OTHER for activity in activities):
            yield Verdict.NOTE, f"Activities of a kind that we do not know: {odd}."
