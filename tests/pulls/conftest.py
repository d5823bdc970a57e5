import pytest

from backlog.models import Channel, Notice, PullRequest, Topic
from backlog.states import Phase
from tests.conftest import REPO
from tests.samples import give_session


@pytest.fixture
def later(clock, tick, settings):
    """Let a whole interval for pull requests pass."""

    def run(seconds=None):
        clock(seconds or settings.IDLE_POLL_SECONDS)
        tick()

    return run


@pytest.fixture
def follow(github, make_item):
    """Open a pull request for a new item whose session is in some phase."""

    def make(phase=Phase.NEEDS_REVIEW, repo=REPO, **fields):
        pull = github.open_pull(repo, head=f"work-{len(github.pulls)}")
        return pull, give_session(make_item(repo=repo), phase, pull_request_url=pull.url, **fields)

    return make


@pytest.fixture
def pull(github, remote, tick):
    """The pull request that `session` has finished with."""
    remote.complete()
    tick()
    return github.pulls[-1]


@pytest.fixture
def told(db):
    """The notices so far to a channel that follows everything, as (title, body)."""
    Channel.objects.create(name="Chat", service="Webhook", topics=Topic.values)
    return lambda: [(n.payload["title"], n.payload["body"]) for n in Notice.objects.order_by("pk")]


def standing(session):
    session.refresh_from_db()
    session.item.refresh_from_db()
    return session.phase, session.item.status


def stored(pull):
    return PullRequest.objects.get(url=pull.url)
