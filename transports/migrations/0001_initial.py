from django.db import migrations, models

import task_queue.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("task_queue", "0001_initial"),  # For queue_now().
    ]

    operations = [
        migrations.CreateModel(
            name="CapturedMessage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("delivery_id", models.BigIntegerField(unique=True)),
                ("channel", models.CharField(max_length=32, verbose_name="channel")),
                ("user_id", models.TextField(blank=True)),
                ("to", models.TextField(blank=True, verbose_name="to")),
                ("subject", models.TextField(blank=True, verbose_name="subject")),
                ("text", models.TextField(blank=True)),
                ("html", models.TextField(blank=True, verbose_name="HTML")),
                ("headers", models.JSONField(blank=True, default=dict)),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=task_queue.clock.QueueNow(), db_index=True, editable=False, verbose_name="created"
                    ),
                ),
            ],
            options={
                "verbose_name": "captured message",
                "verbose_name_plural": "captured messages",
            },
        ),
        migrations.CreateModel(
            name="ProviderHealth",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("channel", models.CharField(max_length=32)),
                ("broken_since", models.DateTimeField(blank=True, null=True)),
                ("last_error", models.TextField(blank=True)),
                ("last_error_at", models.DateTimeField(blank=True, null=True)),
                ("paused", models.BooleanField(default=False)),
                ("next_slot_at", models.DateTimeField(editable=False, null=True)),
                ("wanted_rank", models.SmallIntegerField(editable=False, null=True)),
                ("wanted_until", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "verbose_name": "provider",
                "verbose_name_plural": "providers",
            },
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("since", models.DateTimeField(db_default=task_queue.clock.QueueNow())),
                ("reason", models.TextField(blank=True)),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="hold_only_one")],
            },
        ),
    ]
