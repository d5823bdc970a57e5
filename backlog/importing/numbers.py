"""Setting a run of ids aside, so that whatever else is made meanwhile is numbered after it."""

from collections.abc import Callable

from django.core.management.color import no_style
from django.db import connection
from django.db.models import Model


def set_aside(blank: Callable[..., Model], count: int) -> range:
    """Inside `change()`. Making a row and deleting it is how every database gives up an id."""
    if not count:
        return range(0)
    first = blank()
    first.save()
    numbers = range(first.pk, first.pk + count)
    first.delete()
    skip_past(blank(pk=numbers[-1]))
    return numbers


def skip_past(blank: Model) -> None:
    blank.save(force_insert=True)
    # SQLite needs no telling.
    _run(connection.ops.sequence_reset_sql(no_style(), [type(blank)]))
    blank.delete()


def give_back(model: type[Model]) -> None:
    """Have the next id be the one after the highest that is in use."""
    # SQLite has only the second, and never counts from below its highest id.
    _run(
        connection.ops.sequence_reset_sql(no_style(), [model])
        or connection.ops.sequence_reset_by_name_sql(no_style(), [{"table": model._meta.db_table}])
    )


def _run(statements: list[str]) -> None:
    with connection.cursor() as cursor:
        for sql in statements:
            cursor.execute(sql)
