"""The simulated runner on a bad line, with the switches that the other simulators have."""

from contextlib import suppress

from django.test import Client

from backlog.core.actors import Actor
from backlog.fleet.runners import add_runner
from backlog.models import EgressConsent
from backlog.simulator.runner import RunnerSimulator

AGENT = "claude"


class CutOff(Exception):
    """A call, or its answer, was lost."""


class Runner:
    """Its jobs move in silence, and the board hears of that at the next `call_in`."""

    def __init__(self, github):
        token = add_runner(actor=Actor.shell(), name="build-box")
        self.client = Client(headers={"Authorization": f"Bearer {token}"})
        self.simulator = RunnerSimulator(self._post, [AGENT], github=github)
        self.simulator.silent = True
        self.is_down = False
        self.losses = []  # For each of the next calls, whether the board gets it first.
        self.broken_promises = []

    @property
    def sessions(self):
        return list(self.simulator.jobs.values())

    def call_in(self):
        if self.is_down or not self.simulator.silent:  # It makes one call at a time.
            return
        self.simulator.silent = False
        try:
            with suppress(CutOff):
                self.simulator.check_in()
        finally:
            self.simulator.silent = True

    @property
    def is_calling(self):
        return not self.simulator.silent

    def stop(self):
        self.is_down = True

    def recover(self):
        self.is_down, self.losses = False, []
        self.simulator.slots = RunnerSimulator.slots
        self.simulator.problem = ""

    def _post(self, path, body):
        arrives = self.losses.pop(0) if self.losses else None
        if arrives is False:
            raise CutOff
        answer = self.client.post(path, body, content_type="application/json")
        if arrives:
            raise CutOff
        orders = answer.json() if answer.content else None
        for assignment in (orders or {}).get("start", ()):
            consent = EgressConsent.objects.filter(repository__name=assignment["repo"], agent=AGENT)
            if not consent.exists():
                self.broken_promises.append(f"{assignment['job']} was handed over without consent")
        return answer.status_code, orders
