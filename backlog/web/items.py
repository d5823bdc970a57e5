from contextlib import nullcontext

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import reswap, retarget

from backlog.core.changes import change
from backlog.core.lookups import find_item
from backlog.items.edit import add_note, create_item, set_note_for_agent, update_item
from backlog.items.move import move_item, restore_item, send_back
from backlog.queries.blockers import released_by
from backlog.queries.items import connected_repositories, links_of, sessions_of, timeline
from backlog.queries.offers import Offers
from backlog.queries.plans import plan_of
from backlog.queries.pull_requests import open_on
from backlog.queries.pulse import Pulse
from backlog.states import COLUMNS, Status
from backlog.web.helpers import actor_of, done, is_htmx, refusals_on, valid
from backlog.web.item_forms import (
    EditItemForm,
    ItemForm,
    MoveForm,
    NewItemForm,
    NoteForm,
    SendBackForm,
)
from backlog.web.plan_graph import graph_of
from backlog.web.session_view import RECENT_EVENTS, session_context


@require_safe
def show(request: HttpRequest, item_id: int) -> HttpResponse:
    pulse, item = Pulse(), find_item(item_id)
    sessions, plan = sessions_of(item), plan_of(item)
    is_planned = plan is not None and plan.progress.done < plan.progress.total
    context = {
        "pulse": pulse,
        "item": item,
        "offer": None if is_planned else Offers.load().for_item(item),
        "plan_of_steps": plan,
        "graph": plan and graph_of(plan),
        "links": links_of(item),
        "earlier_sessions": [each for each in sessions if each.pk != item.latest_session_id],
        "timeline": timeline(item, most=None if "everything" in request.GET else RECENT_EVENTS),
        "statuses": COLUMNS,
    }
    if latest := next((each for each in sessions if each.pk == item.latest_session_id), None):
        context |= session_context(request, latest)
    return render(request, "items/item.html", context)


def create(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    actor.require_member()
    form = NewItemForm(request.POST or None, initial=request.GET.dict())
    if form.is_valid():
        with refusals_on(form):
            item = create_item(actor=actor, **form.cleaned_data)
            return done(request, f"Created #{item.pk}.", to=item.get_absolute_url())
    return _render_form(request, form)


def edit(request: HttpRequest, item_id: int) -> HttpResponse:
    actor = actor_of(request)
    actor.require_member()
    with change() if request.POST else nullcontext():
        item = find_item(item_id)
        form = EditItemForm(request.POST, item)
        if form.is_valid():
            with refusals_on(form):
                update_item(actor=actor, item_id=item_id, **form.changes())
                return done(request, "Saved.", to=item.get_absolute_url())
    return _render_form(request, form, item=item)


@require_POST
def move(request: HttpRequest, item_id: int) -> HttpResponse:
    place = valid(MoveForm(request.POST))
    actor_of(request).require_member()
    if "ask" in request.POST and place["status"] == Status.DONE:
        item = find_item(item_id)
        if item.status != Status.DONE and not item.has_open_session and (pulls := open_on(item)):
            context = {"item": item, "pulls": pulls, "released": released_by(item), "place": place}
            dialog = render(request, "items/done_early.html", context)
            return reswap(retarget(dialog, "#modal"), "innerHTML")
    item = move_item(actor=actor_of(request), item_id=item_id, **place)
    if item.status == Status.ARCHIVED:
        message = f"Archived #{item.pk}."
    else:
        message = f"Moved #{item.pk} to {Status(item.status).label}."
    return done(request, message, to=item.get_absolute_url())


@require_POST
def restore(request: HttpRequest, item_id: int) -> HttpResponse:
    was_archived = find_item(item_id).status == Status.ARCHIVED
    item = restore_item(actor=actor_of(request), item_id=item_id)
    wording = "Restored #{} to {}." if was_archived else "#{} is already back, in {}."
    message = wording.format(item.pk, Status(item.status).label)
    return done(request, message, to=item.get_absolute_url())


def return_to_ready(request: HttpRequest, item_id: int) -> HttpResponse:
    actor, item = actor_of(request), find_item(item_id)
    actor.require_member()
    form = SendBackForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_on(form):
            send_back(actor=actor, item_id=item_id, **form.cleaned_data)
            return done(request, f"Sent #{item.pk} back to Ready.", to=item.get_absolute_url())
    context = {"item": item, "form": form, "back": item.get_absolute_url()}
    return render(request, "items/send_back.html", context)


@require_POST
def note(request: HttpRequest, item_id: int) -> HttpResponse:
    def add() -> HttpResponse:
        text = request.POST.get("text", "")
        for_agent = "private" not in request.POST
        item = add_note(actor=actor_of(request), item_id=item_id, text=text, for_agent=for_agent)
        return done(request, "Note added.", to=item.get_absolute_url())

    if is_htmx(request):  # A refusal becomes a toast, and the text stays where it was typed.
        return add()
    actor_of(request).require_member()
    form = NoteForm(request.POST)
    if form.is_valid():
        with refusals_on(form):
            return add()
    context = {"item": find_item(item_id), "form": form, "back": reverse("item", args=[item_id])}
    return render(request, "items/note.html", context)


@require_POST
def note_for_agent(request: HttpRequest, item_id: int, note_id: int) -> HttpResponse:
    wanted = request.POST.get("enabled") == "on"
    set_note_for_agent(actor=actor_of(request), item_id=item_id, note_id=note_id, for_agent=wanted)
    told = "The next prompt carries this note." if wanted else "Later prompts leave this note out."
    return done(request, told, to=reverse("item", args=[item_id]))


def _render_form(request: HttpRequest, form: ItemForm, **context: object) -> HttpResponse:
    connectable = [each.profile for each in Offers.load().by_agent() if each.profile.sources_url]
    suggestions = {"repositories": connected_repositories(), "connectable": connectable}
    return render(request, "items/form.html", {"form": form, **suggestions, **context})
