"""Who is behind each waiting tab, for all of them in two queries."""

from collections.abc import Collection

from cachetools import LRUCache
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.http import HttpRequest
from django.utils import timezone

from backlog.models import User


class SignIns:
    """Django judges a sign-in when it is first seen, and again whenever its person has changed."""

    def __init__(self) -> None:
        self._judged: LRUCache[str, User] = LRUCache(10_000)

    def people(self, keys: Collection[str]) -> dict[str, User]:
        """By session key, without those that have ended."""
        unexpired = Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now())
        standing = set(User.objects.filter(is_active=True).values_list("pk", "password", "role"))
        people = {}
        for key in unexpired.values_list("pk", flat=True):
            person = self._judged.get(key)
            if person is None or (person.pk, person.password, person.role) not in standing:
                person = _judge(key)
            if person:
                people[key] = self._judged[key] = person
        return people


def _judge(key: str) -> User | None:
    request = HttpRequest()
    request.session = SessionStore(key)
    person = auth.get_user(request)
    return person if isinstance(person, User) else None
