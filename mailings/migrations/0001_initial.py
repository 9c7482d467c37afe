import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Template",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("name", models.CharField(max_length=200)),
                (
                    "subject",
                    models.CharField(blank=True, help_text="For example: Hello, {{ user.name }}!", max_length=1000),
                ),
                (
                    "body_html",
                    models.TextField(
                        blank=True, help_text="Styles in a style block are inlined for you.", verbose_name="HTML body"
                    ),
                ),
                (
                    "body_text",
                    models.TextField(
                        blank=True, help_text="Leave blank to derive it from the HTML.", verbose_name="text body"
                    ),
                ),
                ("sms_text", models.TextField(blank=True, verbose_name="SMS text")),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Mailing",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("title", models.CharField(max_length=255)),
                (
                    "type_mailing",
                    models.CharField(
                        choices=[("To scheduled send", "At the scheduled time"), ("To immediate send", "At once")],
                        default="To scheduled send",
                        max_length=20,
                        verbose_name="send",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Draft", "Draft"),
                            ("Pending", "Pending"),
                            ("In processing", "In processing"),
                            ("Paused", "Paused"),
                            ("Done", "Done"),
                            ("Cancelled", "Cancelled"),
                            ("Failed", "Failed"),
                        ],
                        default="Draft",
                        max_length=20,
                    ),
                ),
                ("is_promo", models.BooleanField(default=True, verbose_name="promotional")),
                (
                    "priority",
                    models.CharField(
                        choices=[("low", "Low"), ("normal", "Normal"), ("high", "High")],
                        default="normal",
                        max_length=10,
                    ),
                ),
                ("context", models.JSONField(blank=True, default=dict)),
                ("scheduled_datetime", models.DateTimeField(blank=True, null=True, verbose_name="scheduled time")),
                (
                    "repeat_frequency",
                    models.CharField(
                        blank=True,
                        choices=[("daily", "Daily"), ("weekly", "Weekly"), ("monthly", "Monthly")],
                        max_length=10,
                        null=True,
                        verbose_name="repeat",
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True, help_text="Repeats keep their local time in this zone.", max_length=64
                    ),
                ),
                (
                    "execution_datetime",
                    models.DateTimeField(editable=False, null=True, verbose_name="last handed over"),
                ),
                ("last_run_id", models.CharField(blank=True, editable=False, max_length=128)),
                ("repeat_anchor", models.DateTimeField(editable=False, null=True)),
                ("note", models.TextField(blank=True, editable=False)),
                ("last_error", models.TextField(blank=True, editable=False)),
                ("failed_attempts", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("failing_since", models.DateTimeField(editable=False, null=True)),
                ("next_attempt_at", models.DateTimeField(editable=False, null=True)),
                (
                    "template",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="mailings", to="mailings.template"
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "Pending")), fields=["scheduled_datetime"], name="mailing_pending"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TemplateVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("content", models.JSONField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "template",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="mailings.template",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("template", "number"), name="one_version_per_number")],
            },
        ),
    ]
