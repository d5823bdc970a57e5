from typing import cast

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from backlog.items import mentions
from backlog.models import User
from backlog.queries.inbox import MOST_UNBLOCKED, PAGE, Inbox
from backlog.queries.pulse import Pulse
from backlog.web.helpers import actor_of, done


@require_safe
def inbox(request: HttpRequest) -> HttpResponse:
    pulse, found, mine = Pulse(), Inbox(cast(User, request.user)), "mine" in request.GET
    page = Paginator(range(found.count(mine=mine)), PAGE).get_page(request.GET.get("page"))
    context = {
        "pulse": pulse,
        "page": page,
        "mine": mine,
        "entries": found.entries(mine=mine, offset=(page.number - 1) * PAGE),
        "most_unblocked": MOST_UNBLOCKED,
    }
    return render(request, "inbox/inbox.html", context)


@require_POST
def dismiss_mention(request: HttpRequest, mention_id: int) -> HttpResponse:
    mentions.dismiss_mention(actor=actor_of(request), mention_id=mention_id)
    return done(request, "Dismissed.", to=reverse("inbox"))
