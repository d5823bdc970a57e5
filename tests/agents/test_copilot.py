from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from backlog.agents.copilot import PROFILE
from backlog.agents.errors import (
    AgentError,
    AuthError,
    ClientError,
    Delivery,
    InvalidResponse,
    NotFound,
    RateLimited,
    ServerError,
)
from backlog.agents.protocol import Connection
from backlog.agents.types import RemoteSource, State, Task
from backlog.sessions.prompts import marker_line
from backlog.simulator.faults import Status
from tests.conftest import REPO


def connect(github):
    return PROFILE.connect(Connection(base_url=github.url, key=github.key, retry=False))


@pytest.fixture
def agent(github):
    return connect(github)


@pytest.fixture
def task():
    marker = uuid4()
    prompt = f"Fix the cart\n\n{marker_line(marker)}"
    return Task(marker=str(marker), repo=REPO, branch="dev", title="Fix", prompt=prompt)


@pytest.fixture
def remote(agent, github, task):
    agent.create(task)
    return github.sessions[-1]


def now():
    return datetime.now(UTC)


def glance(agent, *remotes):
    return agent.glance({remote.id: remote.created_at for remote in remotes})


def test_the_model_is_known_once_the_task_has_started(agent, github, task):
    created = agent.create(replace(task, model="gpt-5.4"))
    github.sessions[0].work()
    assert (created.model, agent.read(created.id).model) == ("", "gpt-5.4")


class TestAccess:
    def test_sources_come_from_github(self, agent, github):
        github.add_source("acme/secret")
        github.hide("acme/secret")
        listed = RemoteSource(repo=REPO, default_branch="trunk", is_private=True)
        assert list(agent.list_sources()) == [listed]
        assert agent.get_source("ACME/Shop") == replace(listed, branches=("dev", "trunk"))

    def test_an_installation_token_is_named_as_the_cause(self, github):
        github.key = "ghs_installation"
        with pytest.raises(AuthError, match="does not take an installation token"):
            connect(github).check_connection()

    @pytest.mark.parametrize("code", [403, 404])
    def test_a_token_without_tasks_is_told_what_it_needs(self, agent, github, code):
        github.inject(Status(code))
        with pytest.raises(AuthError, match="“Agent tasks” permission"):
            agent.check_connection()

    def test_without_a_paid_plan_a_task_is_refused(self, agent, github, task):
        github.paid_plan = False
        agent.check_connection()
        with pytest.raises(AuthError, match="needs a paid plan") as caught:
            agent.create(task)
        assert (caught.value.delivery, github.sessions) == (Delivery.REFUSED, [])

    def test_a_403_rate_limit_is_not_a_bad_token(self, agent, github, task):
        github.quota.exhaust(600)
        for call in (agent.check_connection, lambda: agent.create(task)):
            with pytest.raises(RateLimited) as caught:
                call()
            assert caught.value.retry_after == pytest.approx(600, abs=30)


class TestCreate:
    @pytest.mark.parametrize("wanted", [True, False])
    def test_it_always_says_whether_to_open_a_pull_request(self, agent, github, task, wanted):
        agent.create(replace(task, open_pull_request=wanted))
        body = {"prompt": task.prompt, "base_ref": "dev", "create_pull_request": wanted}
        assert github.calls[-1].body == body

    @pytest.mark.parametrize(
        ("wrong", "words"),
        [({"branch": "gone"}, "base_ref gone does not exist"), ({"repo": "a/b"}, "reach a/b")],
    )
    def test_a_refusal_says_what_is_wrong(self, agent, task, wrong, words):
        with pytest.raises(AgentError, match=words) as caught:
            agent.create(replace(task, **wrong))
        assert caught.value.delivery == Delivery.REFUSED

    def test_a_follow_up_takes_over_a_retargeted_pull_request(self, agent, github, task):
        pull = github.open_pull(REPO, head="fix", base="trunk")
        created = agent.create(replace(task, branch="dev", head_branch="fix"))
        github.sessions[-1].complete()
        assert agent.read(created.id).pull_request.url == pull.url
        assert github.pulls == [pull]

    @pytest.mark.parametrize("ending", ["close", "merge"])
    def test_no_follow_up_is_sent_once_the_pull_request_has_ended(
        self, agent, github, task, ending
    ):
        getattr(github.open_pull(REPO, head="fix", base="dev"), ending)()
        with pytest.raises(ClientError, match="no longer open"):
            agent.create(replace(task, head_branch="fix"))
        assert github.count("create") == 0

    def test_a_follow_up_whose_check_fails_never_arrived(self, agent, github, task):
        github.inject(Status(503), on="list_pulls")
        with pytest.raises(AgentError) as caught:
            agent.create(replace(task, head_branch="fix"))
        assert (caught.value.delivery, github.count("create")) == (Delivery.NEVER_ARRIVED, 0)


