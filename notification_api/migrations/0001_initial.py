import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.text
from django.db import migrations, models

import notification_api.models.tokens
import recipients.models.fields
import task_queue.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("task_queue", "0001_initial"),  # For queue_now().
        ("mailings", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("all", "Everything"),
                                ("read", "Read everything but inboxes"),
                                ("write", "Write templates, layouts, plans and drafts"),
                                (
                                    "send",
                                    "Write all that, launch and stop mailings, post chunks, and set up rules and reminders",
                                ),
                                ("events", "Post events"),
                                ("receipts", "Post receipts"),
                                ("inbox", "Read and mark inboxes, and make inbox tokens"),
                                ("contacts", "Change contacts, consent and suppressions"),
                                ("metrics", "Read metrics and the workers' health"),
                            ],
                            max_length=20,
                        ),
                        default=notification_api.models.tokens.every_scope,
                        size=None,
                        verbose_name="scopes",
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("last_used_at", models.DateTimeField(editable=False, null=True, verbose_name="last used")),
                ("revoked_at", models.DateTimeField(editable=False, null=True, verbose_name="revoked")),
            ],
            options={
                "verbose_name": "API token",
                "verbose_name_plural": "API tokens",
            },
        ),
        migrations.CreateModel(
            name="PromoDay",
            fields=[
                (
                    "user_id",
                    recipients.models.fields.KeyField(
                        db_collation="C", max_length=128, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.DateField()),
                ("runs", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
            ],
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("amount", models.DecimalField(decimal_places=6, max_digits=20)),
                (
                    "spent",
                    models.DecimalField(
                        decimal_places=6, default=0, help_text="Includes sends that are in flight.", max_digits=20
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("spent__lte", models.F("amount"))), name="budget_holds")
                ],
            },
        ),
        migrations.CreateModel(
            name="InboxMessage",
            fields=[
                ("id", models.BigIntegerField(help_text="That of its delivery.", primary_key=True, serialize=False)),
                ("user_id", models.CharField(db_collation="C", max_length=128, verbose_name="user id")),
                ("title", models.TextField(blank=True)),
                ("text", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(db_default=task_queue.clock.QueueNow())),
                ("read_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["user_id", "created_at"], name="inbox_by_user"),
                    models.Index(fields=["created_at"], name="inbox_by_age"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Meter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.CharField(max_length=10)),
                ("provider", models.TextField()),
                ("outcome", models.CharField(max_length=10)),
                ("deliveries", models.BigIntegerField()),
                ("cost", models.DecimalField(decimal_places=6, max_digits=20)),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("channel", "provider", "outcome"), name="one_meter")],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("mailing_id", models.UUIDField(verbose_name="mailing id")),
                (
                    "kind",
                    models.CharField(
                        choices=[("mailing", "Mailing"), ("rule", "Rule"), ("reminder", "Reminder")],
                        default="mailing",
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("name", models.CharField(max_length=128, verbose_name="run id")),
                ("is_named", models.BooleanField(default=True, help_text="False where Notify made up the run id.")),
                ("key", models.UUIDField(default=uuid.uuid4, help_text="Makes its Message-IDs unique.")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("receiving", "Receiving"),
                            ("in_progress", "In progress"),
                            ("paused", "Paused"),
                            ("done", "Done"),
                            ("cancelled", "Cancelled"),
                            ("abandoned", "Abandoned"),
                        ],
                        default="receiving",
                        max_length=12,
                        verbose_name="status",
                    ),
                ),
                ("title", models.CharField(max_length=255, verbose_name="title")),
                ("is_promo", models.BooleanField(verbose_name="promotional")),
                (
                    "rank",
                    models.SmallIntegerField(choices=[(0, "High"), (1, "Normal"), (2, "Low")], verbose_name="priority"),
                ),
                ("context", models.JSONField(verbose_name="template values")),
                ("terms", models.JSONField(help_text="A digest of each field that all its chunks must share.")),
                ("total_chunk", models.PositiveIntegerField(verbose_name="chunks")),
                (
                    "recipients",
                    models.PositiveIntegerField(
                        help_text="Distinct users in its chunks, once all have come.", null=True
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("plan", models.JSONField()),
                (
                    "first_channels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), help_text="Those of the plan's first step.", size=None
                    ),
                ),
                ("is_cascade", models.BooleanField(help_text="Whether a user can have more than one delivery.")),
                ("send_window", models.JSONField(null=True)),
                ("time_zone", models.CharField(blank=True, help_text="For users who have none.", max_length=64)),
                ("ttl_seconds", models.PositiveIntegerField(null=True, verbose_name="time to live")),
                (
                    "unit_prices",
                    models.JSONField(help_text="What one message on each of the plan's channels was expected to cost."),
                ),
                (
                    "address_policy",
                    models.CharField(
                        choices=[
                            ("check", "Check it first"),
                            ("confirmed_only", "Skip it: write to confirmed addresses only"),
                            ("unchecked", "Send unchecked"),
                        ],
                        default="unchecked",
                        max_length=20,
                    ),
                ),
                ("stale_at", models.DateTimeField(help_text="What is unsent by then expires.", null=True)),
                (
                    "subscription_ends_on",
                    models.DateField(help_text="A reminder's: users with another date have renewed.", null=True),
                ),
                (
                    "origin",
                    models.CharField(
                        blank=True, help_text="A rule's: a digest of the day and the rule.", max_length=16
                    ),
                ),
                (
                    "open_until",
                    models.DateTimeField(
                        help_text="A rule's run takes notifications, and stays open, till then.", null=True
                    ),
                ),
                (
                    "revision",
                    models.PositiveIntegerField(default=0, help_text="Rises when it is paused, resumed or cancelled."),
                ),
                (
                    "failure_threshold",
                    models.PositiveSmallIntegerField(help_text="The percentage at which it pauses itself.", null=True),
                ),
                ("sent_before", models.IntegerField(default=0)),
                ("failed_before", models.IntegerField(default=0)),
                ("next_chunk", models.PositiveIntegerField(default=1)),
                ("next_offset", models.PositiveIntegerField(default=0)),
                ("expanded_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="created")),
                ("started_at", models.DateTimeField(null=True)),
                ("resumed_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True, verbose_name="ended")),
                ("cleaned_at", models.DateTimeField(help_text="When retention began to delete its rows.", null=True)),
                ("has_rows", models.BooleanField(default=True, help_text="Until retention has deleted the last.")),
                (
                    "chunk_digests",
                    models.TextField(blank=True, help_text="Once cleaned: 16 characters of each, to tell a repeat by."),
                ),
                (
                    "budget",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="notification_api.budget",
                    ),
                ),
                (
                    "template_version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="mailings.templateversion"
                    ),
                ),
            ],
            options={
                "verbose_name": "run",
                "verbose_name_plural": "runs",
            },
        ),
        migrations.CreateModel(
            name="Nudge",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.CharField(db_collation="C", max_length=128)),
                ("notification_id", models.BigIntegerField(db_default=0)),
                ("rank", models.SmallIntegerField(choices=[(0, "High"), (1, "Normal"), (2, "Low")])),
                ("due_at", models.DateTimeField(db_default=task_queue.clock.QueueNow())),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notification_api.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notification",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.CharField(db_collation="C", max_length=128, verbose_name="user id")),
                (
                    "has_user",
                    models.BooleanField(
                        help_text="False where `to` stands in for a user, and the user id is made from it."
                    ),
                ),
                ("values", models.JSONField()),
                ("to", models.JSONField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("is_sensitive", models.BooleanField()),
                ("is_erased", models.BooleanField(db_default=False)),
                ("is_called_off", models.BooleanField(db_default=False)),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notification_api.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "rank",
                    models.SmallIntegerField(
                        choices=[(0, "High"), (1, "Normal"), (2, "Low")], db_default=1, verbose_name="priority"
                    ),
                ),
                ("due_at", models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="due")),
                ("attempts", models.SmallIntegerField(db_default=0, verbose_name="attempts")),
                ("lease", models.IntegerField(db_default=0, help_text="Rises with each claim. Every write names it.")),
                ("lease_expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "rescues",
                    models.SmallIntegerField(
                        db_default=0, help_text="How often a worker stopped while it held this.", verbose_name="rescues"
                    ),
                ),
                (
                    "crashes",
                    models.SmallIntegerField(
                        db_default=0, help_text="How often a worker stopped while running only this."
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="created")),
                ("finished_at", models.DateTimeField(blank=True, null=True, verbose_name="ended")),
                (
                    "step",
                    models.SmallIntegerField(
                        db_default=1, help_text="Of the plan, counted from 1.", verbose_name="step"
                    ),
                ),
                ("in_cascade", models.BooleanField(db_default=False)),
                ("user_id", models.CharField(db_collation="C", max_length=128, verbose_name="user id")),
                ("notification_id", models.BigIntegerField(db_default=0)),
                ("channel", models.CharField(db_collation="C", max_length=10, verbose_name="channel")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sending", "Sending"),
                            ("sent", "Sent"),
                            ("delivered", "Delivered"),
                            ("read", "Read"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_default="waiting",
                        max_length=10,
                    ),
                ),
                ("reason", models.CharField(blank=True, db_default="", max_length=40)),
                ("detail", models.TextField(blank=True, db_default="")),
                ("address", models.TextField(blank=True, db_default="", verbose_name="address")),
                ("provider", models.TextField(blank=True, db_default="", verbose_name="provider")),
                (
                    "unknown_sends",
                    models.SmallIntegerField(
                        db_default=0,
                        help_text="Attempts that the provider may have taken without saying so.",
                        verbose_name="unknown sends",
                    ),
                ),
                (
                    "held_since",
                    models.DateTimeField(blank=True, help_text="By a broken provider or directory.", null=True),
                ),
                ("parked", models.BooleanField(db_default=False)),
                (
                    "shelf",
                    models.CharField(
                        blank=True, choices=[("check", "Check"), ("stopped", "Stopped")], db_default="", max_length=10
                    ),
                ),
                ("cost", models.DecimalField(db_default=0, decimal_places=6, max_digits=20)),
                ("reserved", models.DecimalField(blank=True, decimal_places=6, max_digits=20, null=True)),
                ("receipt", models.CharField(blank=True, db_default="", max_length=10)),
                ("sent_at", models.DateTimeField(blank=True, null=True, verbose_name="sent at")),
                ("delivered_at", models.DateTimeField(blank=True, null=True, verbose_name="delivered at")),
                ("read_at", models.DateTimeField(blank=True, null=True, verbose_name="read at")),
                (
                    "template_version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="mailings.templateversion",
                        verbose_name="template version",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="deliveries",
                        to="notification_api.run",
                        verbose_name="run",
                    ),
                ),
            ],
            options={
                "verbose_name": "delivery",
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("user_ids", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("size", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=64)),
                ("lowest", models.TextField(db_collation="C")),
                ("highest", models.TextField(db_collation="C")),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="notification_api.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Cascade",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.CharField(db_collation="C", max_length=128)),
                ("notification_id", models.BigIntegerField(db_default=0)),
                ("step", models.SmallIntegerField(db_default=1)),
                ("look_again_at", models.DateTimeField(null=True)),
                (
                    "outcome",
                    models.CharField(blank=True, db_default="", help_text="Blank until the plan ends.", max_length=10),
                ),
                (
                    "template_version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="mailings.templateversion",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notification_api.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("outcome", models.CharField(max_length=10)),
                ("reason", models.CharField(blank=True, db_default="", max_length=40)),
                ("channel", models.CharField(blank=True, db_default="", max_length=10)),
                ("recipients", models.IntegerField(db_default=0)),
                ("deliveries", models.IntegerField(db_default=0)),
                ("cost", models.DecimalField(db_default=0, decimal_places=6, max_digits=20)),
                ("hour", models.DateTimeField(db_default=task_queue.clock.ThisHour(), db_index=True)),
                ("is_new", models.BooleanField(db_default=True)),
                ("provider", models.TextField(blank=True, db_default="")),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="notification_api.run",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["mailing_id", "id"], name="run_by_mailing"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("finished_at__isnull", True)), fields=["status"], name="run_open"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("has_rows", True)), fields=["finished_at"], name="run_with_rows"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("mailing_id", "name"), name="one_run_per_occurrence"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("finished_at__isnull", True), ("recipients__isnull", True), ("status", "receiving")),
                    models.Q(
                        ("finished_at__isnull", True),
                        ("recipients__isnull", False),
                        ("status__in", ["in_progress", "paused", "cancelled"]),
                    ),
                    models.Q(
                        ("finished_at__isnull", False),
                        ("recipients__isnull", False),
                        ("status__in", ["done", "cancelled", "abandoned"]),
                    ),
                    _connector="OR",
                ),
                name="run_status_fits_fields",
            ),
        ),
        migrations.AddIndex(
            model_name="nudge",
            index=models.Index(fields=["rank", "due_at"], name="nudge_due"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("run__isnull", False)), fields=["run", "id"], name="delivery_by_run"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("shelf", ""), ("state", "waiting")),
                fields=["channel", "rank", "parked", "due_at"],
                name="delivery_waiting",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("shelf", "check"), ("state", "waiting")),
                fields=["rank", "due_at"],
                name="delivery_to_check",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("state", "sending")), fields=["lease_expires_at"], name="delivery_sending"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("shelf", "stopped"), ("state", "waiting")), fields=["run"], name="delivery_stopped"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(
                    ("run__isnull", False), ("state__in", ["waiting", "skipped", "failed", "expired", "cancelled"])
                ),
                fields=["run", "state", "id"],
                name="delivery_unsent",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("run__isnull", False), models.Q(("reason", ""), _negated=True)),
                fields=["run", "reason", "id"],
                name="delivery_by_reason",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("channel", "email"), _negated=True),
                fields=["channel", "id"],
                name="delivery_by_channel",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                django.db.models.functions.comparison.Collate(django.db.models.functions.text.Lower("address"), "C"),
                condition=models.Q(("channel__in", ["email", "sms"]), models.Q(("address", ""), _negated=True)),
                name="delivery_by_address",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                fields=("user_id", "run", "notification_id", "channel", "step"), name="one_delivery_per_step"
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("finished_at__isnull", True), ("lease_expires_at__isnull", True), ("state", "waiting")),
                    models.Q(("finished_at__isnull", True), ("lease_expires_at__isnull", False), ("state", "sending")),
                    models.Q(
                        models.Q(("state", "waiting"), _negated=True),
                        models.Q(("state", "sending"), _negated=True),
                        ("finished_at__isnull", False),
                        ("lease_expires_at", None),
                    ),
                    _connector="OR",
                ),
                name="delivery_state_fits_times",
            ),
        ),
        migrations.AddConstraint(
            model_name="chunk",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="one_chunk_per_number"),
        ),
        migrations.AddConstraint(
            model_name="cascade",
            constraint=models.UniqueConstraint(
                fields=("run", "user_id", "notification_id"), name="one_cascade_per_user"
            ),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(condition=models.Q(("is_new", True)), fields=["id"], name="tally_new"),
        ),
        # Autovacuum's default waits until a fifth of a table is dead, and claims would wade through all of that.
        migrations.RunSQL(
            "ALTER TABLE notification_api_delivery SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 20000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE notification_api_cascade SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 20000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE notification_api_notification SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 20000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE notification_api_inboxmessage SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 20000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE notification_api_promoday SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 20000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE notification_api_tally SET (autovacuum_vacuum_scale_factor = 0.005, autovacuum_vacuum_threshold = 1000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE notification_api_nudge SET (autovacuum_vacuum_scale_factor = 0.005, autovacuum_vacuum_threshold = 1000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE notification_api_run SET (autovacuum_vacuum_scale_factor = 0.005, autovacuum_vacuum_threshold = 1000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE notification_api_chunk SET (autovacuum_vacuum_scale_factor = 0.005, autovacuum_vacuum_threshold = 1000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
    ]
