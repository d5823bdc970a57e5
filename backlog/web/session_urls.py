"""Everything under /sessions/ID/."""

from django.urls import path

from backlog.web import fixing, steering
from backlog.web import session_view as view

urlpatterns = [
    path("", view.show, name="session"),
    path("activities/<id:activity_id>/earlier/", view.earlier, name="session-earlier"),
    path("activities/<id:activity_id>.txt", view.activity_text, name="session-activity"),
    path("screenshots/<id:screenshot_id>/", view.screenshot, name="session-screenshot"),
    path("files/<slug:version>/", view.file_diff, name="session-file"),
    path("patch.diff", view.patch, name="session-patch"),
    path("approve/", steering.approve, name="session-approve"),
    path("message/", steering.message, name="session-message"),
    path("fix/", fixing.fix, name="session-fix"),
    path("stop/", steering.stop, name="session-stop"),
    path("archive/", steering.archive, name="session-archive"),
    path("unarchive/", steering.unarchive, name="session-unarchive"),
    path("delete/", steering.delete, name="session-delete"),
    path("dismiss/", steering.dismiss, name="session-dismiss"),
]
