from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from backlog.index import sqlite


class BacklogConfig(AppConfig):
    name = "backlog"

    def ready(self) -> None:
        connection_created.connect(sqlite.add_functions)
        post_migrate.connect(sqlite.restore_triggers, sender=self)
