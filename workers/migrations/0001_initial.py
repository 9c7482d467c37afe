import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

import task_queue.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("task_queue", "0001_initial"),  # For queue_now().
        ("mailings", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Rehearsal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "fingerprint",
                    models.CharField(help_text="Of the mailing, its template and its plan.", max_length=64),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("gathering", "Gathering"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="gathering",
                        max_length=10,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("context", models.JSONField(default=dict, help_text="With the data sources' answers.")),
                ("recipients", models.PositiveIntegerField(default=0)),
                ("rehearsed", models.PositiveIntegerField(default=0)),
                ("forecast", models.JSONField(default=dict)),
                ("as_of", models.DateTimeField(help_text="When the mailing would start.")),
                ("created_at", models.DateTimeField(db_default=task_queue.clock.QueueNow())),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "mailing",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="mailings.mailing"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="RehearsalChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_ids", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "rehearsal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="workers.rehearsal"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
