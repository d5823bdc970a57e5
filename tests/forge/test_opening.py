import pytest

from backlog.agents.errors import AgentError, AuthError, ClientError, Delivery
from backlog.agents.protocol import Connection
from backlog.forge import GitHub, PullExists
from backlog.simulator.faults import Drop, Html, Malformed, Status
from tests.conftest import REPO


@pytest.fixture
def open_pull(github):
    api = GitHub(Connection(base_url=github.url, key=github.key, retry=True))
    usual = {"head": "fix/cart", "base": "trunk", "title": "Fix it", "body": "Why.", "draft": False}
    return lambda **changes: api.open_pull(REPO, **usual | changes)


@pytest.mark.parametrize("draft", [False, True])
def test_an_opened_pull_request_can_be_found_and_read(api, open_pull, draft):
    opened = open_pull(draft=draft)

    assert api.find_pull(REPO, "fix/cart") == opened
    read = api.read_pull(REPO, 1)
    assert (read.url, read.title, read.description) == (opened.url, "Fix it", "Why.")
    assert (read.base_branch, read.draft) == ("trunk", draft)


def test_a_branch_gets_a_second_one_only_after_the_first_is_closed(github, open_pull, pull):
    with pytest.raises(PullExists):
        open_pull()

    pull.close()
    assert open_pull().url == github.pulls[1].url


def test_where_there_are_no_drafts_the_title_says_so(github, open_pull):
    github.find_repo(REPO).has_drafts = False

    open_pull(draft=True, title="x" * 256)

    [pull] = github.pulls
    assert not pull.draft
    assert pull.title.startswith("[Draft] xxx")


def test_long_text_is_cut_to_what_github_takes(open_pull):
    opened = open_pull(title="é\n" * 300, body="é" * 70_000)

    assert (len(opened.title), len(opened.description)) == (255, 65_536)
    assert opened.title.startswith("é é")


def test_a_refusal_keeps_its_cause(open_pull):
    with pytest.raises(ClientError, match="base invalid") as refused:
        open_pull(base="gone")

    assert not isinstance(refused.value, PullExists)
    assert refused.value.delivery is Delivery.REFUSED


def test_a_token_that_only_reads_is_refused(github, api, open_pull):
    github.read_only = True

    with pytest.raises(AuthError):
        open_pull()

    assert api.find_pull(REPO, "fix/cart") is None


@pytest.mark.parametrize(
    ("fault", "delivery"),
    [
        (Status(429), Delivery.NEVER_ARRIVED),
        (Status(422), Delivery.REFUSED),
        (Html(422), Delivery.REFUSED),
        (Status(502), Delivery.UNKNOWN),
        (Drop(), Delivery.UNKNOWN),
        (Malformed(), Delivery.UNKNOWN),
    ],
)
def test_a_failure_is_never_sent_again(github, open_pull, fault, delivery):
    github.inject(fault, on="open_pull")

    with pytest.raises(AgentError) as failed:
        open_pull(draft=True)

    assert failed.value.delivery is delivery
    assert github.count("open_pull") == 1
