import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import mailings.models.options


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("mailings", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CleanUpDay",
            fields=[
                ("id", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("asked_on", models.DateField(null=True)),
                ("done_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Reminder",
            fields=[
                (
                    "send_window",
                    models.JSONField(
                        blank=True,
                        null=True,
                        validators=[mailings.models.options.check_window],
                        verbose_name="send window",
                    ),
                ),
                (
                    "ttl_seconds",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="A message that has not left by then expires, and is never sent.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(31536000),
                        ],
                        verbose_name="time to live",
                    ),
                ),
                (
                    "budget",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="The most that one run may cost. Paid steps beyond it are skipped.",
                        max_digits=18,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="budget",
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="changed")),
                ("name", models.CharField(max_length=255, verbose_name="name")),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                ("is_promo", models.BooleanField(default=False, verbose_name="promotional")),
                (
                    "priority",
                    models.CharField(
                        choices=[("low", "Low"), ("normal", "Normal"), ("high", "High")],
                        default="normal",
                        max_length=10,
                        verbose_name="priority",
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True,
                        max_length=64,
                        validators=[mailings.models.options.validate_zone],
                        verbose_name="time zone",
                    ),
                ),
                (
                    "days_before",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.PositiveSmallIntegerField(), size=None, verbose_name="days before the expiry"
                    ),
                ),
                (
                    "address_policy",
                    models.CharField(
                        choices=[
                            ("check", "Check it first"),
                            ("confirmed_only", "Skip it: write to confirmed addresses only"),
                            ("unchecked", "Send unchecked"),
                        ],
                        default="check",
                        help_text="A check costs money. Without the setting EMAIL_CHECK_URL, nothing is checked and all are sent.",
                        max_length=20,
                        verbose_name="an unconfirmed address",
                    ),
                ),
                ("last_pass_on", models.DateField(editable=False, null=True, verbose_name="last pass")),
                ("last_error", models.TextField(blank=True, editable=False)),
                ("failed_attempts", models.PositiveIntegerField(default=0, editable=False)),
                ("next_attempt_at", models.DateTimeField(editable=False, null=True)),
                (
                    "plan",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="mailings.plan",
                        verbose_name="plan",
                    ),
                ),
                (
                    "template",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="mailings.template",
                        verbose_name="template",
                    ),
                ),
            ],
            options={
                "verbose_name": "reminder",
                "verbose_name_plural": "reminders",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Reminded",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("expires_on", models.DateField()),
                ("user_id", models.CharField(db_collation="C", max_length=128)),
                ("threshold", models.PositiveSmallIntegerField()),
                (
                    "reminder",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.reminder",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("expires_on", "reminder", "user_id"), name="reminded_once")
                ],
            },
        ),
    ]
