from collections.abc import Iterable, Sequence

from django.db import connection
from django.db.models import Model


def insert_like(sample: Model, varying: Sequence[str], rows: Iterable[Sequence[int | str]]) -> None:
    """Add rows that differ from `sample` only in the `varying` columns.

    `bulk_create` builds an object for each row and prepares each value, which takes several
    times as long as the writing, and all of it under the write lock.
    """
    options, quote = sample._meta, connection.ops.quote_name
    shared = {
        field.column: field.get_db_prep_save(field.value_from_object(sample), connection)
        for field in options.concrete_fields
        if field.column and field.column not in varying and not field.primary_key
    }
    columns = [*varying, *shared]
    names, places = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(options.db_table)} ({names}) VALUES ({places})",
            [(*row, *shared.values()) for row in rows],
        )
