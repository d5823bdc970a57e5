"""Removing what has outlived its use. Items, sessions, logs and events are never removed."""

from datetime import timedelta

from django.contrib.sessions.models import Session as SignIn
from django.utils import timezone

from backlog import states
from backlog.connections import answers
from backlog.models import AccessLink, Answer, Dismissal, Notice, Receipt, SeenTask, Upload

ANSWERS_KEPT = timedelta(days=1)
NOTICES_KEPT = timedelta(days=30)
RECEIPTS_KEPT = timedelta(days=30)
SEEN_TASKS_KEPT = timedelta(days=30)


def remove_expired() -> None:
    now = timezone.now()
    SignIn.objects.filter(expire_date__lte=now).delete()
    AccessLink.objects.filter(expires_at__lte=now).delete()
    Upload.objects.filter(created_at__lte=now - Upload.LIFETIME).delete()
    Answer.objects.filter(created_at__lt=now - ANSWERS_KEPT).delete()
    Notice.objects.filter(due_at=None, created_at__lt=now - NOTICES_KEPT).delete()
    answers.prune()
    SeenTask.objects.filter(created_at__lt=now - SEEN_TASKS_KEPT).delete()
    # Made with its item. While that has an open session, a repeat would start the task twice.
    old = Receipt.objects.filter(item__created_at__lt=now - RECEIPTS_KEPT)
    old = old.exclude(item__sessions__phase__in=states.OPEN)
    old.exclude(item__steps__sessions__phase__in=states.OPEN).delete()
    Dismissal.objects.exclude(pk__in=Dismissal.objects.standing()).delete()
