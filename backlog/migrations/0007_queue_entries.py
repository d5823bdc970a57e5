from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Exists, F, OuterRef, Q


def enter_what_waits(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    QueueEntry = apps.get_model("backlog", "QueueEntry")
    blockers = apps.get_model("backlog", "BacklogItem").objects.filter(blocks=OuterRef("item"))
    finished = Q(status="done") | Q(status="archived", previous_status="done")
    sessions = apps.get_model("backlog", "AgentSession").objects
    rows = sessions.filter(phase="waiting", history=False, item__isnull=False).values(
        *("item_id", "account_id", "repository_id", "sender_id", "open_pull_request"),
        session_id=F("pk"),
        priority=F("item__priority"),
        position=F("item__position"),
        blocked=Exists(blockers.exclude(finished)),
    )
    QueueEntry.objects.bulk_create((QueueEntry(**row) for row in rows), batch_size=1000)
    if schema_editor.connection.vendor == "postgresql":
        # It builds no index on a table whose foreign keys have yet to be checked.
        schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("backlog", "0006_log_problems_and_notices")]

    operations = [
        migrations.CreateModel(
            name="QueueEntry",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="backlog.backlogitem",
                    ),
                ),
                ("priority", models.PositiveSmallIntegerField()),
                ("position", models.FloatField()),
                ("blocked", models.BooleanField()),
                (
                    "session",
                    models.OneToOneField(
                        on_delete=models.CASCADE, related_name="+", to="backlog.agentsession"
                    ),
                ),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="backlog.agentaccount",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=models.PROTECT,
                        related_name="+",
                        to="backlog.repository",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=models.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("open_pull_request", models.BooleanField()),
            ],
            options={
                "ordering": ("priority", "position", "item_id"),
                "indexes": [
                    models.Index(fields=["priority", "position", "item"], name="queue_order"),
                    models.Index(
                        condition=Q(blocked=False),
                        fields=[
                            "account",
                            "priority",
                            "position",
                            "item",
                            "repository",
                            "open_pull_request",
                            "sender",
                        ],
                        name="queue_unblocked",
                    ),
                ],
            },
        ),
        migrations.RemoveIndex("agentsession", "sessions_by_phase"),
        migrations.AddIndex(
            "agentsession",
            models.Index(fields=["phase", "account", "attempted_at"], name="sessions_by_phase"),
        ),
        migrations.AddIndex(
            "agentsession", models.Index(fields=["account", "counted_at"], name="sessions_by_quota")
        ),
        migrations.AddIndex(
            "agentsession",
            models.Index(fields=["account", "watch_until"], name="sessions_by_watch"),
        ),
        migrations.AddIndex(
            "agentsession",
            models.Index(fields=["account", "remote_id"], name="sessions_by_remote_id"),
        ),
        migrations.AddIndex(
            "agentsession",
            models.Index(
                condition=Q(pull_request=None) & ~Q(pull_request_url=""),
                fields=["pull_request"],
                name="sessions_to_link",
            ),
        ),
        migrations.AddIndex(
            "backlogitem",
            models.Index(
                condition=Q(status="archived"),
                fields=["status", "previous_status"],
                name="archived_items",
            ),
        ),
        migrations.RunPython(enter_what_waits, migrations.RunPython.noop),
    ]
