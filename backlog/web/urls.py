from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import TemplateView

from backlog.web import (
    access,
    board,
    bulk,
    consent,
    dispatch,
    health,
    inbox,
    items,
    live,
    session_list,
)

urlpatterns: list[URLPattern | URLResolver] = [
    path("", board.board, name="board"),
    path("archive/", board.archive, name="archive"),
    path("more/", board.more, name="board-more"),
    path("column/", board.column, name="board-column"),
    path("bulk/move/", bulk.move, name="bulk-move"),
    path("bulk/label/", bulk.label, name="bulk-label"),
    path("bulk/archive/", bulk.archive, name="bulk-archive"),
    path("items/new/", items.create, name="item-create"),
    path("items/<int:item_id>/", items.show, name="item"),
    path("items/<int:item_id>/edit/", items.edit, name="item-edit"),
    path("items/<int:item_id>/move/", items.move, name="item-move"),
    path("items/<int:item_id>/restore/", items.restore, name="item-restore"),
    path("items/<int:item_id>/send-back/", items.send_back, name="item-send-back"),
    path("items/<int:item_id>/notes/", items.add_note, name="item-note"),
    path("sessions/", session_list.sessions, name="sessions"),
    path("sessions/<int:session_id>/adopt/", session_list.adopt, name="session-adopt"),
    path("sessions/<int:session_id>/", include("backlog.web.session_urls")),
    path("inbox/", inbox.inbox, name="inbox"),
    path("legend/", TemplateView.as_view(template_name="parts/legend.html"), name="legend"),
    path("live/", live.live, name="live"),
    path("", include(access)),
    path("healthz", health.healthz),
    path("settings/", include("backlog.web.settings.urls")),
    path("consent/<slug:agent>/<path:repo>/", consent.consent, name="consent"),
    path("items/<int:item_id>/dispatch/", dispatch.dispatch, name="dispatch"),
]
