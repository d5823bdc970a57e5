"""How many requests following costs, and that the saving hides no change."""

from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from backlog.admin.expiry import remove_expired
from backlog.admin.keys import remove_token, save_token
from backlog.connections import answers
from backlog.connections.forge import _follower
from backlog.forge import changes
from backlog.models import KeptAnswer, PullRequest, PullWatch
from backlog.pulls import news
from backlog.pulls.follow import follow_all
from backlog.simulator import faults
from backlog.simulator.github import GitHubSimulator
from tests.conftest import REPO

MINUTE, HOUR, DAY = 60, 60 * 60, 24 * 60 * 60
READ = 6


@pytest.fixture
def after(github, clock):
    """Let some seconds pass, follow what is due, and count the requests by name."""

    def run(seconds=MINUTE):
        clock(seconds)
        github.calls.clear()
        news.link_new()
        follow_all()
        return Counter(call.name for call in github.calls)

    return run


@pytest.fixture
def settled(follow, after):
    """Open pull requests, and follow them until they are quiet."""

    def make(count=1, *, check="success", repos=(REPO,)):
        pulls = [follow(repo=repo)[0] for repo in repos for _ in range(count)]
        for pull in pulls:
            pull.set_check("unit", check)
        after()
        after()
        return pulls

    return make


def stored(pull):
    return PullRequest.objects.get(url=pull.url)


def paid(github):
    return sum(call.status != 304 for call in github.calls)


@pytest.mark.parametrize("count", [1, 6])
def test_a_quiet_repository_costs_one_free_request_a_minute(github, settled, after, count):
    settled(count, repos=(REPO, "acme/site"))
    for _ in range(3):
        assert after(MINUTE / 2) == {}
        assert (after(MINUTE / 2), paid(github)) == ({"list_pulls": 2}, 0)
    assert after(HOUR) == {"list_pulls": 2}


@pytest.mark.parametrize(
    ("change", "field", "value"),
    [
        (lambda pull: pull.merge(), "state", "merged"),
        (lambda pull: pull.close(), "state", "closed"),
        (lambda pull: pull.push(), "checks", "none"),
        (lambda pull: pull.review("APPROVED"), "review", "approved"),
    ],
)
def test_a_change_to_an_old_one_is_seen_in_a_minute(github, settled, after, change, field, value):
    pull, _ = settled(2)
    after(30 * DAY)
    change(pull)
    assert after()["get_pull"] == 1
    assert getattr(stored(pull), field) == value


def test_a_review_in_the_same_second_as_a_change_is_not_lost(settled, after, time_machine):
    [pull] = settled()
    time_machine.move_to(timezone.now() + timedelta(minutes=1), tick=False)
    pull.comment("Looking")
    after(0)
    pull.review("APPROVED")
    after()
    assert stored(pull).review == "approved"


@pytest.mark.parametrize(
    ("check", "within"),
    [(None, MINUTE), ("failure", 8 * MINUTE), ("action_required", 8 * MINUTE), ("success", 5400)],
)
def test_checks_are_seen_to_change_though_the_list_does_not(github, settled, after, check, within):
    [pull] = settled(check=check)
    pull.set_check("unit", "timed_out")
    pull.set_check("lint", "failure")
    after(within)
    assert github.calls[0].status == 304
    assert stored(pull).failing_checks == ["lint", "unit"]


def test_checks_that_are_slow_to_start_are_seen(settled, after):
    [pull] = settled()
    pull.push()
    for _ in range(3):
        after()
    pull.set_status("ci", "pending")
    after()
    assert stored(pull).checks == "pending"


@pytest.mark.parametrize(
    ("check", "minutes"),
    [(None, [1, 3, 60, 60]), ("failure", [8, 31, 751, 1440]), ("success", [180, 180, 751, 1440])],
)
def test_reads_grow_fewer_with_age_but_never_stop(settled, after, check, minutes):
    pull, _ = settled(2, check=check)
    waits = []
    for seconds in (0, HOUR + 30, DAY, 90 * DAY):
        after(seconds)
        row = stored(pull)
        waits.append(round((row.due_at - row.tried_at) / timedelta(minutes=1)))
    assert waits == minutes


@pytest.mark.parametrize("forbidden", [(), ("get_branch",)])
def test_a_conflict_from_a_moved_base_is_seen(github, settled, after, forbidden):
    github.forbid(*forbidden)
    [pull] = settled()
    after(HOUR)
    pull.conflict()
    pull.computing = True
    after()
    assert not stored(pull).conflicts
    after()
    assert stored(pull).conflicts


def test_a_push_elsewhere_reads_nothing_and_a_busy_base_little(github, settled, after):
    settled(3)
    after(DAY)
    github.push(REPO, "dev")
    assert after() == {"list_pulls": 1, "get_branch": 1}
    reads = []
    for _ in range(7):
        github.push(REPO, "trunk")
        reads.append(after(10 * MINUTE)["get_pull"])
    assert reads == [0, 0, 0, 0, 0, 3, 0]


