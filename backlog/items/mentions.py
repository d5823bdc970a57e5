"""An @name in a note reaches that person."""

import re

from backlog.core.actors import Actor
from backlog.core.changes import change
from backlog.models import Event, Mention, User
from backlog.notifications import outbox
from backlog.text.names import caseless

# Not in an address such as a@b, or in code such as `@property`.
_NAME = re.compile(r"(?<![\w`/])@([\w.@+-]{1,70})")


def mention_in(note: Event, actor: Actor) -> None:
    """Inside `change()`."""
    found = _NAME.findall(note.text)
    # A name may end in a full stop, and so may the sentence.
    names = {caseless(each) for name in found for each in (name, name.rstrip(".-"))}
    others = User.objects.filter(is_active=True).exclude(pk=actor.user_id or 0) if names else ()
    for person in others:
        if caseless(person.username) in names:
            Mention.objects.create(user=person, note=note)
            outbox.announce_mention(person, note)


def dismiss_mention(*, actor: Actor, mention_id: int) -> None:
    actor.require_writing()
    with change():
        Mention.objects.filter(pk=mention_id, user=actor.user_id or 0).delete()
