"""The board's side of runners, through its real routes."""

import pytest
from django.test import Client

from backlog.admin import roles
from backlog.admin.agents import add_agent, cap_spend, set_caps, set_enabled, set_recipient
from backlog.admin.repositories import configure_repository
from backlog.admin.restore import allow_for_lost_time
from backlog.agents.registry import PROFILES
from backlog.core.refusals import AgentRefused, Conflict, ConsentRequired, Invalid
from backlog.fleet import runners
from backlog.models import Activity, AgentAccount, EgressConsent, Job, Repository, Runner
from backlog.runner import messages
from backlog.sessions import checks
from backlog.sessions.consent import grant_consent, revoke_consent
from backlog.sessions.dispatch import dispatch_item
from backlog.sessions.steer import approve_plan, send_message
from backlog.sessions.stop import stop_session
from backlog.simulator.faults import Drop, Status
from backlog.simulator.runner import Refused, RunnerSimulator
from tests.conftest import REPO
from tests.looks import fresh, standing, wait_of


def poster(token):
    def post(path, body):
        headers = {"Authorization": f"Bearer {token}"}
        answer = Client().post(path, body, "application/json", headers=headers)
        return answer.status_code, answer.json() if answer.content else None

    return post


@pytest.fixture
def start(admin):
    """`start(NAME)` gives a runner that has checked in."""
    set_enabled(actor=admin, agent="claude", enabled=True)

    def start_(name, *, owner="", hosts=None, sandboxed=True, agent="claude"):
        runner = RunnerSimulator(
            poster(runners.add_runner(actor=admin, name=name, owner=owner)), []
        )
        runner.offer(agent, hosts)
        runner.sandboxed = sandboxed
        runner.check_in()
        return runner

    return start_


@pytest.fixture
def runner(start, admin):
    started = start("first")
    grant_consent(actor=admin, repo=REPO, agent="claude")
    return started


@pytest.fixture
def send(member, make_item):
    def send_(actor=member, agent="claude", **options):
        return dispatch_item(actor=actor, item_id=make_item().pk, agent=agent, **options)

    return send_


@pytest.fixture
def session(runner, send):
    return send()


@pytest.fixture
def job(runner, session):
    return runner.sessions[-1]


class TestConsent:
    def test_it_names_the_vendor_and_the_hosts(self, start, send):
        start("first", hosts=["api.anthropic.com", "pypi.example"])
        with pytest.raises(ConsentRequired, match=r"Anthropic.*anthropic\.com and pypi\.example"):
            send()

    @pytest.mark.parametrize("wider", [{"hosts": ["other.example"]}, {"sandboxed": False}])
    def test_a_wider_runner_gets_nothing_until_it_is_given_again(
        self, start, runner, send, admin, wider
    ):
        other = start("second", **wider)
        send()
        assert (len(other.sessions), len(runner.sessions)) == (0, 1)

        runner.leave()
        with pytest.raises(ConsentRequired):
            send()
        grant_consent(actor=admin, repo=REPO, agent="claude")
        send()
        [job] = other.sessions
        assert job.assignment["may_be_unconfined"] == ("sandboxed" in wider)

    def test_a_runner_that_widens_after_the_dispatch_cannot_claim_it(self, runner, session, tick):
        runner.offer("claude", ["api.anthropic.com", "other.example"])
        assert runner.sessions == []
        tick()
        assert "consent" in fresh(session).problem

    def test_before_any_runner_it_names_the_vendors_own_host(self, start, admin, send):
        assert grant_consent(actor=admin, repo=REPO, agent="claude").hosts == ["api.anthropic.com"]
        runner = start("first")
        send()
        assert len(runner.sessions) == 1

    def test_revoking_ends_what_no_runner_has_claimed(self, runner, session, admin):
        revoke_consent(actor=admin, repo=REPO, agent="claude")
        assert runner.sessions == []
        assert standing(session) == ("failed", "ready")
        assert "revoked" in fresh(session).note

    def test_revoking_ends_a_claim_whose_answer_was_lost(self, runner, session, admin, tick):
        runner.post("/runner/v1/check-in", runner._standing())
        assert Job.objects.claimed().exists()

        revoke_consent(actor=admin, repo=REPO, agent="claude")

        assert runner.sessions == []
        tick()
        assert standing(session) == ("failed", "ready")
        assert "revoked" in fresh(session).note

    def test_another_recipient_needs_new_consent(self, admin):
        with pytest.raises(Invalid, match="recipient"):
            set_enabled(actor=admin, agent="opencode", enabled=True)
        set_recipient(actor=admin, agent="opencode", recipient="Mistral")
        grant_consent(actor=admin, repo=REPO, agent="opencode")
        set_recipient(actor=admin, agent="opencode", recipient="Mistral")
        assert EgressConsent.objects.exists()
        set_recipient(actor=admin, agent="opencode", recipient="Another vendor")
        assert not EgressConsent.objects.exists()


