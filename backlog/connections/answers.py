"""GitHub's answers and their ETags, kept where every worker and the next process can use them."""

import json
import zlib
from datetime import timedelta
from hashlib import sha256

import httpx
from django.db.models import Sum, Window
from django.utils import timezone

from backlog.agents.http import Answer
from backlog.agents.http.github import API_VERSION, SERVICE
from backlog.agents.protocol import Connection
from backlog.models import KeptAnswer

HEADERS = ("ETag", "Link")
# In bytes, compressed.
LARGEST = 256_000
ROOM = 64_000_000
# Whatever is followed is read at least daily. The rest allows for a board that was switched off.
KEPT_UNUSED = timedelta(days=7)
# So that a quiet poll seldom writes.
USE_NOTED_EVERY = timedelta(hours=12)


class KeptAnswers:
    """An AnswerStore that finds only what the same token was told at the same address."""

    def __init__(self, connection: Connection) -> None:
        self._scope = (connection.base_url, connection.key, API_VERSION)

    def get(self, path: str) -> Answer | None:
        row, now = KeptAnswer.objects.filter(key=self._key(path)), timezone.now()
        if (kept := row.first()) is None:
            return None
        if now - kept.used_at > USE_NOTED_EVERY:
            row.update(used_at=now)
        headers, text = json.loads(zlib.decompress(kept.content))
        return Answer(sender=SERVICE.label, status=200, headers=httpx.Headers(headers), text=text)

    def put(self, path: str, answer: Answer) -> None:
        headers = {name: answer.headers[name] for name in HEADERS if name in answer.headers}
        content = zlib.compress(json.dumps([headers, answer.text]).encode())
        if len(content) <= LARGEST:
            KeptAnswer.objects.bulk_create(
                [KeptAnswer(key=self._key(path), content=content, size=len(content))],
                update_conflicts=True,
                unique_fields=["key"],
                update_fields=["content", "size", "used_at"],
            )

    def _key(self, path: str) -> str:
        return sha256(json.dumps([*self._scope, path]).encode()).hexdigest()


def prune() -> None:
    """Remove those that are no longer asked for, and the least recently used that do not fit."""
    KeptAnswer.objects.filter(used_at__lt=timezone.now() - KEPT_UNUSED).delete()
    stacked = KeptAnswer.objects.annotate(top=Window(Sum("size"), order_by=("-used_at", "key")))
    KeptAnswer.objects.filter(key__in=stacked.filter(top__gt=ROOM).values("key")).delete()