@pytest.mark.parametrize(("most_pages", "lists"), [(10, 3), (1, 1)])
def test_a_merge_is_seen_below_many_newer_changes(
    github, settled, after, clock, monkeypatch, most_pages, lists
):
    monkeypatch.setattr(changes, "MAX_PAGES", most_pages)
    [pull] = settled()
    pull.merge()
    clock(5)
    for number in range(70):
        github.open_pull(REPO, head=f"theirs-{number}")
    assert after()["list_pulls"] == lists
    assert stored(pull).state == "merged"


def test_a_long_list_is_one_request_while_it_is_quiet(github, settled, after):
    for number in range(40):
        github.open_pull(REPO, head=f"theirs-{number}")
    settled()
    assert after() == {"list_pulls": 1}


def test_a_broken_list_hides_no_merge(github, settled, after):
    [pull] = settled()
    github.inject(faults.Status(502), on="list_pulls", times=None)
    pull.merge()
    after()
    assert stored(pull).state == "merged"


def test_a_new_one_hurries_a_repository_that_had_gone_slow(follow, settled, after):
    settled()[0].close()
    after()
    after(DAY)
    pull, _ = follow()
    pull.set_check("unit", "success")
    after()
    after()
    after()
    pull.merge()
    after()
    assert stored(pull).state == "merged"


def test_one_that_is_marked_as_due_during_its_read_is_read_again(settled, after, monkeypatch):
    def take_and_mark(pull, remote, take=news.take):
        take(pull, remote)
        PullRequest.objects.update(due_at=timezone.now())

    settled()
    with monkeypatch.context() as patch:
        patch.setattr(news, "take", take_and_mark)
        after(DAY)
    assert after(1)["get_pull"] == 1
    assert after(1) == {}


def test_a_restart_costs_no_quota(github, settled, after):
    settled(3)
    _follower.cache_clear()
    assert (after().total(), paid(github)) == (1, 0)
    _follower.cache_clear()
    assert (after(DAY).total(), paid(github)) == (1 + 3 * READ, 0)


@pytest.mark.slow
def test_eight_hundred_cost_no_quota_after_a_restart(github, follow, after):
    github.quota.limit = 10_000
    for number in range(800):
        pull, _ = follow(repo=f"acme/service-{number % 20}")
        pull.set_check("unit", "success")
        pull.computing = False
    after()
    remove_expired()
    _follower.cache_clear()
    assert (after(DAY)["get_pull"], paid(github)) == (800, 20)  # Each base's tip, for once.
    assert (after(), paid(github)) == ({"list_pulls": 20}, 0)


def test_an_etag_goes_to_no_other_token_or_address(github, settled, after, settings):
    settled()
    github.key = "another-token"
    settings.API_KEYS = {"github": github.key}
    after(DAY)
    with GitHubSimulator(key=github.key) as other:
        other.sources = github.sources
        settings.API_URLS = {**settings.API_URLS, "github": other.url}
        first = list(github.calls)
        after(DAY)
    for calls in (first, other.calls):
        assert ["if-none-match" in call.headers for call in calls] == [False] * (1 + READ)


def test_removing_the_token_removes_what_it_was_told(admin, github, settled, settings):
    settings.API_KEYS = {}
    save_token(actor=admin, token=github.key)
    settled()
    assert KeptAnswer.objects.exists()
    remove_token(actor=admin)
    assert not KeptAnswer.objects.exists()


def test_answers_are_kept_only_while_they_are_used(github, settled, after):
    pulls = settled(2)
    kept = KeptAnswer.objects.count()
    pulls[0].merge()
    for _ in range(3):
        after(3 * DAY)
    after(2 * DAY)
    remove_expired()
    assert KeptAnswer.objects.count() == kept - READ - 1  # And the base, which is standing still.
    assert (after(DAY)["get_pull"], paid(github)) == (1, 0)
    pulls[1].merge()
    after()
    after(8 * DAY)
    remove_expired()
    assert not KeptAnswer.objects.exists()
    assert not PullWatch.objects.exists()


def test_the_least_recently_used_answers_make_room(db):
    now = timezone.now()
    for age, key in enumerate("cadb"):
        size = answers.ROOM // 2
        KeptAnswer.objects.create(key=key, size=size, used_at=now - timedelta(hours=age))
    remove_expired()
    assert {each.key for each in KeptAnswer.objects.all()} == {"a", "c"}


def test_an_answer_too_large_to_keep_is_still_used(settled, monkeypatch):
    monkeypatch.setattr(answers, "LARGEST", 10)
    [pull] = settled()
    assert (stored(pull).checks, KeptAnswer.objects.count()) == ("passing", 0)
