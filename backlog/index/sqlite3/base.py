"""Django's SQLite backend, with what the index's triggers need."""

from sqlite3 import Connection
from typing import Any

from django.db.backends.sqlite3 import base, schema

from backlog.index.sqlite3 import fts
from backlog.text.folding import fold


class DatabaseSchemaEditor(schema.DatabaseSchemaEditor):
    def __exit__(self, exc_type: Any, exc_value: Any, traceback: Any) -> None:
        # Most changes to a table make it anew, without its triggers and without a word.
        if exc_type is None and not self.collect_sql:
            self.deferred_sql.extend(fts.repairs(self.connection))
        super().__exit__(exc_type, exc_value, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    SchemaEditorClass = DatabaseSchemaEditor

    def get_new_connection(self, conn_params: dict[str, Any]) -> Connection:
        connection: Connection = super().get_new_connection(conn_params)
        connection.create_function("search_fold", 1, fold, deterministic=True)
        connection.create_function("search_grams", 1, fts.tokens, deterministic=True)
        return connection
