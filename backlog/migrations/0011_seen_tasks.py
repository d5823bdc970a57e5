import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("backlog", "0010_imports"),
    ]

    operations = [
        migrations.CreateModel(
            name="SeenTask",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=32)),
                ("remote_id", models.TextField()),
                ("markers", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("agent", "remote_id"), name="one_row_per_seen_task"
                    )
                ],
            },
        ),
    ]
