"""The index on PostgreSQL. It needs no extension, and no privilege but to create tables."""

from typing import TypeVar

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, Model, QuerySet
from django.db.models.expressions import RawSQL

from backlog.text.folding import GAPS, MARKS, SPELLINGS

M = TypeVar("M", bound=Model)

COPIES = ("backlog_itemtext", "backlog_notetext")

# The cost tells the planner to look grams up, and never to work them out for each row.
_GRAMS = """
    CREATE FUNCTION search_grams(folded text) RETURNS integer[]
    LANGUAGE plpgsql IMMUTABLE STRICT COST 10000 AS $$
    DECLARE letters text[] := string_to_array(folded, NULL);
    BEGIN RETURN (
        SELECT array_agg(DISTINCT hashtext(a)) || array_agg(hashtext(a || b))
            || array_agg(hashtext(a || b || c)) || array_agg(hashtext(a || b || c || d || e))
        FROM (
            SELECT unnest(letters) a, unnest(letters[2:]) b, unnest(letters[3:]) c,
                unnest(letters[4:]) d, unnest(letters[5:]) e
        ) AS runs
    ); END $$
"""
# Here and below, `new` is the row that is being copied.
_ITEM = r"""
    INSERT INTO backlog_itemtext AS copy (id, text)
    SELECT new.id, search_fold(new.title) || E'\n' || search_fold(new.description) || E'\n'
        || search_fold(CASE WHEN new.import_key LIKE 'row:%' THEN ''
            ELSE substr(new.import_key, strpos(new.import_key, ':') + 1) END)
        || (SELECT coalesce(string_agg(E'\n' || search_fold(value ->> 0), ''), '')
            FROM jsonb_path_query(new.acceptance_criteria, '$[*]') AS value
            WHERE jsonb_typeof(value) = 'string')
    {rows}
    ON CONFLICT (id) DO UPDATE SET text = excluded.text WHERE copy.text != excluded.text
"""
# An imported item's first line ends with its id at the source, as in "(Jira: ENG-102)".
_IS_NOTE = """new.item_id IS NOT NULL AND (new.kind = 'note' OR new.kind = 'created'
    AND new.text LIKE 'Imported into %: %)' AND new.text NOT LIKE '%://%')"""
_NOTE = f"""
    INSERT INTO backlog_notetext (id, item_id, text)
    SELECT new.id, new.item_id, search_fold(CASE new.kind WHEN 'note' THEN new.text
        ELSE rtrim(substr(new.text, strpos(new.text, ': ') + 2), ')') END)
    {{rows}} WHERE {_IS_NOTE}
"""
_TRIGGERS = [
    f"""CREATE FUNCTION search_copy_item() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_OP = 'DELETE' THEN DELETE FROM backlog_itemtext WHERE id = old.id;
        ELSIF (new.title, new.description, new.acceptance_criteria, new.import_key)
            IS DISTINCT FROM (old.title, old.description, old.acceptance_criteria, old.import_key)
        THEN {_ITEM.format(rows="")}; END IF;
        RETURN NULL;
    END $$""",
    f"""CREATE FUNCTION search_copy_note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_OP != 'INSERT' THEN DELETE FROM backlog_notetext WHERE id = old.id; END IF;
        IF {_IS_NOTE} THEN {_NOTE.format(rows="")}; END IF;
        RETURN NULL;
    END $$""",
    # They name no columns, which would keep a migration from altering those.
    """CREATE TRIGGER search_copy AFTER INSERT OR UPDATE OR DELETE ON backlog_backlogitem
        FOR EACH ROW EXECUTE FUNCTION search_copy_item()""",
    """CREATE TRIGGER search_copy AFTER INSERT OR UPDATE OR DELETE ON backlog_event
        FOR EACH ROW EXECUTE FUNCTION search_copy_note()""",
]


def install(connection: BaseDatabaseWrapper) -> list[str]:
    return [
        _fold(connection),
        _GRAMS,
        *_TRIGGERS,
        _ITEM.format(rows="FROM backlog_backlogitem AS new"),
        _NOTE.format(rows="FROM backlog_event AS new"),
        *(f"CREATE INDEX {copy}_grams ON {copy} USING gin (search_grams(text))" for copy in COPIES),
    ]


def uninstall() -> list[str]:
    return ["DROP FUNCTION search_copy_item, search_copy_note, search_grams, search_fold CASCADE"]


def having(copies: QuerySet[M], groups: list[list[str]]) -> QuerySet[M]:
    """Those that have every gram of any one group."""
    # As a subquery the grams are hidden from the planner, which would scan for common ones.
    # `left` is for a database in SQL_ASCII, where each byte counts as a character.
    has = """search_grams(text) @> ARRAY(
        SELECT hashtext(left(gram, CASE WHEN length(gram) < 5 THEN 3 ELSE 5 END))
        FROM unnest(%s::text[]) AS gram
    )"""
    return copies.filter(RawSQL(" OR ".join([has] * len(groups)), groups, BooleanField()))


def _fold(connection: BaseDatabaseWrapper) -> str:
    """`text.folding.fold`, in SQL."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'")
        # The database's own locale may know only ASCII's capitals.
        collation = "und-x-icu" if cursor.fetchone() else "default"
    unmarked = f"regexp_replace(normalize(t, NFKD), '{MARKS}', '', 'g')"
    plain = f'lower({unmarked} COLLATE "{collation}")'
    for letter, spelling in SPELLINGS.items():
        spelt = " || ".join(f"chr({ord(each)})" for each in spelling)
        plain = f"replace({plain}, chr({ord(letter)}), {spelt})"
    return f"""
        CREATE FUNCTION search_fold(t text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
        BEGIN
            IF octet_length(t) > length(t) AND getdatabaseencoding() = 'UTF8' THEN
                t := normalize({plain}, NFC);
            END IF;
            RETURN regexp_replace(lower(t COLLATE "C"), '{GAPS}', ' ', 'g');
        END $$
    """
