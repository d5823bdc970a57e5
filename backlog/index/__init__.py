"""The search index, which the database keeps in step by itself, however a row is written.

Triggers keep a folded copy of each item's text and of each note. An inverted index, FTS5 or GIN,
lists the copies that hold each gram: a run of one, two, three or five characters. Those that hold
all the grams of a word may hold the word, and only they are read.

The databases' own trigram indexes would not do: neither finds a word of one or two letters, which
is most of Chinese, and pg_trgm needs a privilege that the board's role may lack.
"""

from collections.abc import Sequence
from typing import TypeVar

from django.db import connection
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Model, QuerySet

from backlog.index import postgresql, sqlite

M = TypeVar("M", bound=Model)

# Each one more costs a look-up, and rules out less than the one before.
MOST_GRAMS = 12


def install(editor: BaseDatabaseSchemaEditor) -> None:
    """For a migration. It also indexes all that is already there."""
    on_sqlite = editor.connection.vendor == "sqlite"
    for statement in sqlite.install() if on_sqlite else postgresql.install(editor.connection):
        editor.execute(statement, params=None)


def uninstall(editor: BaseDatabaseSchemaEditor) -> None:
    for statement in (sqlite if editor.connection.vendor == "sqlite" else postgresql).uninstall():
        editor.execute(statement, params=None)


def folded(texts: list[str]) -> list[str]:
    """By the function that folded the copies, so that the two cannot disagree."""
    if not texts:
        return []
    with connection.cursor() as cursor:
        cursor.execute("SELECT " + ", ".join(["search_fold(%s)"] * len(texts)), texts)
        return list(cursor.fetchone())


def candidates(copies: QuerySet[M], groups: Sequence[Sequence[str]]) -> QuerySet[M]:
    """Those that may hold every term of any one group. It leaves out none that does."""
    having = sqlite.having if connection.vendor == "sqlite" else postgresql.having
    return having(copies, [_grams(terms) for terms in groups])


def _grams(terms: Sequence[str]) -> list[str]:
    """The longest that the terms have, spread evenly over them if there are too many."""
    sized = ((term, 5 if len(term) >= 5 else min(len(term), 3)) for term in terms)
    runs = (term[at : at + size] for term, size in sized for at in range(len(term) - size + 1))
    grams = list(dict.fromkeys(runs))
    return grams[:: len(grams) // (MOST_GRAMS + 1) + 1]