class TestRead:
    @pytest.mark.parametrize(
        ("raw", "state", "failure"),
        [
            ("queued", State.QUEUED, ""),
            ("in_progress", State.RUNNING, ""),
            ("waiting_for_user", State.NEEDS_REPLY, ""),
            ("completed", State.COMPLETED, ""),
            ("timed_out", State.FAILED, "Copilot ran out of time."),
            ("cancelled", State.CANCELLED, ""),
            ("dreaming", State.UNKNOWN, ""),
        ],
    )
    def test_states(self, agent, remote, raw, state, failure):
        remote.move_to(raw)
        seen = agent.read(remote.id)
        assert (seen.raw_state, seen.state, seen.failure) == (raw, state, failure)

    def test_the_prompt_is_the_first_runs_and_the_failure_the_last(self, agent, remote):
        remote.overrides["sessions"] = [
            {"created_at": "2026-01-02T00:00:00Z", "prompt": "Again", "error": {"message": "New"}},
            {"created_at": "2026-01-01T00:00:00Z", "prompt": "Fix", "error": {"message": "Old"}},
        ]
        seen = agent.read(remote.id)
        assert (seen.prompt, seen.failure) == ("Fix", "New")

    def test_the_pull_request_is_the_one_with_the_artifacts_id(self, agent, github, remote):
        github.add_issue(REPO, "It takes number 1")
        remote.complete()
        github.open_pull(REPO, head=remote.head_branch, base="trunk")
        pull = agent.read(remote.id).pull_request
        assert (pull.url, pull.title) == (f"https://github.com/{REPO}/pull/2", "Fix the cart")

    @pytest.mark.parametrize("kept", ["pull", "branch"])
    def test_either_artifact_alone_leads_to_it(self, agent, remote, kept):
        remote.complete()
        data = {"pull": {"id": remote.pull.id}, "branch": {"head_ref": remote.head_branch}}[kept]
        remote.overrides = {"artifacts": [{"type": kept, "data": data}], "sessions": []}
        assert agent.read(remote.id).pull_request.url == remote.pull.url

    def test_an_old_pull_request_from_the_same_branch_is_not_it(self, agent, github, clock):
        github.open_pull(REPO, head="fix").merge()
        clock(60)
        remote = github.add_session(create_pull_request=False)
        remote.head_branch = "fix"
        remote.complete()
        assert agent.read(remote.id).pull_request is None

    def test_a_repository_given_only_by_id_is_looked_up(self, agent, remote):
        remote.complete()
        remote.overrides = {"url": None, "html_url": "javascript:alert(1)"}
        seen = agent.read(remote.id)
        assert (seen.repo, seen.pull_request.url) == (REPO, remote.pull.url)
        assert seen.url == f"https://github.com/copilot/tasks/{remote.id}"

    @pytest.mark.parametrize(
        ("code", "error", "words"),
        [
            (503, ServerError, "503"),
            (403, ClientError, "permission"),
            (404, ClientError, "may not"),
        ],
    )
    def test_an_unreadable_pull_request_holds_back_only_the_completion(
        self, agent, github, remote, code, error, words
    ):
        remote.open_draft()
        github.inject(Status(code), on="list_pulls", times=None)
        assert agent.read(remote.id).state == State.RUNNING
        remote.complete()
        with pytest.raises(error, match=words):
            agent.read(remote.id)
        github.heal()
        assert agent.read(remote.id).pull_request.url == remote.pull.url

    def test_a_completion_waits_for_its_pull_request_to_be_listed(self, agent, remote):
        remote.complete()
        remote.repo.pulls.clear()
        with pytest.raises(AgentError, match="does not list it yet"):
            agent.read(remote.id)

    def test_a_vanished_task_is_not_found(self, agent, remote):
        remote.vanish()
        assert glance(agent, remote) == {}
        with pytest.raises(NotFound):
            agent.read(remote.id)