class TestClaims:
    def test_one_runner_gets_a_job_and_no_more_than_its_slots(self, start, runner, send):
        other, runner.slots = start("second"), 1
        send(), send()
        assert (len(runner.sessions), len(other.sessions)) == (1, 1)
        assert runner.sessions[0].id != other.sessions[0].id

    def test_a_claim_whose_answer_was_lost_is_repeated_to_the_same_runner(
        self, start, runner, session
    ):
        runner.post(messages.CHECK_IN, runner._standing())
        assert start("second").sessions == []
        assert [job.claim.number for job in runner.sessions] == [1]

    def test_a_copied_token_is_refused_while_the_first_is_alive(self, runner, job, session, tick):
        copy = RunnerSimulator(runner.post)
        with pytest.raises(Refused, match="409"):
            copy.check_in()
        runner.leave()
        assert copy.sessions == []
        tick()
        assert standing(session) == ("failed", "ready")

    def test_a_personal_runner_works_only_for_its_owner(self, start, send, admin, member):
        runner = start("laptop", owner="admin")
        grant_consent(actor=admin, repo=REPO, agent="claude")
        with pytest.raises(checks.NoRunner):
            send(member)
        theirs, ours = send(member, queue=True), send(admin)
        assert [job.id for job in runner.sessions] == [ours.remote_id]
        assert "personal" in wait_of(theirs.item).text
        assert "this person" not in wait_of(theirs.item).text
        with pytest.raises(Conflict, match="personal"):
            send_message(actor=member, session_id=ours.pk, message="Also do mine")
        runner.sessions[0].complete()
        with pytest.raises(checks.NoRunner):
            send_message(actor=member, session_id=ours.pk, message="Also do mine")

    def test_queued_work_waits_for_a_runner(self, runner, send, tick):
        runner.leave()
        session = send(queue=True)
        tick()
        assert "dispatcher runner start" in wait_of(session.item).text
        runner.silent = False
        runner.check_in()
        tick()
        assert len(runner.sessions) == 1

    def test_it_carries_the_repositorys_settings(self, runner, send, admin):
        configure_repository(
            actor=admin,
            repo=REPO,
            instructions="",
            review_limit=None,
            default_agent="claude",
            default_model="opus",
            setup_command="npm ci",
            check_command="npm test",
        )
        send(), send(model="haiku")
        first, second = (job.assignment for job in runner.sessions)
        assert (first["setup_command"], first["check_command"]) == ("npm ci", "npm test")
        assert (first["model"], second["model"]) == ("opus", "haiku")

    def test_a_restored_board_does_not_offer_what_may_have_run(self, runner, session, admin, tick):
        allow_for_lost_time(actor=admin)
        assert runner.sessions == []
        tick()
        assert standing(session) == ("failed", "ready")


class TestAccess:
    def test_removal_ends_its_token_and_its_work(self, runner, job, session, admin, tick):
        runners.remove_runner(actor=admin, runner_id=Runner.objects.get().pk)
        with pytest.raises(Refused, match="401"):
            job.say("Still here")
        tick()
        assert standing(session) == ("failed", "ready")
        assert "removed" in fresh(session).note

    def test_removing_a_silent_one_shows_with_no_poll(self, runner, job, session, admin, tick):
        runner.leave()
        tick()
        assert "not answering" in fresh(session).problem
        runners.remove_runner(actor=admin, runner_id=Runner.objects.get().pk)
        assert (standing(session), fresh(session).problem) == (("failed", "ready"), "")

    def test_deactivating_a_person_removes_their_runners(self, start, admin, member):
        start("laptop", owner="member")
        roles.deactivate(actor=admin, name="member")
        assert not Runner.objects.exists()

    def test_a_token_reaches_only_its_own_jobs(self, start, job, session):
        report = {"job": job.id, "claim": 1, "number": 9, "stage": "finished"}
        start("second").post(messages.REPORT, report)
        assert Job.objects.get().is_claimed

    def test_a_message_of_the_wrong_shape_names_its_field(self, runner):
        status, answer = runner.post(messages.REPORT, {"job": "1"})
        assert (status, "job" in answer["problem"]) == (400, True)


