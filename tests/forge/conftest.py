import pytest

from backlog.agents.protocol import Connection
from backlog.forge import GitHub
from tests.conftest import REPO


@pytest.fixture
def api(github):
    return GitHub(Connection(base_url=github.url, key=github.key, retry=False))


@pytest.fixture
def pull(github):
    return github.open_pull(REPO, head="fix/cart", title="Fix the cart", body="Rounds once.")


@pytest.fixture
def read(api, pull):
    return lambda: api.read_pull(REPO, pull.number)
