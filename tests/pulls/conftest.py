import pytest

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
