"""One comment on an issue, kept up to date, that says how its item stands."""

from django.conf import settings
from django.db.models import Q

from backlog.agents.errors import ClientError, NotFound
from backlog.forge import Forge
from backlog.models import AgentSession, Installation, LinkedIssue, Repository
from backlog.queries.plans import progress_of
from backlog.sessions.linked_issue import MARK
from backlog.states import Status

FINISHED = "**Status:** Done"


def update_all(forge: Forge, repository: Repository) -> None:
    """An issue gets its comment once work begins, so turning this on does not write to them all."""
    links = repository.issues.filter(forge=settings.FORGE, comment_deleted=False)
    at_work = Q(item__status__in=(Status.IN_PROGRESS, Status.REVIEW))
    settled = Q(item__status=Status.DONE, comment_text__contains=FINISHED)
    commented = Q(~Q(comment_text=""), ~settled, ~Q(item__status=Status.ARCHIVED, is_closed=True))
    for link in links.filter(at_work | commented).select_related("item"):
        if (text := _text(link)) != link.comment_text or link.comment_id is None:
            _write(forge, link, text)


def _text(link: LinkedIssue) -> str:
    """It names nothing from another repository, which the issue's readers may not know of."""
    item = link.item
    status = item.get_status_display()
    if progress := progress_of([item.pk]).get(item.pk):
        status += f", {progress.done} of {progress.total} steps done"
    sessions = AgentSession.objects.filter(
        pk__in=[item.latest_session_id, *item.steps.values_list("latest_session", flat=True)],
        pull_request__repository=link.repository_id,
    )
    urls = sessions.order_by("pk").values_list("pull_request_url", flat=True)
    return "\n\n".join([_mark(), f"**Status:** {status}", *(f"Pull request: {u}" for u in urls)])


def _mark() -> str:
    return f"{MARK} {Installation.load().uid} -->"


def _write(forge: Forge, link: LinkedIssue, text: str) -> None:
    """Its text is noted first, and it is looked for, so that a lost answer never makes a second."""
    repo = link.repository.name
    try:
        if link.comment_id is None:
            link.update(comment_text=text)
            said = forge.list_comments(repo, link.number)
            ours = next((each for each in said if each.text.startswith(_mark())), None)
            ours = ours or forge.add_comment(repo, link.number, text)
            link.update(comment_id=ours.number, comment_text=ours.text)
        if link.comment_id and link.comment_text != text:
            forge.edit_comment(repo, link.comment_id, text)
            link.update(comment_text=text)
    except (NotFound, ClientError):  # It, or its issue, is gone or takes no comments.
        link.update(comment_deleted=True)
