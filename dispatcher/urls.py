from django.urls import include, path

urlpatterns = [path("", include("backlog.web.urls"))]
handler404 = "backlog.web.errors.not_found"
