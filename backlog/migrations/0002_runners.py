import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("backlog", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="activity",
            name="choices",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="agentaccount",
            name="label",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name="agentaccount",
            name="max_cost_usd",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="agentaccount",
            name="max_tokens",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="agentaccount",
            name="recipient",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="agentsession",
            name="cost_usd",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="agentsession",
            name="model",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="agentsession",
            name="todo",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="agentsession",
            name="tokens",
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="egressconsent",
            name="hosts",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="repository",
            name="check_command",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="repository",
            name="default_model",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="repository",
            name="setup_command",
            field=models.TextField(blank=True),
        ),
        migrations.CreateModel(
            name="Runner",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=60)),
                ("token_hash", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("bell", models.BigIntegerField(default=0)),
                ("seen_at", models.DateTimeField(null=True)),
                ("online", models.BooleanField(default=False)),
                ("instance", models.UUIDField(null=True)),
                ("version", models.TextField(blank=True)),
                ("sandboxed", models.BooleanField(default=True)),
                ("slots", models.PositiveIntegerField(default=0)),
                ("slots_used", models.PositiveIntegerField(default=0)),
                ("offers", models.JSONField(default=dict)),
                ("problem", models.TextField(blank=True)),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runners",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": [django.db.models.functions.text.Lower("name")],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("title", models.TextField()),
                ("prompt", models.TextField()),
                ("base_branch", models.TextField(blank=True)),
                ("branch", models.TextField()),
                ("model", models.TextField(blank=True)),
                ("require_plan_approval", models.BooleanField(default=False)),
                ("open_pull_request", models.BooleanField(default=True)),
                ("stage", models.CharField(db_index=True, default="offered", max_length=16)),
                ("claim", models.PositiveIntegerField(default=0)),
                ("reported", models.PositiveIntegerField(default=0)),
                ("follow_up", models.TextField(blank=True)),
                ("instructions", models.JSONField(default=list)),
                ("log", models.JSONField(default=list)),
                ("logged", models.PositiveIntegerField(default=0)),
                ("todo", models.JSONField(default=list)),
                ("diff", models.TextField(blank=True)),
                ("base_commit", models.TextField(blank=True)),
                ("model_used", models.TextField(blank=True)),
                ("spent", models.JSONField(default=dict)),
                ("pushed", models.BooleanField(default=False)),
                ("summary", models.TextField(blank=True)),
                ("check_result", models.CharField(default="not_run", max_length=16)),
                ("failure", models.TextField(blank=True)),
                ("blame", models.CharField(blank=True, max_length=16)),
                ("pull_owed_at", models.DateTimeField(null=True)),
                ("pull_due_at", models.DateTimeField(db_index=True, null=True)),
                ("pull_url", models.TextField(blank=True)),
                ("pull_problem", models.TextField(blank=True)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to="backlog.agentaccount",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to="backlog.repository",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "runner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="jobs",
                        to="backlog.runner",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="runner",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"), name="one_runner_per_name"
            ),
        ),
    ]
