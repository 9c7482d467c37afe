import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.constraints
import django.db.models.deletion
from django.db import migrations, models

import mailings.follow_ups
import mailings.models.options
import task_queue.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("task_queue", "0001_initial"),  # For queue_now().
    ]

    operations = [
        migrations.CreateModel(
            name="DataSource",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="changed")),
                (
                    "key",
                    models.CharField(
                        help_text="With the key films, a mailing's films of 3 and 8 become what the service says of each.",
                        max_length=64,
                        unique=True,
                        verbose_name="key",
                    ),
                ),
                (
                    "url",
                    models.CharField(
                        help_text="With {value} where the value goes: https://example.com/films/{value}",
                        max_length=2000,
                        verbose_name="address",
                    ),
                ),
                (
                    "secret_name",
                    models.CharField(
                        blank=True,
                        help_text="CATALOGUE stands for the setting DATA_SOURCE_SECRET_CATALOGUE. Never type the secret itself here.",
                        max_length=100,
                        verbose_name="secret's name",
                    ),
                ),
                (
                    "secret_header",
                    models.CharField(
                        blank=True,
                        help_text="Such as X-Api-Key. If empty, the secret goes as a bearer token.",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A(?i:(?!host\\Z))[A-Za-z][A-Za-z0-9_-]*\\Z", "Not a header for a secret."
                            )
                        ],
                        verbose_name="secret's header",
                    ),
                ),
                (
                    "timeout_seconds",
                    models.PositiveSmallIntegerField(
                        default=10,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(60),
                        ],
                        verbose_name="time-out, in seconds",
                    ),
                ),
                (
                    "cache_seconds",
                    models.PositiveIntegerField(
                        default=300,
                        validators=[django.core.validators.MaxValueValidator(86400)],
                        verbose_name="reuse an answer for, in seconds",
                    ),
                ),
                (
                    "concurrency",
                    models.PositiveSmallIntegerField(
                        default=4,
                        help_text="Across all workers.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(200),
                        ],
                        verbose_name="calls at once",
                    ),
                ),
            ],
            options={
                "verbose_name": "data source",
                "verbose_name_plural": "data sources",
                "ordering": ["key"],
            },
        ),
        migrations.CreateModel(
            name="Layout",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="changed")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                (
                    "body_html",
                    models.TextField(
                        blank=True,
                        help_text="With {{ content }} where the template's own goes.",
                        verbose_name="HTML body",
                    ),
                ),
                (
                    "body_text",
                    models.TextField(
                        blank=True, help_text="The same, for templates that have a text body.", verbose_name="text body"
                    ),
                ),
            ],
            options={
                "verbose_name": "layout",
                "verbose_name_plural": "layouts",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Plan",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="changed")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                (
                    "advance_on_outage",
                    models.BooleanField(
                        default=False,
                        help_text="Whether an outage of our own provider may move users on to a paid step.",
                        verbose_name="move on during an outage",
                    ),
                ),
            ],
            options={
                "verbose_name": "plan",
                "verbose_name_plural": "plans",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="LookUp",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        help_text="A digest of the source's settings and the value.", primary_key=True, serialize=False
                    ),
                ),
                ("source", models.CharField(db_collation="C", max_length=64)),
                (
                    "value",
                    models.TextField(help_text="As JSON. Erased when the call ends, since an event may be sensitive."),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("running", "Running"), ("idle", "Idle")], max_length=10
                    ),
                ),
                ("rank", models.SmallIntegerField(choices=[(0, "High"), (1, "Normal"), (2, "Low")])),
                (
                    "due_at",
                    models.DateTimeField(
                        db_default=task_queue.clock.QueueNow(), help_text="While it runs: when the call counts as lost."
                    ),
                ),
                ("lease", models.IntegerField(db_default=0)),
                ("attempts", models.SmallIntegerField(db_default=0)),
                ("called_at", models.DateTimeField(null=True)),
                ("answer", models.TextField(db_default="", help_text="As JSON.")),
                (
                    "answered_as_of",
                    models.DateTimeField(help_text="When the call that gave the answer began.", null=True),
                ),
                ("error", models.TextField(db_default="")),
                ("may_pass", models.BooleanField(db_default=True, help_text="Whether asking again later may help.")),
                ("failed_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "waiting")),
                        fields=["source", "rank", "due_at"],
                        name="look_up_waiting",
                    ),
                    models.Index(condition=models.Q(("state", "running")), fields=["source"], name="look_up_running"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Template",
            fields=[
                (
                    "subject",
                    models.CharField(
                        blank=True,
                        help_text="For example: Hello, {{ user.name }}!",
                        max_length=1000,
                        verbose_name="subject",
                    ),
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
                (
                    "sms_text",
                    models.TextField(
                        blank=True, help_text="Needed by any plan with an SMS step.", verbose_name="SMS text"
                    ),
                ),
                (
                    "push_title",
                    models.CharField(
                        blank=True,
                        help_text="Leave blank to use the subject.",
                        max_length=1000,
                        verbose_name="push title",
                    ),
                ),
                (
                    "push_text",
                    models.TextField(
                        blank=True, help_text="Leave blank to use the email's text.", verbose_name="push text"
                    ),
                ),
                (
                    "inbox_title",
                    models.CharField(
                        blank=True,
                        help_text="Leave blank to use the subject.",
                        max_length=1000,
                        verbose_name="inbox title",
                    ),
                ),
                (
                    "inbox_text",
                    models.TextField(
                        blank=True, help_text="Leave blank to use the email's text.", verbose_name="inbox text"
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("updated_at", models.DateTimeField(auto_now=True, verbose_name="changed")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                (
                    "layout",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="templates",
                        to="mailings.layout",
                        verbose_name="layout",
                    ),
                ),
            ],
            options={
                "verbose_name": "template",
                "verbose_name_plural": "templates",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="PlanStep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveSmallIntegerField(default=0, verbose_name="position")),
                (
                    "channels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=10), size=None, verbose_name="channels"
                    ),
                ),
                (
                    "until",
                    models.CharField(
                        choices=[("sent", "sent"), ("delivered", "delivered"), ("read", "read")],
                        default="sent",
                        max_length=10,
                        verbose_name="until",
                    ),
                ),
                ("wait_seconds", models.PositiveIntegerField(blank=True, null=True, verbose_name="wait")),
                (
                    "plan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="mailings.plan"
                    ),
                ),
            ],
            options={
                "verbose_name": "step",
                "verbose_name_plural": "steps",
                "ordering": ["position", "id"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("channels__contained_by", ["email", "sms", "push", "inbox"]), ("channels__len__gt", 0)
                        ),
                        name="step_has_known_channels",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("until__in", ("sent", "delivered", "read"))), name="step_until_is_known"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("wait_seconds__range", (1, 2592000))), name="step_wait_in_range"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Mailing",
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
                ("title", models.CharField(max_length=255, verbose_name="title")),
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
                        verbose_name="status",
                    ),
                ),
                ("is_promo", models.BooleanField(default=True, verbose_name="promotional")),
                (
                    "priority",
                    models.CharField(
                        choices=[("low", "Low"), ("normal", "Normal"), ("high", "High")],
                        default="normal",
                        max_length=10,
                        verbose_name="priority",
                    ),
                ),
                ("context", models.JSONField(blank=True, default=dict, verbose_name="template values")),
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
                        blank=True,
                        help_text="Repeats keep their local time in this zone.",
                        max_length=64,
                        verbose_name="time zone",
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
                        default="unchecked",
                        help_text="A check costs money. Without the setting EMAIL_CHECK_URL, nothing is checked and all are sent.",
                        max_length=20,
                        verbose_name="an unconfirmed address",
                    ),
                ),
                (
                    "failure_threshold",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="If empty, the site's own. With 100, it never pauses itself.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="pause at this percentage of failures",
                    ),
                ),
                (
                    "follow_up",
                    models.JSONField(blank=True, null=True, validators=[mailings.follow_ups.validate_follow_up]),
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
                ("paused_from", models.CharField(blank=True, editable=False, max_length=20)),
                ("looking_up_since", models.DateTimeField(editable=False, null=True)),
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
                        related_name="mailings",
                        to="mailings.template",
                        verbose_name="template",
                    ),
                ),
            ],
            options={
                "verbose_name": "mailing",
                "verbose_name_plural": "mailings",
                "ordering": ["-created_at"],
                "permissions": [("launch_mailing", "Can launch, pause, resume, cancel and retry")],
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
        migrations.CreateModel(
            name="Translation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "subject",
                    models.CharField(
                        blank=True,
                        help_text="For example: Hello, {{ user.name }}!",
                        max_length=1000,
                        verbose_name="subject",
                    ),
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
                (
                    "sms_text",
                    models.TextField(
                        blank=True, help_text="Needed by any plan with an SMS step.", verbose_name="SMS text"
                    ),
                ),
                (
                    "push_title",
                    models.CharField(
                        blank=True,
                        help_text="Leave blank to use the subject.",
                        max_length=1000,
                        verbose_name="push title",
                    ),
                ),
                (
                    "push_text",
                    models.TextField(
                        blank=True, help_text="Leave blank to use the email's text.", verbose_name="push text"
                    ),
                ),
                (
                    "inbox_title",
                    models.CharField(
                        blank=True,
                        help_text="Leave blank to use the subject.",
                        max_length=1000,
                        verbose_name="inbox title",
                    ),
                ),
                (
                    "inbox_text",
                    models.TextField(
                        blank=True, help_text="Leave blank to use the email's text.", verbose_name="inbox text"
                    ),
                ),
                (
                    "language",
                    models.CharField(
                        help_text="A tag such as de or pt-BR. de also serves de-AT.",
                        max_length=35,
                        verbose_name="language",
                    ),
                ),
                (
                    "template",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="translations",
                        to="mailings.template",
                    ),
                ),
            ],
            options={
                "verbose_name": "translation",
                "verbose_name_plural": "translations",
                "ordering": ["language"],
                "constraints": [
                    models.UniqueConstraint(
                        deferrable=django.db.models.constraints.Deferrable["DEFERRED"],
                        fields=("template", "language"),
                        name="one_translation_per_language",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Waiter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task", models.CharField(max_length=200)),
                ("payload", models.TextField()),
                ("rank", models.SmallIntegerField(choices=[(0, "High"), (1, "Normal"), (2, "Low")])),
                (
                    "look_up",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="mailings.lookup",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("look_up", "task", "payload"), name="waiter_once")],
            },
        ),
        # Autovacuum's default waits until a fifth of a table is dead, and claims would wade through all of that.
        migrations.RunSQL(
            "ALTER TABLE mailings_lookup SET (autovacuum_vacuum_scale_factor = 0.005, autovacuum_vacuum_threshold = 1000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
    ]
