import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("backlog", "0007_queue_entries"),
    ]

    operations = [
        migrations.CreateModel(
            name="KeptAnswer",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("size", models.PositiveIntegerField()),
                ("used_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("content", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="PullWatch",
            fields=[
                (
                    "repository",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="pull_watch",
                        serialize=False,
                        to="backlog.repository",
                    ),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("newest", models.DateTimeField(null=True)),
                ("pushed_at", models.DateTimeField(null=True)),
                ("tips", models.JSONField(default=dict)),
            ],
        ),
        migrations.AddField(
            model_name="githubaccount",
            name="reserved_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="pullrequest",
            name="changed_at",
            field=models.DateTimeField(default=django.utils.timezone.now),
        ),
        migrations.AddField(
            model_name="pullrequest",
            name="computing",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="pullrequest",
            name="stamp",
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AddField(
            model_name="pullrequest",
            name="unreadable",
            field=models.BooleanField(default=False),
        ),
    ]
