import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from backlog.states import Phase
from backlog.web.insights.charts import axis_top
from backlog.web.insights.sections import MOST_BARS, duration
from tests.samples import give_session


@pytest.fixture
def show(client, viewer):
    client.force_login(viewer.user)
    return lambda **query: client.get("/insights/", query)


@pytest.fixture
def sent(make_item):
    def add(phase, *, repo="acme/shop", days_ago=0):
        item, at = make_item(repo=repo), timezone.now() - timedelta(days=days_ago)
        times = {"attempted_at": at, "counted_at": at, "phase_since": at}
        give_session(item, phase, repository=item.repository, **times)

    return add


def section(page, name):
    return re.search(rf'<section id="{name}".*?</section>', page.text, re.DOTALL)[0]


def rows(html):
    body = html.partition("<tbody>")[2]
    return [re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row) for row in body.split("<tr>")[1:]]


def test_no_chart_is_drawn_from_nothing(show, sent):
    sent(Phase.FAILED, days_ago=40)
    assert "Nothing to chart" in show().text
    assert "<rect" not in show().text
    assert "Nothing to chart" not in show(days=90).text

    sent(Phase.RUNNING)
    page = show()

    assert section(page, "per-day").count("<svg") == 1
    assert "No session ended" in section(page, "by-agent")
    assert rows(section(page, "by-agent")) == [["Jules", "1", *"0000", "n/a", "1.00", "n/a"]]
    assert "<svg" not in section(page, "waiting-on-people")


def test_the_columns_are_to_one_scale_and_agree_with_the_table(show, sent):
    for phase in (Phase.MERGED, Phase.MERGED, Phase.FAILED, Phase.CLOSED):
        sent(phase)
    sent(Phase.MERGED, days_ago=6)
    sent(Phase.MERGED, days_ago=7)

    per_day = section(show(days=7), "per-day")

    assert [row[1:] for row in rows(per_day)] == [[*"421"], *[[*"000"]] * 5, [*"110"]]
    columns = re.findall(r'<rect x="(\d+)[^>]* height="(\d+)', per_day)
    first, last = "2", "87"
    assert columns == [(first, "25"), (last, "100"), (first, "25"), (last, "50"), (last, "25")]


def test_many_repositories_fill_the_table_at_no_cost_in_queries(
    show, sent, django_assert_num_queries
):
    sent(Phase.MERGED)
    show()
    with CaptureQueriesContext(connection) as few:
        show()
    expected = len(few)
    for number in (*range(12), 11):
        sent(Phase.FAILED, repo=f"acme/service-{number}")

    with django_assert_num_queries(expected):
        repositories = section(show(), "by-repository")

    assert len(rows(repositories)) == 13
    assert rows(repositories)[0] == ["acme/service-11", *"20020", "0%", "1.00", "n/a"]
    assert repositories.count("<li>") == 2 * MOST_BARS


def test_it_warns_that_merges_go_unseen_without_a_token(show, sent, settings):
    sent(Phase.FAILED)
    assert "Without a GitHub token" in show().text
    settings.API_KEYS = {**settings.API_KEYS, "github": "token"}
    assert "Without a GitHub token" not in show().text


@pytest.mark.parametrize("days", ["0", "-7", "9999999", "week", "\0"])
def test_another_period_is_refused(show, days):
    page = show(days=days)
    assert page.status_code == 400
    assert "Choose 7, 30 or 90" in page.text


def test_durations_keep_two_units():
    seconds = [0, 29, 60, 3599, 3900, 86399, 90_000, 1234 * 86400]
    assert [duration(timedelta(seconds=each)) for each in seconds] == [
        *("<1 min", "<1 min", "1 min", "1 h", "1 h 5 min", "1 d", "1 d 1 h", "1,234 d")
    ]


def test_an_axis_ends_on_a_round_number_and_takes_in_a_near_limit():
    assert [axis_top(highest) for highest in (0, 3, 9, 13, 81, 1001)] == [2, 4, 10, 16, 100, 1200]
    assert [axis_top(5, limit=limit) for limit in (3, 15, 100)] == [6, 16, 6]
