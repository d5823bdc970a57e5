import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import OuterRef, Subquery


def note_failed_copies(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    failed = apps.get_model("backlog", "SessionCopy").objects.filter(state="failed")
    polls = apps.get_model("backlog", "Poll").objects.filter(pk__in=failed.values("pk"))
    polls.update(log_problem=Subquery(failed.filter(pk=OuterRef("pk")).values("problem")))


class Migration(migrations.Migration):
    dependencies = [
        ("backlog", "0005_forms"),
    ]

    operations = [
        migrations.AddField(
            model_name="notice",
            name="account",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="backlog.agentaccount",
            ),
        ),
        migrations.AddField(
            model_name="notice",
            name="session",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="backlog.agentsession",
            ),
        ),
        migrations.AddField(
            model_name="poll",
            name="log_problem",
            field=models.TextField(blank=True),
        ),
        migrations.RunPython(note_failed_copies, migrations.RunPython.noop),
    ]
