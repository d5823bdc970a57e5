from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.models import Session as SignIn
from django.utils import timezone

from backlog import tasks
from backlog.items.once import create_item, create_session
from backlog.models import AccessLink, BacklogItem, Notice, Receipt
from backlog.people.passwords import LIFETIME, issue_link
from dispatcher.celery import app


def test_beat_runs_it():
    scheduled = {entry["task"] for entry in app.conf.beat_schedule.values()}
    assert tasks.remove_expired.name in scheduled


def test_sign_ins_and_links_go_once_they_have_expired(client, member, clock):
    client.force_login(member.user)
    issue_link(AccessLink.Purpose.RESET, user=member.user)

    def left_after(wait):
        clock(wait)
        tasks.remove_expired()
        return SignIn.objects.count(), AccessLink.objects.count()

    assert left_after(LIFETIME / 2) == (1, 1)
    assert left_after(LIFETIME) == (1, 0)
    assert left_after(settings.SESSION_COOKIE_AGE) == (0, 0)


def test_a_request_id_is_kept_thirty_days_and_while_its_task_is_open(member, jules, consent, clock):
    create_item(actor=member, request_id="idle", status="ready", title="Tidy the cart")
    create_session(actor=member, request_id="working", prompt="Fix the cart", repo="acme/shop")

    def left_after(days):
        clock(timedelta(days))
        tasks.remove_expired()
        return set(Receipt.objects.values_list("request_id", flat=True))

    assert left_after(29) == {"idle", "working"}
    assert left_after(2) == {"working"}
    assert BacklogItem.objects.count() == 2


def test_an_old_notice_goes_unless_it_is_still_owed(db, clock):
    Notice.objects.create(target="delivered", payload={}, due_at=None)
    Notice.objects.create(target="owed", payload={}, due_at=timezone.now())
    clock(timedelta(days=31))
    Notice.objects.create(target="recent", payload={}, due_at=None)
    tasks.remove_expired()

    assert set(Notice.objects.values_list("target", flat=True)) == {"owed", "recent"}
