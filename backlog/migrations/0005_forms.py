import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("backlog", "0004_personal_consent"),
    ]

    operations = [
        migrations.CreateModel(
            name="Answer",
            fields=[
                ("form", models.CharField(db_index=True, max_length=64)),
                ("contents", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("sealed", models.TextField()),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
            ],
        ),
        migrations.AddField(
            model_name="event",
            name="replaced",
            field=models.JSONField(default=dict),
        ),
    ]
