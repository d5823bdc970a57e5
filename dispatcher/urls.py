from django.urls import include, path

urlpatterns = [path("", include("backlog.web.urls"))]
handler400 = "backlog.web.addresses.bad_request"
handler404 = "backlog.web.errors.not_found"