class TestReports:
    def test_news_reaches_the_session_with_no_poll(self, job, session):
        job.work(command="make test", output="ok\0", patch="the diff\n")
        job.list_todo(["Read", "Write"], done=1)
        job.spend(1200, 0.25, "opus")
        job.ask("Which?", ["Euros", "Pounds"])
        session = fresh(session)
        assert (session.phase, session.patch.diff) == ("needs_reply", "the diff\n")
        assert (session.branch, session.model) == ("main", "opus")
        assert (session.tokens, session.cost_usd) == (1200, 0.25)
        assert [step["status"] for step in session.todo] == ["completed", "in_progress"]
        assert session.activities.last().choices == ["Euros", "Pounds"]
        assert Job.objects.get().log == []

    def test_a_repeated_report_is_logged_once(self, runner, job):
        entry = {"kind": "agent_message", "text": "Hello"}
        report = {"job": job.id, "claim": 1, "number": 1, "stage": "working", "entries": [entry]}
        assert [runner.post(messages.REPORT, report)[0] for _ in range(2)] == [204, 204]
        assert Activity.objects.count() == 1

    def test_a_report_that_crosses_an_approval_does_not_undo_it(self, runner, job, session, member):
        job.propose_plan()
        approve_plan(actor=member, session_id=session.pk)
        job.spend(10)
        assert fresh(session).phase == "running"
        assert runner.sessions[0].approved

    def test_a_message_that_crosses_the_ending_becomes_a_follow_up(
        self, runner, job, session, member
    ):
        job.work()
        send_message(actor=member, session_id=session.pk, message="Add a test")
        job.complete()
        assert fresh(session).is_open
        assert (runner.sessions[0].messages, job.claim.number) == (["Add a test"], 2)

    def test_an_ending_that_crosses_a_stop_opens_nothing(self, job, session, member, github, tick):
        stop_session(actor=member, session_id=session.pk)
        job.complete()
        tick()
        assert (standing(session), github.pulls) == (("stopped", "ready"), [])


class TestSilence:
    def test_its_task_ends_and_is_never_handed_on(
        self, start, runner, job, session, clock, tick, settings
    ):
        job.work()
        other, runner.silent = start("second"), True
        clock(60)
        other.check_in()
        tick()
        assert (fresh(session).phase, "not answering" in fresh(session).problem) == (
            "running",
            True,
        )
        settings.UNREACHABLE_SECONDS = 10
        tick(4)
        assert standing(session) == ("failed", "ready")
        assert other.sessions == []

        job.complete()
        runner.silent = False
        runner.check_in()
        assert standing(session) == ("done", "review")

    def test_a_task_that_was_given_up_on_never_starts(self, runner, session, settings, tick):
        settings.UNREACHABLE_SECONDS = 10
        runner.leave()
        tick(5)
        assert standing(session) == ("failed", "ready")
        runner.silent = False
        assert runner.sessions == []

    def test_a_stop_reaches_it_when_it_is_back(self, runner, job, session, member):
        runner.leave()
        assert "offline" in stop_session(actor=member, session_id=session.pk).note
        runner.silent = False
        assert runner.sessions[0].state == "stopped"

    def test_a_follow_up_waits_for_its_own_runner_unless_that_is_gone(
        self, start, runner, job, session, member
    ):
        other = start("second")
        job.complete()
        runner.check_in()
        send_message(actor=member, session_id=session.pk, message="Add a test")
        assert other.sessions == []
        Runner.objects.filter(name="first").update(online=False)
        assert other.sessions[0].messages == ["Add a test"]


