"""Holding a backlog while a person looks at its preview."""

from typing import IO

from django.utils import timezone
from pydantic import TypeAdapter

from backlog.core.actors import Actor
from backlog.core.cleaning import clean_repo
from backlog.core.refusals import Missing
from backlog.forge.types import Issue
from backlog.formats.issues import from_issues
from backlog.formats.records import MAX_BYTES, NO_CHOICES, Backlog, Choices
from backlog.importing import Plan, fetch_issues, import_backlog, read_file, require_importer
from backlog.importing.checking import Progress, unwatched
from backlog.models import Upload
from backlog.text.storable import storable

LIFETIME = Upload.LIFETIME
MOST_EACH = 3

_ISSUES = TypeAdapter(list[Issue])


def hold_file(*, actor: Actor, name: str, file: IO[bytes], repo: str = "") -> Upload:
    actor.require_member()
    repo = repo and clean_repo(repo)
    content = file.read(MAX_BYTES + 1)
    require_importer(actor, read_file(name, content))
    return _hold(actor, name=storable(name), content=content, repo=repo)


def hold_issues(*, actor: Actor, repo: str, label: str = "") -> Upload:
    issues = fetch_issues(actor=actor, repo=repo, label=label)
    name = clean_repo(repo) + (label and f", labelled {label}")
    return _hold(actor, name=name, content=_ISSUES.dump_json(issues), fetched=True)


def find_upload(*, actor: Actor, upload_id: int) -> Upload:
    actor.require_member()
    uploads = Upload.objects.filter(owner=actor.user, created_at__gt=timezone.now() - LIFETIME)
    if upload := uploads.filter(pk=upload_id).first():
        return upload
    raise Missing(
        "This upload has been imported already, or has expired. If its items are not on the "
        "board, upload the file again."
    )


def read_upload(upload: Upload, choices: Choices = NO_CHOICES) -> Backlog:
    content = bytes(upload.content)
    if upload.fetched:
        return from_issues(_ISSUES.validate_json(content))
    return read_file(upload.name, content, choices)


def import_upload(
    *,
    actor: Actor,
    upload: Upload,
    skip_bad_rows: bool,
    choices: Choices = NO_CHOICES,
    progress: Progress = unwatched,
) -> Plan:
    plan = import_backlog(
        actor=actor,
        backlog=read_upload(upload, choices),
        repo=upload.repo,
        skip_bad_rows=skip_bad_rows,
        progress=progress,
    )
    upload.delete()
    return plan


def _hold(actor: Actor, **fields: object) -> Upload:
    """Those who never press Import leave at most a few files behind."""
    assert actor.user, "Only a page uploads."
    older = Upload.objects.filter(owner=actor.user).order_by("-pk").values_list("pk", flat=True)
    Upload.objects.filter(pk__in=list(older[MOST_EACH - 1 :])).delete()
    return Upload.objects.create(owner=actor.user, **fields)
