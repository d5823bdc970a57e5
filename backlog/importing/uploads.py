"""Holding a backlog while a person looks at its preview."""

import io
from functools import partial
from tempfile import TemporaryFile
from typing import IO

from django.db import transaction
from django.utils import timezone
from pydantic import TypeAdapter

from backlog.core.actors import Actor
from backlog.core.cleaning import clean_repo
from backlog.core.refusals import Conflict, Missing
from backlog.core.workers import lease
from backlog.forge.types import Issue
from backlog.formats.issues import from_issues
from backlog.formats.records import NO_CHOICES, Backlog, Choices
from backlog.importing import Plan, fetch_issues, import_backlog, read_file, require_importer
from backlog.importing.checking import Progress, unwatched
from backlog.importing.recovery import PATIENCE_SECONDS, STILL_SAVING
from backlog.models import Upload
from backlog.queries.forge import label
from backlog.text.storable import storable

LIFETIME = Upload.LIFETIME
MOST_EACH = 3
PART_BYTES = 2**20

_GONE = (
    "This upload has been imported already, or has expired. If its items are not on the "
    "board, upload the file again."
)
_ISSUES = TypeAdapter(list[Issue])


def hold_file(*, actor: Actor, name: str, file: IO[bytes], repo: str = "") -> Upload:
    actor.require_member()
    repo = repo and clean_repo(repo)
    require_importer(actor, read_file(name, file))
    return _hold(actor, file, name=storable(name), repo=repo)


def hold_issues(*, actor: Actor, repo: str, label: str = "") -> Upload:
    issues = fetch_issues(actor=actor, repo=repo, label=label)
    name = clean_repo(repo) + (label and f", labelled {label}")
    return _hold(actor, io.BytesIO(_ISSUES.dump_json(issues)), name=name, fetched=True)


def find_upload(*, actor: Actor, upload_id: int) -> Upload:
    actor.require_member()
    uploads = Upload.objects.filter(owner=actor.user, created_at__gt=timezone.now() - LIFETIME)
    if upload := uploads.filter(pk=upload_id).first():
        return upload
    raise Missing(_GONE)


def read_upload(upload: Upload, choices: Choices = NO_CHOICES) -> Backlog:
    with TemporaryFile() as file:
        file.write(upload.content)
        parts = upload.parts.order_by("pk").values_list("content", flat=True)
        file.writelines(parts.iterator(chunk_size=1))
        # Its parts go with it, and the start of a file must not pass for the whole.
        if not Upload.objects.filter(pk=upload.pk).exists():
            raise Missing(_GONE)
        if upload.fetched:
            file.seek(0)
            return from_issues(_ISSUES.validate_json(file.read()), f"{label()} issues")
        return read_file(upload.name, file, choices)


def import_upload(
    *,
    actor: Actor,
    upload: Upload,
    skip_bad_rows: bool,
    choices: Choices = NO_CHOICES,
    progress: Progress = unwatched,
) -> Plan:
    # A second click waits, and then finds the upload gone.
    with lease(f"upload:{upload.pk}", wait_seconds=PATIENCE_SECONDS) as ours:
        if not ours:
            raise Conflict(STILL_SAVING)
        plan = import_backlog(
            actor=actor,
            backlog=read_upload(upload, choices),
            repo=upload.repo,
            skip_bad_rows=skip_bad_rows,
            progress=progress,
        )
        Upload.objects.filter(pk=upload.pk).delete()
    return plan


def _hold(actor: Actor, file: IO[bytes], **fields: object) -> Upload:
    """Those who never press Import leave at most a few files behind."""
    assert actor.user, "Only a page uploads."
    older = Upload.objects.filter(owner=actor.user).order_by("-pk").values_list("pk", flat=True)
    Upload.objects.filter(pk__in=list(older[MOST_EACH - 1 :])).delete()
    file.seek(0)
    parts = iter(partial(file.read, PART_BYTES), b"")
    with transaction.atomic():
        upload = Upload.objects.create(owner=actor.user, content=next(parts, b""), **fields)
        for part in parts:
            upload.parts.create(content=part)
    return upload
