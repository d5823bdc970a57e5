"""Carrying the saved keys over to a new encryption key."""

from django.conf import settings

from backlog.models import EventKind
from backlog.operations import keys
from backlog.operations.actors import Actor
from backlog.operations.changes import change, record
from backlog.operations.cleaning import clean_text
from backlog.operations.errors import Invalid

LONGEST_PASSPHRASE = 10_000


def rekey(*, actor: Actor, earlier: str) -> int:
    """Give the number of keys that `earlier` opened. The rest are left as they are."""
    actor.require_admin()
    clean_text(earlier, field="earlier encryption key", limit=LONGEST_PASSPHRASE, required=True)
    if earlier == settings.ENCRYPTION_KEY:
        raise Invalid("That is the encryption key in use. Put the new one in its place first.")
    with change():
        if count := keys.reencrypt(earlier):
            record(EventKind.SETTINGS, "Changed the encryption key", actor=actor)
    return count
