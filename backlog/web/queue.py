"""The Queue page, and what people do to waiting work."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from backlog.items import blockers
from backlog.models import AgentAccount
from backlog.queries.agents import known_agents
from backlog.queries.pulse import Pulse
from backlog.queries.queue import load_queue
from backlog.queries.usage import usage_of
from backlog.sessions import queue
from backlog.sessions.queue import cancel_item, set_paused
from backlog.web.helpers import actor_of, done

PAGE_SIZE = 100


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    pulse, queue = Pulse(), load_queue()
    accounts = AgentAccount.objects.filter(enabled=True).in_bulk()
    in_use = [accounts[name] for name in known_agents(accounts) if name in accounts]
    context = {
        "pulse": pulse,
        "queue": queue,
        "page": Paginator(queue.waits, PAGE_SIZE).get_page(request.GET.get("page")),
        "usages": [(account, usage_of(account)) for account in in_use],
    }
    return render(request, "queue/queue.html", context)


@require_POST
def pause(request: HttpRequest) -> HttpResponse:
    set_paused(actor=actor_of(request), paused=True)
    return done(request, "The queue is paused.", to=reverse("queue"))


@require_POST
def resume(request: HttpRequest) -> HttpResponse:
    set_paused(actor=actor_of(request), paused=False)
    return done(request, "The queue is running.", to=reverse("queue"))


@require_POST
def cancel(request: HttpRequest, item_id: int) -> HttpResponse:
    item = cancel_item(actor=actor_of(request), item_id=item_id)
    return done(request, f"Took #{item.pk} out of the queue.", to=item.get_absolute_url())


@require_POST
def cancel_all(request: HttpRequest) -> HttpResponse:
    queue.cancel_all(actor=actor_of(request))
    return done(request, "The queue is empty. Its items stay in Ready.", to=reverse("queue"))


@require_POST
def release(request: HttpRequest, item_id: int) -> HttpResponse:
    blockers.release(actor=actor_of(request), item_id=item_id)
    return done(request, f"Released #{item_id}.", to=reverse("item", args=[item_id]))
