from django.db import models
from django.db.models import Q
from django.db.models.expressions import RawSQL


class Import(models.Model):
    """The import that is being saved, or that a crash cut short. There is one at most.

    Its items and sessions take numbers that are set aside here. They are off the board for as
    long as that lasts, so changing this one row shows them all at once.
    """

    class Stage(models.TextChoices):
        WRITING = "writing"
        UNDOING = "undoing"
        # Its items are on the board, and it can no longer be undone.
        FINISHING = "finishing"

    stage = models.CharField(max_length=16, choices=Stage, default=Stage.WRITING)
    first_item = models.BigIntegerField(default=0)
    last_item = models.BigIntegerField(default=0)
    first_session = models.BigIntegerField(default=0)
    last_session = models.BigIntegerField(default=0)
    # The newest that were here before it.
    last_label = models.BigIntegerField(default=0)
    last_repository = models.BigIntegerField(default=0)
    # While it is finishing, its changes to what was here already.
    amendments = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Import {self.pk}, {self.stage}"


def _set_aside(noun: str) -> Q:
    # In SQL, since nearly every query has it, and the ORM would build two subqueries each time.
    ends = (
        f"SELECT COALESCE(MAX({end}_{noun}), 0) FROM backlog_import" for end in ("first", "last")
    )
    return Q(pk__range=tuple(RawSQL(sql, (), models.BigIntegerField()) for sql in ends))


ITEMS_ARRIVING = _set_aside("item")
SESSIONS_ARRIVING = _set_aside("session")
