"""A script in the last release's names. Run as `dispatcher shell --command`, under either version.

It answers each line of input, a Python expression, with a line of JSON.
"""

import json
import sys
from dataclasses import replace
from datetime import timedelta

from backlog.operations import accounts, consent, dispatching, items, queueing, steering, stopping
from backlog.operations.actors import Actor
from backlog.operations.viewing import note_viewing
from celery import current_app
from django.apps import apps
from django.utils import timezone

from backlog import tasks
from backlog.agents.registry import PROFILES
from backlog.models import AgentSession, BacklogItem, PullRequest, User

REPO = "acme/shop"


def admin():
    return Actor.of(User.objects.get())


def set_up():
    for agent, profile in PROFILES.items():
        PROFILES[agent] = replace(profile, requests_per_minute=60_000, poll_gap_seconds=0)
        accounts.set_enabled(actor=admin(), agent=agent, enabled=True)
        accounts.set_caps(actor=admin(), agent=agent, concurrent=50, daily=100)
        consent.grant_consent(actor=admin(), repo=REPO, agent=agent)
    work_at_once(True)


def work_at_once(on):
    current_app.conf["CELERY_TASK_ALWAYS_EAGER"] = on
    dispatching.REFUSAL_WAIT_SECONDS = 0


def dispatch(title, agent="jules", **options):
    item = items.create_item(actor=admin(), title=title, repo=REPO, labels=["old"])
    dispatching.dispatch_item(actor=admin(), item_id=item.pk, agent=agent, **options)


def latest(title):
    return BacklogItem.objects.get(title=title).latest_session


def move(title, status):
    items.move_item(actor=admin(), item_id=latest(title).item_id, status=status)


def pause(paused):
    queueing.set_paused(actor=admin(), paused=paused)


def approve(title):
    steering.approve_plan(actor=admin(), session_id=latest(title).pk)


def say(title, message):
    steering.send_message(actor=admin(), session_id=latest(title).pk, message=message)


def stop(title):
    stopping.stop_session(actor=admin(), session_id=latest(title).pk)


def view(title):
    note_viewing(session_id=latest(title).pk)


def backdate(title, field):
    latest(title).update(**{field: timezone.now() - timedelta(hours=1)})


def tick():
    PullRequest.objects.update(due_at=timezone.now())
    tasks.tick()


def standing():
    board = BacklogItem.objects.select_related("latest_session")
    return {item.title: f"{item.latest_session.phase} in {item.status}" for item in board}


def titles(**lookups):
    return sorted(session.title for session in AgentSession.objects.filter(**lookups))


def fields():
    models = apps.get_app_config("backlog").get_models(include_auto_created=True)
    return {m.__name__: [field.attname for field in m._meta.concrete_fields] for m in models}


def rows(fields):
    return {
        model: [
            {name: getattr(row, name) for name in names}
            for row in apps.get_model("backlog", model)._base_manager.order_by("pk")
        ]
        for model, names in fields.items()
    }


def as_text(value):
    return bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)


for line in sys.stdin:
    print(json.dumps(eval(line), default=as_text), flush=True)
