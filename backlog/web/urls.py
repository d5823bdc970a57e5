from django.urls import URLPattern, URLResolver, include, path

from backlog.web import access, board, consent, dispatch, health, live

urlpatterns: list[URLPattern | URLResolver] = [
    path("", board.board, name="board"),
    path("live/", live.live, name="live"),
    path("", include(access)),
    path("healthz", health.healthz),
    path("settings/", include("backlog.web.settings.urls")),
    path("consent/<slug:agent>/<path:repo>/", consent.consent, name="consent"),
    path("items/<int:item_id>/dispatch/", dispatch.dispatch, name="dispatch"),
]
