import gc
from dataclasses import replace

import pytest
from django.test import Client
from django.utils import timezone

from backlog import tasks
from backlog.agents.registry import PROFILES
from backlog.connections.agents import _client
from backlog.core.actors import Actor
from backlog.fleet.runners import add_runner
from backlog.models import AgentAccount, BacklogItem, EgressConsent, Repository, Role, User
from backlog.sessions.consent import grant_consent
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.queue import queue_items
from backlog.simulator.copilot import CopilotSimulator
from backlog.simulator.cursor import CursorSimulator
from backlog.simulator.jules import JulesSimulator
from backlog.simulator.runner import RunnerSimulator
from backlog.states import Status

REPO = "acme/shop"
PASSWORD = "correct horse battery"


def pytest_collection_modifyitems(items):
    """The longest go first, so that no worker is left to run one alone at the end."""
    longest = ("test_benchmarks", "faults/", "journeys/", "dispatcher/", "odd_text/", "properties/")

    def is_long(item):
        is_slow = bool(item.get_closest_marker("slow"))
        return is_slow and item.nodeid.removeprefix("tests/").startswith(longest)

    items.sort(key=is_long, reverse=True)


def pytest_collection_finish():
    gc.freeze()  # Everything imported so far lives for ever, so collections need not walk it.


@pytest.fixture(autouse=True)
def no_public_authorities(request, monkeypatch, settings):
    """Loading them costs each HTTP client 45 ms. Only slow tests, which install, need them."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(settings.DATA_DIR))


def make_user(name, role):
    user = User(username=name, role=role)
    user.set_password(PASSWORD)
    user.save()
    return user


@pytest.fixture
def admin(db):
    return Actor.of(make_user("admin", Role.ADMIN))


@pytest.fixture
def member(db):
    return Actor.of(make_user("member", Role.MEMBER))


@pytest.fixture
def viewer(db):
    return Actor.of(make_user("viewer", Role.VIEWER))


@pytest.fixture
def jules_server(settings):
    """A simulated Jules that the product points at, though it has no key for it yet."""
    with JulesSimulator(key="test-key") as simulator:
        simulator.add_source(REPO, default_branch="trunk", branches=["trunk", "dev"])
        settings.API_URLS = {**settings.API_URLS, "jules": simulator.url}
        yield simulator


@pytest.fixture
def jules(db, settings, jules_server):
    """The same, with Jules switched on and its key in the environment."""
    settings.API_KEYS = {**settings.API_KEYS, "jules": jules_server.key}
    AgentAccount.objects.update_or_create(agent="jules", defaults={"enabled": True})
    return jules_server


@pytest.fixture
def github(settings, request):
    """A simulated GitHub with its token in the environment. Jules opens pull requests on it."""
    with CopilotSimulator(key="github-test-token") as simulator:
        simulator.add_source(REPO, default_branch="trunk", branches=["trunk", "dev"])
        settings.API_URLS = {**settings.API_URLS, "github": simulator.url}
        settings.API_KEYS = {**settings.API_KEYS, "github": simulator.key}
        if "jules_server" in request.fixturenames:
            request.getfixturevalue("jules_server").github = simulator
        yield simulator


@pytest.fixture
def copilot(db, github):
    """The same GitHub, with Copilot switched on."""
    AgentAccount.objects.update_or_create(agent="copilot", defaults={"enabled": True})
    return github


@pytest.fixture
def rationed_cursor(db, settings, request):
    """A simulated Cursor with its real rate limits, switched on, its key in the environment."""
    # A client remembers what it was told, and an earlier test's server may have had this port.
    _client.cache_clear()
    github = request.getfixturevalue("github") if "github" in request.fixturenames else None
    with CursorSimulator(key="cursor-test-key", github=github) as simulator:
        simulator.add_source(REPO, default_branch="trunk", branches=["trunk", "dev"])
        settings.API_URLS = {**settings.API_URLS, "cursor": simulator.url}
        settings.API_KEYS = {**settings.API_KEYS, "cursor": simulator.key}
        AgentAccount.objects.update_or_create(agent="cursor", defaults={"enabled": True})
        yield simulator


@pytest.fixture
def cursor(rationed_cursor, monkeypatch):
    """The same without the overall limit, so that one tick is enough to see a change."""
    rationed_cursor.requests_per_minute = None
    unhurried = replace(PROFILES["cursor"], requests_per_minute=600, poll_gap_seconds=0)
    monkeypatch.setitem(PROFILES, "cursor", unhurried)
    return rationed_cursor


@pytest.fixture
def live_runners():
    """The simulated runners that check in at each `tick`."""
    return []


@pytest.fixture
def make_runner(db, request, live_runners):
    """Add a runner, and give a simulated one that has checked in with its token."""

    def make(name="build-box", *, owner="", agents=("claude", "codex")):
        token = add_runner(actor=Actor.shell(), name=name, owner=owner)
        client = Client(headers={"Authorization": f"Bearer {token}"}, enforce_csrf_checks=True)

        def post(path, body):
            answer = client.post(path, body, content_type="application/json")
            return answer.status_code, answer.json() if answer.content else None

        github = request.getfixturevalue("github") if "github" in request.fixturenames else None
        simulator = RunnerSimulator(post, agents, github=github)
        simulator.default_branch = "trunk"
        simulator.check_in()
        live_runners.append(simulator)
        return simulator

    return make


@pytest.fixture
def runner(make_runner):
    """One that offers Claude Code and Codex, both switched on and with consent for REPO."""
    simulator = make_runner()
    for agent in simulator.offers:
        AgentAccount.objects.update_or_create(agent=agent, defaults={"enabled": True})
        grant_consent(actor=Actor.shell(), repo=REPO, agent=agent)
    return simulator


@pytest.fixture
def consent(db):
    """Consent for REPO to go to every agent in a vendor's cloud."""
    repository = Repository.objects.ensure(REPO)
    for agent in PROFILES:
        EgressConsent.objects.create(repository=repository, agent=agent, granted_by="admin")


@pytest.fixture
def make_item(db):
    def make(title="Fix the cart total", *, repo=REPO, status=Status.READY, **fields):
        repository = Repository.objects.ensure(repo) if repo else None
        return BacklogItem.objects.create(
            title=title, repository=repository, status=status, **fields
        )

    return make


@pytest.fixture
def item(make_item):
    return make_item()


@pytest.fixture
def clock(time_machine):
    """`clock(SECONDS)` moves time on, for the product and the simulators alike."""
    time_machine.move_to(timezone.now())
    return time_machine.shift


@pytest.fixture
def tick(db, clock, settings, live_runners):
    """Let one poll interval pass and run the poller, with all the work that it hands out."""

    def run(times=1):
        for _ in range(times):
            clock(settings.POLL_SECONDS)
            for runner in live_runners:
                runner.check_in()
            tasks.tick()

    return run


@pytest.fixture
def dispatch(member, jules, consent):
    """Dispatch an item as a member, and give the session."""

    def send(item, **options):
        return dispatch_item(actor=member, item_id=item.pk, **options)

    return send


@pytest.fixture
def queue(member, jules, consent):
    """Queue items as a member, and give their sessions."""

    def add(*items, **options):
        queued = queue_items(actor=member, item_ids=[item.pk for item in items], **options)
        assert not queued.skipped
        return queued.sessions

    return add


@pytest.fixture
def session(dispatch, item):
    return dispatch(item)


@pytest.fixture
def remote(jules, session):
    """The simulator's side of `session`."""
    return jules.sessions[-1]
