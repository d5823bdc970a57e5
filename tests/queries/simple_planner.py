"""The queue's rules at their plainest: walk every waiting session, and use no entry or index."""

from collections import Counter

from django.utils import timezone

from backlog.models import AgentSession, EgressConsent, Installation
from backlog.queries.offers import Offers
from backlog.queries.planner import reviews_due
from backlog.queries.runners import Fleet
from backlog.queries.usage import usage_of


def plan(*, front):
    """For each in order: its session, its reason, and for one in line how many are ahead."""
    waiting = AgentSession.objects.waiting().select_related("item", "repository", "account")
    sessions = list(waiting.order_by("item__priority", "item__position", "item_id"))
    paused, usable, fleet = Installation.load().queue_paused_by, Offers.load().usable, Fleet.load()
    consents = {(each.repository_id, each.agent): each for each in EgressConsent.objects.all()}
    usages = {account: usage_of(account) for account in {each.account for each in sessions}}
    in_doubt = {session.agent for session in sessions if session.attempted_at}
    reviews, in_line, now = reviews_due(), Counter(), timezone.now()

    def hold(session):
        account, repository = session.account, session.repository
        if blockers := [each.status for each in session.item.blocked_by.unfinished()]:
            return "stranded" if "archived" in blockers else "blocked"
        if paused:
            return "paused"
        consent = consents.get((repository.pk, account.pk))
        if account.pk not in usable or (
            account.profile.on_runners
            and fleet.obstacle(account.profile, session.sender_id, consent)
        ):
            return "agent"
        limit = session.open_pull_request and repository.review_limit
        if limit and reviews[repository.pk] >= limit:
            return "review"
        rests = (account.queue_resumes_at or now) > now or account.is_backing_off
        return "backoff" if rests or account.pk in in_doubt else None

    for session in sessions:
        if reason := hold(session):
            yield session, reason, None
            continue
        usage, ahead = usages[session.account], min(in_line[session.agent], front)
        in_line[session.agent] += 1
        if ahead >= usage.daily_left:
            yield session, "daily", ahead
        elif ahead >= min(usage.slots_left, front):
            yield session, "slots", ahead
        else:
            reviews[session.repository_id] += session.open_pull_request
            yield session, "next", None
