from django.urls import URLPattern, URLResolver, path

from backlog.web import board, live

urlpatterns: list[URLPattern | URLResolver] = [
    path("", board.board, name="board"),
    path("live/", live.live, name="live"),
]