class TestSpending:
    def test_each_claim_gets_what_is_left(self, runner, job, session, admin, member):
        cap_spend(actor=admin, agent="claude", cost_usd=2, tokens=None)
        for spent in (0.5, 1.5):
            job.spend(100, spent)
            job.complete()
            if spent == 0.5:
                send_message(actor=member, session_id=session.pk, message="More")
                assert runner.sessions[0].assignment["cost_limit_usd"] == 1.5
        assert (fresh(session).cost_usd, fresh(session).tokens) == (2, 200)
        with pytest.raises(AgentRefused, match=r"cap of \$2\.00"):
            send_message(actor=member, session_id=session.pk, message="Yet more")
        assert standing(session) == ("done", "review")

    def test_a_queued_task_backs_off_on_a_quota_error(self, runner, send, tick):
        session = send(queue=True)
        for rest in (60, 120):
            runner.sessions[0].fail("Out of credit.", blame="quota")
            assert standing(session) == ("waiting", "ready")
            assert "Out of credit" in wait_of(session.item).text
            for _ in range(rest // 5 - 1):
                tick()
                assert runner.sessions[0].is_over
            tick(2)
        runner.sessions[0].complete()
        assert standing(session) == ("done", "review")
        assert AgentAccount.load("claude").queue_setbacks == 0

    def test_a_direct_dispatch_fails_on_one(self, job, session):
        job.fail("Out of credit.", blame="quota")
        assert (standing(session), fresh(session).note) == (("failed", "ready"), "Out of credit.")

    def test_a_broken_runner_does_not_fail_the_whole_queue(self, runner, send, admin, tick):
        set_caps(actor=admin, agent="claude", concurrent=1)
        first, second = send(queue=True), send(queue=True)
        runner.sessions[0].fail("The key was rejected.", blame="runner")
        tick()
        assert (fresh(first).phase, fresh(second).phase) == ("failed", "waiting")


class TestPullRequest:
    def test_it_holds_the_summary_and_the_check(self, github, job, session):
        job.check()
        job.complete(summary="Rounded the total.")
        [pull] = github.pulls
        assert (pull.head, pull.base, pull.draft) == (job.head_branch, "trunk", False)
        assert "Rounded the total." in pull.body
        assert "check passed" in pull.body
        assert (standing(session), fresh(session).note) == (("needs_review", "review"), "")

    def test_a_failing_check_makes_it_a_draft(self, github, job, session):
        job.check(passes=False)
        job.complete()
        assert github.pulls[0].draft
        assert "still fails" in fresh(session).note

    @pytest.mark.parametrize("after", [False, True])
    @pytest.mark.parametrize("fault", [Drop(), Status(502)], ids=repr)
    def test_it_is_opened_once_whatever_is_lost(self, github, job, session, tick, fault, after):
        github.inject(fault, on="open_pull", after=after)
        job.complete()
        assert standing(session) == ("running", "in_progress")
        tick(2)
        assert github.count("open_pull") == (1 if after else 2)
        assert [pull.url for pull in github.pulls] == [fresh(session).pull_request_url]
        assert standing(session) == ("needs_review", "review")

    def test_an_outage_ends_with_the_branch(self, github, job, session, settings, tick):
        settings.UNCONFIRMED_SECONDS = 10
        github.inject(Status(502), on="open_pull", times=None)
        job.complete()
        tick(4)
        assert standing(session) == ("done", "review")
        assert fresh(session).compare_url

    @pytest.mark.parametrize("token", ["none", "read-only"])
    def test_without_a_token_that_can_there_is_a_link(self, request, runner, send, token):
        if token == "read-only":
            request.getfixturevalue("github").inject(Status(403), on="open_pull")
        session = send(branch="dev")
        job = runner.sessions[0]
        job.complete()
        assert standing(session) == ("done", "review")
        assert "token" in fresh(session).note
        link = f"https://github.com/{REPO}/compare/dev...{job.head_branch}?expand=1"
        assert fresh(session).compare_url == link

    def test_no_change_gives_the_last_words_and_no_branch(self, github, job, session):
        job.propose_plan()
        job.complete(patch="", summary="It already works.")
        assert standing(session) == ("done", "review")
        assert "It already works." in fresh(session).note
        assert (fresh(session).head_branch, github.pulls) == ("", [])

    def test_a_follow_up_on_a_closed_one_opens_another(
        self, github, runner, job, session, member, clock, tick
    ):
        job.complete()
        github.pulls[0].close()
        clock(60)
        runner.check_in()
        tick(2)
        send_message(actor=member, session_id=session.pk, message="Try again")
        runner.sessions[0].complete()
        assert fresh(session).pull_request_url == github.pulls[1].url
        assert standing(session) == ("needs_review", "review")


class TestRevising:
    @pytest.fixture
    def pull(self, github, job, tick):
        job.check(passes=False)
        job.complete(summary="Rounded the total.")
        tick()
        return github.pulls[0]

    @pytest.fixture
    def follow_up(self, runner, job, session, member):
        def follow_up_(summary, *, fixes=True):
            runner.check_in()
            send_message(actor=member, session_id=session.pk, message="More")
            runner.check_in()
            if fixes:
                job.check()
                job.complete(summary=summary)
            else:
                job.complete(patch="", summary=summary)

        return follow_up_

    def test_a_follow_up_that_changes_nothing_leaves_it_alone(
        self, github, pull, session, follow_up
    ):
        follow_up("Yes, it does.", fixes=False)
        assert fresh(session).pull_request_description == "Rounded the total."
        assert "still fails" in fresh(session).note
        assert github.count("edit_pull") == 0

    def test_a_check_that_comes_to_pass_is_told_until_the_draft_is_lifted(
        self, github, pull, session, follow_up, clock, tick
    ):
        pull.body = f"Before.\n{pull.body}\nAfter.".replace("\n", "\r\n")
        follow_up("Fixed the test.")
        assert "Rounded the total.\n\nFixed the test." in pull.body
        assert ("check passed" in pull.body, "still fails" in pull.body) == (True, False)
        assert (pull.body[:9], pull.body[-8:]) == ("Before.\r\n", "\r\nAfter.")
        assert "is still a draft" in fresh(session).note

        pull.ready()
        clock(60)
        tick()
        assert (standing(session), fresh(session).note) == (("needs_review", "review"), "")

    def test_a_part_that_a_person_has_edited_is_theirs(self, pull, follow_up):
        pull.body = pull.body.replace("the total", "the total, downwards")
        follow_up("Fixed the test.")
        assert "downwards" in pull.body
        assert ("Fixed the test" in pull.body, "check passed" in pull.body) == (False, True)

    def test_a_title_that_stood_for_a_draft_is_put_right(self, github, job, follow_up):
        github.find_repo(REPO).has_drafts = False
        job.check(passes=False)
        job.complete()
        assert github.pulls[0].title.startswith("[Draft]")
        follow_up("Fixed the test.")
        assert github.pulls[0].title == "Fix the cart total"

    @pytest.mark.parametrize("after", [False, True])
    def test_the_edit_is_owed_until_it_is_made(self, github, pull, session, follow_up, tick, after):
        github.inject(Status(502), on="edit_pull", after=after)
        follow_up("Fixed the test.")
        tick(2)
        assert github.count("edit_pull") == (1 if after else 2)
        assert pull.body.count("Fixed the test.") == 1
        assert standing(session) == ("needs_review", "review")

    def test_a_refused_edit_is_told(self, github, pull, session, follow_up):
        github.inject(Status(403), on="edit_pull")
        follow_up("Fixed the test.")
        assert standing(session) == ("needs_review", "review")
        assert "out of date" in fresh(session).note


class TestOtherAgents:
    def test_an_admin_can_add_any(self, start, admin, send):
        add_agent(actor=admin, name="Goose", label="Goose", recipient="Block")
        set_enabled(actor=admin, agent="goose", enabled=True)
        runner = start("first", agent="goose")
        with pytest.raises(ConsentRequired, match="Block"):
            send(agent="goose")
        grant_consent(actor=admin, repo=REPO, agent="goose")
        session = send(agent="goose")
        runner.sessions[0].work()
        assert fresh(session).badge == "Goose: Running"

    @pytest.mark.parametrize(
        ("name", "label"), [("claude", "Mine"), ("github", "Mine"), ("a b", "Mine"), ("x", "codex")]
    )
    def test_it_cannot_pass_for_another(self, admin, name, label):
        with pytest.raises(Invalid):
            add_agent(actor=admin, name=name, label=label, recipient="Someone")

    def test_a_retired_agents_work_ends_with_a_reason(
        self, dispatch, queue, make_item, monkeypatch, settings, tick, member
    ):
        running, stopped = dispatch(make_item()), dispatch(make_item())
        AgentAccount.objects.update(max_concurrent=2)
        [waiting] = queue(make_item())
        Repository.objects.update(default_agent="jules")
        monkeypatch.delitem(PROFILES, "jules")
        settings.UNREACHABLE_SECONDS = 10
        stop_session(actor=member, session_id=stopped.pk)
        tick(5)
        assert (fresh(running).badge, fresh(stopped).badge) == ("Jules: Failed", "Jules: Stopped")
        assert "no longer" in fresh(running).note
        assert "no longer" in wait_of(waiting.item).text
