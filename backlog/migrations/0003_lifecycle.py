from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Exists, OuterRef

POLLED = (
    *("read_due_at", "seen_at", "viewed_at", "branch_searched_at"),
    *("activities_due", "activities_read_at", "activity_cursor"),
    *("problem", "failing_since", "failed_reads", "not_found_reads"),
)


def carry_over(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    def rows(model: str) -> Any:
        return apps.get_model("backlog", model).objects.using(editor.connection.alias)

    columns = ", ".join(POLLED)
    editor.execute(
        f"INSERT INTO backlog_poll (session_id, {columns}) "
        f"SELECT id, {columns} FROM backlog_agentsession"
    )
    sessions = rows("AgentSession")
    follow_ups = rows("Event").filter(kind="dispatched", text__startswith="Followed up on pull")
    sessions.filter(pk__in=follow_ups.values("session")).update(is_follow_up=True)

    # A branch that was typed into the dialog is one that the agent lists, and not its default.
    sources = rows("Source").filter(repository=OuterRef("repository"), agent=OuterRef("account"))
    waiting = sessions.filter(Exists(sources.exclude(default_branch="")), phase="waiting")
    for session in waiting.filter(item__branch=""):
        source = rows("Source").get(repository=session.repository_id, agent=session.account_id)
        is_gone = bool(source.branches) and session.branch not in source.branches
        if is_gone or session.branch == source.default_branch:
            sessions.filter(pk=session.pk).update(uses_default_branch=True)

    # Leftovers that meant nothing in these phases, and that the constraints now refuse.
    sessions.exclude(phase__in=["failed", "stopped"]).update(watch_until=None, still_alive=False)
    sessions.exclude(phase__in=["queued", "running"]).update(steered_at=None)
    # PostgreSQL alters no table that has checks pending.
    editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [
        ("backlog", "0002_runners"),
    ]

    operations = [
        migrations.CreateModel(
            name="AgentRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("approval", "Approval"),
                            ("message", "Message"),
                            ("stop", "Stop"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("owed", "Owed"),
                            ("delivered", "Delivered"),
                            ("dropped", "Dropped"),
                        ],
                        default="owed",
                        max_length=16,
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("actor", models.CharField(blank=True, max_length=200)),
                ("seen", models.TextField(blank=True)),
                ("before", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("problem", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Poll",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="poll",
                        serialize=False,
                        to="backlog.agentsession",
                    ),
                ),
                ("read_due_at", models.DateTimeField(db_index=True, null=True)),
                ("seen_at", models.DateTimeField(null=True)),
                ("viewed_at", models.DateTimeField(null=True)),
                ("activities_due", models.BooleanField(db_index=True, default=False)),
                ("activities_read_at", models.DateTimeField(null=True)),
                ("activity_cursor", models.TextField(blank=True)),
                ("branch_searched_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                ("failing_since", models.DateTimeField(null=True)),
                ("failed_reads", models.PositiveIntegerField(default=0)),
                ("not_found_reads", models.PositiveIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.RemoveIndex(
            model_name="agentsession",
            name="stray_sessions",
        ),
        migrations.RenameField(
            model_name="agentsession",
            old_name="stray",
            new_name="still_alive",
        ),
        migrations.AddField(
            model_name="agentsession",
            name="is_follow_up",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="agentsession",
            name="uses_default_branch",
            field=models.BooleanField(default=False),
        ),
        migrations.RunPython(carry_over),
        *(migrations.RemoveField(model_name="agentsession", name=name) for name in POLLED),
        migrations.AddIndex(
            model_name="agentsession",
            index=models.Index(
                condition=models.Q(("still_alive", True)),
                fields=["still_alive"],
                name="still_alive",
            ),
        ),
        migrations.AddConstraint(
            model_name="agentsession",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("remote_id", ""),
                    models.Q(("phase__in", ["waiting", "sending"]), _negated=True),
                    ("history", True),
                    _connector="OR",
                ),
                name="unsent_or_unconfirmed_has_no_remote_id",
            ),
        ),
        migrations.AddConstraint(
            model_name="agentsession",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("steered_at", None),
                    models.Q(
                        ("phase__in", ["queued", "running"]),
                        models.Q(("steered_from", ""), _negated=True),
                    ),
                    _connector="OR",
                ),
                name="steered_is_working",
            ),
        ),
        migrations.AddConstraint(
            model_name="agentsession",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("still_alive", False), ("watch_until", None)),
                    ("phase__in", ["failed", "stopped"]),
                    _connector="OR",
                ),
                name="given_up_is_failed_or_stopped",
            ),
        ),
        migrations.AddField(
            model_name="agentrequest",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="requests",
                to="backlog.agentsession",
            ),
        ),
        migrations.AddIndex(
            model_name="agentrequest",
            index=models.Index(fields=["state", "due_at"], name="requests_due"),
        ),
        migrations.AddConstraint(
            model_name="agentrequest",
            constraint=models.UniqueConstraint(
                condition=models.Q(("kind", "stop"), ("state", "owed")),
                fields=("session",),
                name="one_stop_owed_per_session",
            ),
        ),
        migrations.AddConstraint(
            model_name="agentrequest",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "owed"), models.Q(("kind", "stop"), _negated=True)),
                fields=("session",),
                name="one_message_owed_per_session",
            ),
        ),
    ]
