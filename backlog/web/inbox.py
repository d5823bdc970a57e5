from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from backlog.queries.inbox import PAGE, inbox_entries
from backlog.queries.pulse import Pulse


@require_safe
def inbox(request: HttpRequest) -> HttpResponse:
    pulse = Pulse()
    page = Paginator(range(pulse.needing_a_person), PAGE).get_page(request.GET.get("page"))
    entries = inbox_entries(offset=(page.number - 1) * PAGE)
    return render(request, "inbox/inbox.html", {"pulse": pulse, "page": page, "entries": entries})
