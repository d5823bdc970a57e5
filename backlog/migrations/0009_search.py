import django.db.models.deletion
from django.db import migrations, models

from backlog import index


class Migration(migrations.Migration):
    dependencies = [
        ("backlog", "0008_pull_watches"),
    ]

    operations = [
        migrations.CreateModel(
            name="ItemText",
            fields=[
                ("text", models.TextField()),
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="NoteText",
            fields=[
                ("text", models.TextField()),
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="backlog.backlogitem",
                    ),
                ),
            ],
        ),
        migrations.RunPython(
            lambda apps, editor: index.install(editor), lambda apps, editor: index.uninstall(editor)
        ),
    ]
