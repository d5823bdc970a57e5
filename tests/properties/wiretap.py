"""Stands between the product and the network: sees each request, and can act while it is out."""

import json
import re
from datetime import timedelta
from functools import partial

import httpx
from django.db import connection
from django.utils import timezone

from backlog.connections.jobs import RunnerAgent
from backlog.models import AgentSession, EgressConsent, Installation
from backlog.simulator.runner.job import Job
from backlog.states import Phase, Status

CREATE = re.compile(r"/v1alpha/sessions|/v1/agents|/agents/repos/.+/tasks")
STEER = re.compile(r".*/([^/]+)(?::sendMessage|:approvePlan|[:/]unarchive|/runs)")
APPROVE = re.compile(r".*/([^/]+):approvePlan")
MARKER = re.compile(r"reference: ([0-9a-f-]{36})")


class Crash(BaseException):
    """The process died. Nothing in the product may catch this."""


class Wiretap:
    def __init__(self, agents, patch):
        self.agents = agents
        # Kept rather than raised, since the product would catch an error in the midst of a call.
        self.broken_promises = []
        self.interruption = None
        self.interrupted_at = None
        # Each plan that has been on the page from which someone chose Approve.
        self.plans_read = []
        self._depth = len(connection.atomic_blocks)
        # Nothing here uses TLS, and loading certificates is the dearest part of a new client.
        patch.setattr(httpx, "Client", partial(httpx.Client, verify=False))
        send = httpx.HTTPTransport.handle_request
        patch.setattr(
            httpx.HTTPTransport,
            "handle_request",
            lambda transport, request: self._pass_on(request, lambda: send(transport, request)),
        )
        for name in ("create", "send_message", "approve_plan", "stop"):
            patch.setattr(RunnerAgent, name, self._tapped(getattr(RunnerAgent, name)))
        patch.setattr(Job, "obey", self._overheard(Job.obey))

    def interrupt(self, act, *, writes_only, delivered):
        """Do `act` during the next request: before the agent has it, or once it has answered."""
        self.interruption = act, writes_only, delivered

    def _pass_on(self, request, send):
        faults = self._faults_of(request)
        self.broken_promises += [f"{request.method} {request.url.path} {each}" for each in faults]
        return self._perhaps_interrupted(send, writes=request.method != "GET")

    def _tapped(self, call):
        """What is asked of runners is written to a job, and never meets the network."""

        def tapped(agent, subject, *more):
            faults = []
            if call.__name__ == "create":
                session = AgentSession.objects.get(marker=subject.marker)
                faults = [*self._faults_of_egress(session), *self._faults_of_create(session)]
            elif call.__name__ != "stop" and not self.was_just_interrupted:
                faults = self._faults_of_egress(AgentSession.objects.get(remote_id=subject))
            self.broken_promises += [f"A runner's {call.__name__} {each}" for each in faults]
            return self._perhaps_interrupted(lambda: call(agent, subject, *more), writes=True)

        return tapped

    def _overheard(self, obey):
        def overheard(job, instruction):
            if instruction["approves"]:
                self.broken_promises += self._faults_of_approval(job.id)
            obey(job, instruction)

        return overheard

    def _perhaps_interrupted(self, send, *, writes):
        act, writes_only, delivered = self.interruption or (None, False, False)
        if act is None or (writes_only and not writes):
            return send()
        self.interruption, self.interrupted_at = None, timezone.now()
        response = send() if delivered else None
        act()
        return response if delivered else send()

    def _faults_of(self, request):
        if len(connection.atomic_blocks) > self._depth:
            yield "was sent inside a transaction"
        if request.method != "POST":
            return
        if match := APPROVE.fullmatch(request.url.path):
            yield from self._faults_of_approval(match[1])
        if CREATE.fullmatch(request.url.path):
            session = AgentSession.objects.get(marker=MARKER.search(request.content.decode())[1])
            # A follow-up looks its pull request up first, and may have been overtaken since.
            if not ("head_ref" in json.loads(request.content) and self.was_just_interrupted):
                yield from self._faults_of_egress(session)
                yield from self._faults_of_create(session)
        elif (match := STEER.fullmatch(request.url.path)) and not self.was_just_interrupted:
            yield from self._faults_of_egress(AgentSession.objects.get(remote_id=match[1]))

    @property
    def was_just_interrupted(self):
        return self.interrupted_at == timezone.now()

    def _faults_of_approval(self, task_id):
        plan, proposed_at = self.agents.plans[task_id]
        # Jules approves whichever plan is there, so one that comes after our look cannot be helped.
        if proposed_at != timezone.now() and not any(plan in text for text in self.plans_read):
            yield f"approved “{plan}”, which nobody had read"

    def _faults_of_egress(self, session):
        consent = EgressConsent.objects.filter(repository=session.repository, agent=session.agent)
        if session.repository and not consent.exists():
            yield "was sent without consent"
        if not session.account.enabled:
            yield "was sent to an agent that is switched off"

    def _faults_of_create(self, session):
        if session.phase != Phase.SENDING or session.attempted_at is None:
            yield "was sent before its attempt was recorded"
        if not session.sender.is_active:
            yield "was sent for someone who is deactivated"
        if session.item and not session.pull_request_url:
            if session.item.repository != session.repository:
                yield "was sent for another repository than its item's"
            for blocker in session.item.blocked_by.all():
                archived = blocker.status == Status.ARCHIVED
                if (blocker.previous_status if archived else blocker.status) != Status.DONE:
                    yield "was sent ahead of its blocker"
        # Caps are judged as a slot is taken. One taken earlier stands, even if they have shrunk.
        if session.phase_since == timezone.now() and not self.was_just_interrupted:
            yield from self._faults_of_claim(session)

    def _faults_of_claim(self, session):
        account, yesterday = session.account, timezone.now() - timedelta(days=1)
        if session.queued_at and Installation.load().queue_paused_at:
            yield "left a paused queue"
        if account.sessions.holding_a_slot().count() > account.max_concurrent:
            yield "was sent past the concurrent cap"
        if cloud := self.agents.clouds.get(session.agent):
            ours = [task for task in cloud.sessions if MARKER.search(task.prompt)]
            started = sum(task.created_at > yesterday and not task.vanished for task in ours)
        else:
            started = account.sessions.filter(attempted_at__gt=yesterday, remote_id__gt="").count()
        if started >= account.max_daily:
            yield "was sent past the daily cap"
