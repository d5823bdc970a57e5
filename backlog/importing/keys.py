"""What makes a row the same row when it is imported again."""

import hashlib
import json
import re

from django.utils.text import slugify

from backlog.formats.records import ItemRecord

_ISSUE = re.compile(r"https://github\.com/([\w.-]{1,39}/[\w.-]{1,100})/issues/(\d{1,9})", re.ASCII)
# One that we made, back from an export.
_OURS = re.compile(r"[a-z][a-z0-9-]{0,39}:[\w./#-]{1,200}", re.ASCII)
# Unlike SHOP-12 or a long id, a small number means nothing outside its own file.
_ISSUED_BY_A_TRACKER = re.compile(r"(?!\d{1,9}$)[\w-]{1,100}", re.ASCII)
_TYPED_BY_HAND = ("Spreadsheet", "Backlog Dispatcher CSV", "Backlog Dispatcher JSON")


def key_for(record: ItemRecord, source: str) -> str:
    """A tracker's id outlives edits. Any other row is known by what it says."""
    if key := lasting_key(record.key, source) or issue_key(record.url):
        return key
    said = [record.key] if record.key else [record.description, record.acceptance_criteria]
    digest = hashlib.sha256(json.dumps([record.title, record.repo.lower(), *said]).encode())
    return f"row:{digest.hexdigest()[:24]}"


def lasting_key(id_at_source: str, source: str) -> str:
    """Blank unless the id names the same thing in every file from this source."""
    if _OURS.fullmatch(id_at_source):
        return id_at_source
    if source not in _TYPED_BY_HAND and _ISSUED_BY_A_TRACKER.fullmatch(id_at_source):
        return f"{slugify(source)}:{id_at_source}"
    return issue_key(id_at_source)


def issue_key(url: str) -> str:
    issue = _ISSUE.fullmatch(url)
    return f"github:{issue[1].lower()}#{issue[2]}" if issue else ""
