"""Bringing a session into line with what its agent has just said."""

import logging
from collections.abc import Iterable
from dataclasses import asdict
from datetime import timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone

from backlog import limits, states
from backlog.agents.types import ActivityKind, RemoteSession, State
from backlog.core.changes import change, change_within, record
from backlog.forge.types import PullState
from backlog.models import AgentSession, EventKind, Patch, PullRequest
from backlog.queries import forge
from backlog.sessions import requeue
from backlog.sessions.lifecycle import REPORT_OF, On, move
from backlog.sessions.stop import stop_again
from backlog.states import Phase
from backlog.text.names import web_link

# These are judged only after a direct read and an activity read: lists hide plans and reasons.
ENDINGS = (State.COMPLETED, State.FAILED, State.CANCELLED)
# News that only the session's own page shows.
_PROGRESS = {"tokens", "cost_usd", "todo"}

_PHASES = {
    State.QUEUED: Phase.QUEUED,
    State.RUNNING: Phase.RUNNING,
    State.NEEDS_APPROVAL: Phase.NEEDS_APPROVAL,
    State.NEEDS_REPLY: Phase.NEEDS_REPLY,
    State.PAUSED: Phase.PAUSED,
}

ALIVE = "It turned out to be alive."
OUR_OWN_ECHOES = (ActivityKind.USER_MESSAGE, ActivityKind.PLAN_APPROVED)
STRANGERS_QUESTION_LASTS = timedelta(days=1)


class Verdict(NamedTuple):
    phase: Phase
    note: str = ""


def news_in(session: AgentSession, remote: RemoteSession) -> dict[str, Any]:
    """The fields that this answer would change."""
    told: dict[str, Any] = {
        "remote_state": remote.raw_state,
        "remote_state_unknown": remote.state == State.UNKNOWN,
        "archived": remote.archived,
        "url": session.url or web_link(remote.url),
        "head_branch": remote.head_branch or session.head_branch,
        "branch": session.branch or remote.branch,
        "model": session.model or remote.model,
        "tokens": session.tokens if remote.tokens is None else remote.tokens,
        "cost_usd": session.cost_usd if remote.cost_usd is None else remote.cost_usd,
        "todo": [asdict(step) for step in remote.todo] or session.todo,
    }
    if (pull := remote.pull_request) and _may_decide(session, pull.url):
        told["pull_request_url"] = pull.url
        if pull.url != session.pull_request_url:
            told["pull_request_id"] = None  # So that the new one is followed instead.
        told["pull_request_title"] = pull.title or session.pull_request_title
        told["pull_request_description"] = pull.description or session.pull_request_description
    return {field: value for field, value in told.items() if getattr(session, field) != value}


def _may_decide(session: AgentSession, url: str) -> bool:
    """One that is already among its others was put there by what the forge said."""
    if url == session.pull_request_url:
        return True
    return bool(forge.parse_pull_request(url)) and not session.other_pull_requests.at(url).exists()


def _keep_others(session: AgentSession, urls: Iterable[str]) -> None:
    for url in filter(forge.parse_pull_request, urls):
        if url.lower() != session.pull_request_url.lower() and _may_decide(session, url):
            session.other_pull_requests.add(PullRequest.objects.ensure(url))


def observe(session: AgentSession, remote: RemoteSession) -> None:
    if is_lagging(session, remote):
        give_up_if_overdue(session, remote)
        return
    news = news_in(session, remote)
    if news.keys() <= _PROGRESS and _stays_as_it_is(session, remote):
        if news:
            with change_within(session):
                if session.unmoved().exists():
                    session.update(**news)
        return
    with change():
        # Someone acted while we were asking, so this answer may already be out of date.
        if not session.unmoved().filter(steered_at=session.steered_at).exists():
            return
        named = [session.pull_request_url, *(each.url for each in remote.earlier_pull_requests)]
        session.update(**news, steered_at=None)
        _keep_others(session, named)
        _remark_on(session, news)
        verdict = judge(session, remote)
        if verdict and session.is_open and session.queued_at and remote.setback:
            requeue.after_setback(session, remote.setback, verdict.note)
        elif verdict:
            revival = "" if session.is_open or remote.state in ENDINGS else ALIVE
            move(session, REPORT_OF[verdict.phase], note=verdict.note or revival)
        if remote.state in ENDINGS:  # It has probably just pushed.
            PullRequest.objects.filter(sessions=session).update(due_at=timezone.now())


def _stays_as_it_is(session: AgentSession, remote: RemoteSession) -> bool:
    if session.is_steered or not session.is_open or remote.state in ENDINGS:
        return False
    verdict = judge(session, remote)
    return verdict is None or verdict.phase == session.phase


