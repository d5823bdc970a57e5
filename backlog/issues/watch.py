"""Following a repository's issues: those with its label arrive, and linked ones stay in step."""

import logging
from collections.abc import Callable, Iterable
from functools import cache

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from backlog import limits
from backlog.agents.errors import AgentError, AuthError, NotFound
from backlog.agents.protocol import CLOCK_SKEW
from backlog.connections.forge import following_forge
from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.core.workers import lease
from backlog.forge import Forge
from backlog.forge.types import Issue
from backlog.formats.issues import without_commas
from backlog.issues import status_comments
from backlog.items.edit import create_item
from backlog.models import BacklogItem, Import, IssueWatch, LinkedIssue, Repository, Role
from backlog.pulls.pace import interval
from backlog.queries.forge import issue_key, label, parse_issue
from backlog.sessions import linked_issue
from backlog.states import Status

logger = logging.getLogger(__name__)


def due() -> QuerySet[Repository]:
    wanted = Repository.objects.filter(~Q(watch_label="") | Q(comments_on_issues=True))
    return wanted.filter(Q(issue_watch=None) | Q(issue_watch__due_at__lte=timezone.now()))


def sync_all() -> None:
    with lease("issues") as ours:
        # An import's items are out of sight until it ends, and would arrive a second time.
        for repository in list(due()) if ours and not Import.objects.exists() else ():
            _sync(IssueWatch.objects.get_or_create(repository=repository)[0])


def _sync(watch: IssueWatch) -> None:
    repository, problem = watch.repository, ""
    try:
        with following_forge() as forge:
            if repository.watch_label:
                _take_changes(forge, watch)
            if repository.comments_on_issues:
                status_comments.update_all(forge, repository)
    except (AuthError, NotFound):
        may = "read and write" if repository.comments_on_issues else "read"
        problem = f"The {label()} token needs to {may} the issues of {repository}."
    except AgentError as error:
        problem = str(error)
    except Exception:
        logger.exception("The issues of %s could not be followed.", repository)
        problem = "Its issues could not be stored; see the log."
    if problem != watch.problem:
        with change():
            watch.update(problem=problem)
    # Whoever marked it as due meanwhile knows of something that this may have missed.
    unmarked = IssueWatch.objects.filter(pk=watch.pk, due_at=watch.due_at)
    unmarked.update(due_at=timezone.now() + interval())


def _take_changes(forge: Forge, watch: IssueWatch) -> None:
    repository = watch.repository
    scope = f"{settings.FORGE} {repository.watch_label}"
    if watch.since and watch.scope == scope:
        changes = forge.changed_issues(repository.name, since=watch.since)
        issues, since = list(changes.issues), max(changes.newest or watch.since, watch.since)
    else:
        since = timezone.now() - CLOCK_SKEW
        issues = _everything(forge, repository)
    links = {link.number: link for link in _links(repository, [issue.number for issue in issues])}
    items = cache(lambda: _items_by_number(repository))
    is_writer = cache(lambda login: bool(login and forge.writers(repository.name, 0, [login])))
    for issue in issues:
        if link := links.get(issue.number):
            if linked_issue.is_news(link, issue):
                linked_issue.take(link.pk, issue, is_trusted=is_writer(issue.author))
        elif item_id := items().get(issue.number):
            linked_issue.take(item_id, issue, is_trusted=is_writer(issue.author))
        elif _is_watched(issue, repository):
            _arrive(issue, repository, is_writer)
    watch.update(scope=scope, since=since)


def _everything(forge: Forge, repository: Repository) -> list[Issue]:
    """At first: all that have the label, and any other that an unfinished item came from."""
    issues = list(forge.list_issues(repository.name, label=repository.watch_label))
    unfinished = _items_by_number(repository, BacklogItem.objects.wanted().unfinished())
    for number in unfinished.keys() - {issue.number for issue in issues}:
        try:
            issues.append(forge.read_issue(repository.name, number))
        except NotFound:
            continue
    return issues


def _links(repository: Repository, numbers: list[int]) -> Iterable[LinkedIssue]:
    return repository.issues.filter(forge=settings.FORGE, number__in=numbers)


def _items_by_number(
    repository: Repository, items: QuerySet[BacklogItem] | None = None
) -> dict[int, int]:
    prefix = f"{settings.FORGE_URL}/{repository}/issues/"
    linked = (BacklogItem.objects.all() if items is None else items).filter(
        issue_url__istartswith=prefix
    )
    found = ((parse_issue(url), pk) for url, pk in linked.values_list("issue_url", "pk"))
    return {address[1]: pk for address, pk in found if address}


def _is_watched(issue: Issue, repository: Repository) -> bool:
    labels = map(str.casefold, issue.labels)
    return not issue.is_closed and repository.watch_label.casefold() in labels


def _arrive(issue: Issue, repository: Repository, is_writer: Callable[[str], bool]) -> None:
    text, is_trusted = linked_issue.text_of(issue), is_writer(issue.author)
    labels = [without_commas(name)[: limits.LABEL] for name in issue.labels][: limits.LABELS_COUNT]
    url = f"{settings.FORGE_URL}/{repository}/issues/{issue.number}"
    with change():
        if Import.objects.exists():
            raise AgentError("Its issues are taken in once the import has finished.")
        if BacklogItem.objects.filter(import_key=issue_key(url)).exists():  # It was unlinked.
            return
        item = create_item(
            actor=Actor(name=f"{label()} issue {issue.number}", role=Role.MEMBER),
            status=Status.READY if repository.watch_as_ready else Status.IDEA,
            title=text["title"],
            description=text["description"],
            acceptance_criteria=linked_issue.criteria_of(text["description"]),
            repo=repository.name,
            labels=labels,
        )
        BacklogItem.objects.filter(pk=item.pk).update(issue_url=url, unread=not is_trusted)
        repository.issues.create(
            item=item, forge=settings.FORGE, number=issue.number, is_trusted=is_trusted, **text
        )
