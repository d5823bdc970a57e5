from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("backlog", "0011_seen_tasks"),
    ]

    operations = [
        migrations.AddField(
            model_name="installation",
            name="board_revision",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="poll",
            name="revision",
            field=models.BigIntegerField(default=0),
        ),
    ]
