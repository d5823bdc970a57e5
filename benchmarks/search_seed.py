"""Gives a filled board notes, criteria, imported keys and other scripts, in its own shell."""

import random

from django.db import connection, transaction

from backlog.models import BacklogItem, Event, EventKind
from benchmarks.words import sentence

BATCH = 500
FOREIGN = ["Задача готова", "修复购物车错误", "Café menu"]


def vary() -> None:
    chance, ids = random.Random(1), list(BacklogItem.objects.values_list("pk", flat=True))
    items = [
        BacklogItem(pk=pk, acceptance_criteria=[FOREIGN[n % 3]], import_key=f"jira:ENG-{n}")
        for n, pk in enumerate(chance.sample(ids, len(ids) // 30))
    ]
    notes = (
        Event(item_id=pk, kind=EventKind.NOTE, text=sentence(chance, 30))
        for pk in chance.choices(ids, k=len(ids) // 5)
    )
    with transaction.atomic():
        BacklogItem.objects.bulk_update(items, ["acceptance_criteria", "import_key"], BATCH)
        Event.objects.bulk_create(notes, BATCH)
    if connection.vendor == "postgresql":
        # As autovacuum would have, and otherwise will in the middle of the measure.
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