def _remark_on(session: AgentSession, news: dict[str, Any]) -> None:
    label = session.profile.label
    if "pull_request_url" in news:
        opener = "The board" if session.profile.on_runners else label
        text = f"{opener} opened pull request {session.pull_request_url}"
        record(EventKind.SESSION, text, session=session)
    if session.remote_state_unknown and "remote_state" in news:
        text = f"{label} reports a state that we do not know: {session.remote_state[:100]!r}"
        record(EventKind.SESSION, text, session=session)
        logging.getLogger(session.agent).warning("%s (session=%s)", text, session.pk)


def judge(session: AgentSession, remote: RemoteSession) -> Verdict | None:
    """Give None for a state that we do not know."""
    label = session.profile.label
    if _needs_no_answer(session, remote):
        return _judge_completion(session, remote)
    match remote.state:
        case State.UNKNOWN:
            return None
        case State.COMPLETED:
            return _judge_completion(session, remote)
        case State.FAILED:
            failure = session.activities.filter(kind=ActivityKind.FAILED).exclude(text="").last()
            reason = remote.failure or (failure.text if failure else f"{label} gave no reason.")
            # Every drawing of the board carries it, and an agent may give a whole build log.
            return Verdict(Phase.FAILED, reason[: limits.NOTE])
        case State.CANCELLED:
            return Verdict(Phase.STOPPED, f"It was cancelled at {label}.")
        case state:
            return Verdict(_PHASES[state])


def _needs_no_answer(session: AgentSession, remote: RemoteSession) -> bool:
    """A closing question is only an offer beside a pull request, and a stranger's goes stale."""
    if remote.ended_asking_at is None:
        return False
    is_stale = timezone.now() - remote.ended_asking_at > STRANGERS_QUESTION_LASTS
    return bool(session.pull_request_url) or (is_stale and not session.item_id)


def _judge_completion(session: AgentSession, remote: RemoteSession) -> Verdict:
    label = session.profile.label
    if (pull := session.pull_request) and pull.state == PullState.CLOSED:
        return Verdict(Phase.CLOSED, pull.closing_note)
    outcome = remote.outcome[: limits.NOTE]
    if session.pull_request_url:
        return Verdict(Phase.NEEDS_REVIEW, outcome)
    if outcome:
        return Verdict(Phase.DONE, outcome)
    if not (remote.patch or remote.pull_request) and _plan_is_unapproved(session):
        note = f"{label} stopped waiting for approval. Approving may still revive it."
        return Verdict(Phase.NEEDS_APPROVAL, note)
    note = f"{label} finished without a pull request."
    if remote.pull_request:
        note = f"{label} finished with a link that is not a {forge.label()} pull request."
    if Patch.objects.filter(session=session).exists():
        note += " Its patch can be downloaded."
    return Verdict(Phase.DONE, note)


def _plan_is_unapproved(session: AgentSession) -> bool:
    kinds = [ActivityKind.PLAN, ActivityKind.PLAN_APPROVED]
    if not session.require_plan_approval:
        # An agent that need not ask may simply get on with it.
        kinds.append(ActivityKind.PROGRESS)
    latest = session.activities.filter(kind__in=kinds).values_list("kind", flat=True).last()
    return latest == ActivityKind.PLAN if latest else session.phase == Phase.NEEDS_APPROVAL


def is_lagging(session: AgentSession, remote: RemoteSession) -> bool:
    """Whether this answer only repeats what the agent said before it was steered."""
    if session.steered_at is None or remote.state in (State.QUEUED, State.RUNNING):
        return False
    reactions = session.activities.filter(created_at__gt=session.steered_at)
    return _may_be_old(session, remote) and not reactions.exclude(kind__in=OUR_OWN_ECHOES).exists()


def _may_be_old(session: AgentSession, remote: RemoteSession) -> bool:
    if session.steered_from in states.WORKING:
        # It may have ended just ahead of the message, and nobody polls a session that has ended.
        return remote.state in (State.COMPLETED, State.FAILED)
    # Unarchiving for a follow-up can turn any state into this one.
    return remote.raw_state == session.remote_state or (
        remote.state == State.PAUSED and session.steered_from == Phase.STOPPED
    )


def give_up_if_overdue(session: AgentSession, remote: RemoteSession) -> None:
    assert session.steered_at
    if (timezone.now() - session.steered_at).total_seconds() < settings.UNCONFIRMED_SECONDS:
        return
    label, earlier = session.profile.label, Phase(session.steered_from)
    if earlier in states.WORKING:
        session.update(steered_at=None)  # The next answer is believed.
        return
    steering = session.events.filter(kind__in=[EventKind.APPROVED, EventKind.MESSAGE]).last()
    if remote.state == State.COMPLETED and steering and steering.kind == EventKind.APPROVED:
        note = f"The plan was approved, but {label} did not resume. Dispatch the item again."
        move(session, On.FAILS, note=note)
        return
    with change():
        if move(session, On.UNHEARD, note=f"{label} did not resume."):
            session.update(archived=remote.archived)
            if not remote.archived:
                stop_again(session, because=session.note)
