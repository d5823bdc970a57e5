"""The FTS5 tables, and the triggers that fill them.

No trigger names a second table of the board's own, or a migration could not remake that one.
"""

from collections.abc import Iterable
from operator import add
from string import punctuation
from typing import TypeVar

from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL

from backlog.text.folding import fold

M = TypeVar("M", bound=Model)

COPIES = ("backlog_itemtext", "backlog_notetext")

# Here and below, `new` is the row that is being copied.
_ITEM = """
    INSERT INTO backlog_itemtext (id, text)
    SELECT new.id, search_fold(new.title) || char(10) || search_fold(new.description) || char(10)
        || search_fold(CASE WHEN new.import_key GLOB 'row:*' THEN ''
            ELSE substr(new.import_key, instr(new.import_key, ':') + 1) END)
        || (SELECT coalesce(group_concat(char(10) || search_fold(value), ''), '')
            FROM json_each(new.acceptance_criteria) WHERE type = 'text')
    {rows} WHERE true
    ON CONFLICT (id) DO UPDATE SET text = excluded.text WHERE text != excluded.text
"""
# An imported item's first line ends with its id at the source, as in "(Jira: ENG-102)".
_IS_NOTE = """new.item_id IS NOT NULL AND (new.kind = 'note' OR new.kind = 'created'
    AND new.text GLOB 'Imported into *: *)' AND new.text NOT GLOB '*://*')"""
_NOTE = f"""
    INSERT INTO backlog_notetext (id, item_id, text)
    SELECT new.id, new.item_id, search_fold(CASE new.kind WHEN 'note' THEN new.text
        ELSE rtrim(substr(new.text, instr(new.text, ': ') + 2), ')') END)
    {{rows}} WHERE {_IS_NOTE}
    ON CONFLICT (id) DO UPDATE SET item_id = excluded.item_id, text = excluded.text
        WHERE item_id != excluded.item_id OR text != excluded.text
"""
_COPY_ITEM, _COPY_NOTE = _ITEM.format(rows=""), _NOTE.format(rows="")
_DROP_NOTE = "DELETE FROM backlog_notetext WHERE id = old.id"
_CATCH_UP = [
    "DELETE FROM backlog_itemtext WHERE id NOT IN (SELECT id FROM backlog_backlogitem)",
    f"""DELETE FROM backlog_notetext
        WHERE id NOT IN (SELECT id FROM backlog_event AS new WHERE {_IS_NOTE})""",
    _ITEM.format(rows="FROM backlog_backlogitem AS new"),
    _NOTE.format(rows="FROM backlog_event AS new"),
]


def _indexing(copy: str) -> dict[str, str]:
    index = f"{copy}_grams"
    enter = f"INSERT INTO {index} (rowid, grams) VALUES (new.id, search_grams(new.text))"
    leave = f"""INSERT INTO {index} ({index}, rowid, grams)
        VALUES ('delete', old.id, search_grams(old.text))"""
    return {
        f"{copy}_added": f"AFTER INSERT ON {copy} BEGIN {enter}; END",
        f"{copy}_changed": f"AFTER UPDATE ON {copy} BEGIN {leave}; {enter}; END",
        f"{copy}_deleted": f"AFTER DELETE ON {copy} BEGIN {leave}; END",
    }


TRIGGERS = {
    "backlog_item_added": f"AFTER INSERT ON backlog_backlogitem BEGIN {_COPY_ITEM}; END",
    "backlog_item_changed": f"""
        AFTER UPDATE OF title, description, acceptance_criteria, import_key ON backlog_backlogitem
        BEGIN {_COPY_ITEM}; END""",
    "backlog_item_deleted": """AFTER DELETE ON backlog_backlogitem
        BEGIN DELETE FROM backlog_itemtext WHERE id = old.id; END""",
    "backlog_note_added": f"AFTER INSERT ON backlog_event WHEN {_IS_NOTE} BEGIN {_COPY_NOTE}; END",
    "backlog_note_changed": f"""AFTER UPDATE OF item_id, kind, text ON backlog_event
        BEGIN {_DROP_NOTE}; {_COPY_NOTE}; END""",
    "backlog_note_deleted": f"AFTER DELETE ON backlog_event BEGIN {_DROP_NOTE}; END",
    **{name: body for copy in COPIES for name, body in _indexing(copy).items()},
}


def install() -> list[str]:
    tokenizer = _quoted(f"""ascii tokenchars '{punctuation.replace("'", "''")}'""")
    tables = [
        f"""CREATE VIRTUAL TABLE {copy}_grams
            USING fts5(grams, content='', detail=none, columnsize=0, tokenize={tokenizer})"""
        for copy in COPIES
    ]
    return [*tables, *_start(TRIGGERS)]


def uninstall() -> list[str]:
    triggers = [f"DROP TRIGGER IF EXISTS {name}" for name in TRIGGERS]
    return [*triggers, *(f"DROP TABLE {copy}_grams" for copy in COPIES)]


def add_functions(connection: BaseDatabaseWrapper, **_: object) -> None:
    """For each new connection, since the triggers call them."""
    if connection.vendor == "sqlite":
        connection.connection.create_function("search_fold", 1, fold, deterministic=True)
        connection.connection.create_function("search_grams", 1, tokens, deterministic=True)


def restore_triggers(using: str, **_: object) -> None:
    """After migrating. Most changes to a table make it anew, without its triggers."""
    if connections[using].vendor != "sqlite":
        return
    with connections[using].cursor() as cursor:
        cursor.execute("SELECT name FROM sqlite_master")
        present = {name for (name,) in cursor.fetchall()}
        lost = [name for name in TRIGGERS if name not in present]
        if lost and f"{COPIES[0]}_grams" in present:
            with transaction.atomic(using):
                for statement in _start(lost):
                    cursor.execute(statement)


def tokens(text: str) -> str:
    """Every gram of folded text, once."""
    text = _unbroken(text)
    pairs = list(map(add, text, text[1:]))
    threes = list(map(add, pairs, text[2:]))
    return " ".join({*text, *pairs, *threes, *map(add, threes, pairs[3:])})


def having(copies: QuerySet[M], groups: list[list[str]]) -> QuerySet[M]:
    """Those that have every gram of any one group."""
    match = " OR ".join(" ".join(_quoted(_unbroken(gram)) for gram in group) for group in groups)
    index = f"{copies.model._meta.db_table}_grams"
    return copies.filter(pk__in=RawSQL(f"SELECT rowid FROM {index}(%s)", [match]))


def _start(triggers: Iterable[str]) -> list[str]:
    return [*(f"CREATE TRIGGER {name} {TRIGGERS[name]}" for name in triggers), *_CATCH_UP]


def _unbroken(text: str) -> str:
    """A space would end a token."""
    return text.replace(" ", "_")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
