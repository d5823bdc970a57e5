import uuid
from datetime import timedelta

import pytest
from celery import Celery
from django.apps import apps
from django.utils import timezone

from backlog.core.clock import TIMERS
from backlog.core.workers import TERM, lease
from backlog.models import AgentAccount, Lease
from dispatcher.scheduler import Scheduler
from tests.looks import fresh, standing

HOUR = 3600


def test_sending_and_polling_carry_on(remote, session, dispatch, make_item, jules, clock, tick):
    tick()
    clock(-HOUR)
    remote.complete()
    second = dispatch(make_item("Another"))
    tick(2)

    assert standing(session) == ("needs_review", "review")
    assert {each.id for each in jules.sessions} == {remote.id, fresh(second).remote_id}


def test_a_pause_that_an_agent_asked_for_keeps_its_length(jules, clock, tick):
    tick()
    AgentAccount.objects.update(backoff_until=timezone.now() + timedelta(seconds=60))
    clock(-HOUR)
    tick(10)
    assert AgentAccount.load("jules").is_backing_off
    tick(4)
    assert not AgentAccount.load("jules").is_backing_off


@pytest.mark.parametrize("renewed", [False, True])
def test_a_lease_lasts_one_more_term(clock, tick, renewed):
    tick()
    Lease.objects.create(name="work", holder=uuid.uuid4(), expires_at=timezone.now() + TERM)
    clock(-HOUR)
    if renewed:
        Lease.objects.update(expires_at=timezone.now() + TERM)
    tick()
    with lease("work") as ours:
        assert not ours
    clock(TERM)
    with lease("work") as ours:
        assert ours


def test_health_waits_for_a_tick_by_the_new_time(client, clock, tick):
    tick()
    clock(-HOUR)
    assert client.get("/healthz").status_code == 503
    tick()
    assert client.get("/healthz").status_code == 200


def test_every_due_time_is_a_timer():
    due = {
        (model, field.name)
        for model in apps.get_app_config("backlog").get_models()
        for field in model._meta.fields
        if field.name.endswith(("due_at", "backoff_until", "resumes_at"))
    }
    assert due
    assert due <= {(model, field) for model, fields in TIMERS.items() for field in fields}


def test_beat_keeps_its_pace(clock):
    sent = []

    class Watched(Scheduler):
        def apply_entry(self, entry, producer=None):
            sent.append(timezone.now())

    app = Celery(broker="memory://", set_as_current=False)
    app.conf.beat_schedule = {"tick": {"task": "tick", "schedule": 5}}
    scheduler = Watched(app)

    def sent_within(seconds):
        sent.clear()
        for _ in range(seconds):
            clock(1)
            scheduler.tick()
        return len(sent)

    assert sent_within(22) == 4
    clock(-HOUR)
    assert sent_within(18) in (3, 4)