class TestLists:
    def test_a_glance_leaves_a_new_draft_to_one_read(self, agent, github, remote):
        remote.open_draft()
        assert glance(agent, remote) == {}
        agent.read(remote.id)
        before = github.count()
        assert glance(agent, remote)[remote.id].pull_request.url == remote.pull.url
        assert github.count() == before + 1

    def test_a_draft_that_may_not_be_read_is_not_asked_for_every_round(self, agent, github, remote):
        remote.open_draft()
        github.forbid("list_pulls")
        agent.read(remote.id)
        assert glance(agent, remote)[remote.id].state == State.RUNNING

    def test_a_glance_pages_only_while_that_is_cheaper_than_reading(self, agent, github):
        oldest = [github.add_session() for _ in range(3)]
        for _ in range(100):
            github.add_session()
        assert (len(glance(agent, *oldest)), github.count()) == (3, 2)
        assert (glance(agent, oldest[0]), github.count()) == ({}, 3)

    def test_the_list_is_newest_first_and_ends_with_the_archive(self, agent, github):
        archived, broken, *others = [github.add_session() for _ in range(103)]
        archived.archive()
        broken.overrides["created_at"] = "yesterday"
        pages = [agent.list_sessions()]
        while token := pages[-1].next_token:
            pages.append(agent.list_sessions(token=token))

        listed = [session for page in pages for session in page.sessions]
        assert [s.id for s in listed] == [t.id for t in (*reversed(others), archived)]
        assert [s.id for s in listed if s.archived] == [archived.id]
        [problem] = [problem for page in pages for problem in page.problems]
        assert "tasks[1].created_at" in problem


class TestFind:
    def test_it_finds_ours_once_the_prompt_shows(self, agent, github, task, remote, clock):
        sent_at = now()
        github.add_session(f"{task.prompt}\nThat was a quotation.")
        assert agent.find(task, sent_at=sent_at) is None
        clock(github.session_delay + 1)
        assert agent.find(task, sent_at=sent_at).id == remote.id

    def test_it_looks_in_the_archive(self, agent, task, remote):
        remote.complete()
        remote.archive()
        assert agent.find(task, sent_at=now()).id == remote.id

    def test_it_reads_only_tasks_created_near_the_request(self, agent, github, task):
        github.add_session(created_at=now() - timedelta(hours=1)).work()
        assert (agent.find(task, sent_at=now()), github.count("get_session")) == (None, 0)

    def test_it_rules_out_a_few_at_a_time_and_each_once(self, agent, github, task):
        for _ in range(12):
            github.add_session("Someone else's").work()
        for reads in (5, 10):
            with pytest.raises(AgentError, match="still looking"):
                agent.find(task, sent_at=now())
            assert github.count("get_session") == reads
        for _ in range(2):
            assert (agent.find(task, sent_at=now()), github.count("get_session")) == (None, 12)

    def test_tasks_with_no_prompt_yet_take_turns_and_hide_no_other(self, agent, github, task):
        github.session_delay, sent_at = 3600, now()
        for _ in range(7):
            github.add_session(state="queued", created_at=sent_at)
        ours = github.add_session(task.prompt, created_at=sent_at + timedelta(seconds=5))
        with pytest.raises(AgentError, match="still looking"):
            agent.find(task, sent_at=sent_at)
        assert github.count("get_session") == 5
        assert agent.find(task, sent_at=sent_at).id == ours.id

    def test_one_that_ended_with_no_prompt_is_ruled_out_after_a_while(
        self, agent, github, task, clock
    ):
        github.add_session(state="cancelled").overrides["sessions"] = []
        for wait, reads in [(0, 1), (180, 2), (180, 2)]:
            clock(wait)
            assert (agent.find(task, sent_at=now()), github.count("get_session")) == (None, reads)

    def test_what_one_search_ruled_out_another_can_find(self, agent, task, remote):
        remote.work()
        assert agent.find(replace(task, marker="another marker"), sent_at=now()) is None
        assert agent.find(task, sent_at=now()).id == remote.id

    def test_a_long_queued_task_leaves_it_in_doubt(self, agent, github, task, remote, clock):
        github.session_delay = 3600
        clock(900)
        with pytest.raises(AgentError, match="may be this one"):
            agent.find(task, sent_at=remote.created_at)

    def test_a_malformed_entry_leaves_it_in_doubt(self, agent, task, remote):
        remote.overrides["state"] = 7
        with pytest.raises(InvalidResponse, match=r"tasks\[0\].state"):
            agent.find(task, sent_at=now())
