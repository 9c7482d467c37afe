import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import events.broker.paths
import events.parameters
import mailings.models.options
import task_queue.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("task_queue", "0001_initial"),  # For queue_now().
        ("mailings", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CallOff",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("happened_at", models.DateTimeField()),
                ("event_pk", models.BigIntegerField()),
                ("detail", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SeenEvent",
            fields=[
                ("digest", models.UUIDField(help_text="Of its source and id.", primary_key=True, serialize=False)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Topic",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        help_text="As Kafka spells it.",
                        max_length=249,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A(?!\\.\\.?\\Z)[A-Za-z0-9._-]+\\Z", "Use Latin letters, digits, dots, dashes and _."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                (
                    "enabled",
                    models.BooleanField(
                        default=True, help_text="While this is off, messages wait in Kafka.", verbose_name="enabled"
                    ),
                ),
                (
                    "skip_before",
                    models.DateTimeField(
                        blank=True,
                        help_text="If empty, users are notified of all that the topic still holds, however old.",
                        null=True,
                        verbose_name="skip messages written before",
                    ),
                ),
                (
                    "format",
                    models.CharField(
                        choices=[("native", "Notify events or CloudEvents"), ("mapped", "Other JSON, read by paths")],
                        default="native",
                        max_length=10,
                        verbose_name="format",
                    ),
                ),
                (
                    "event_type",
                    models.CharField(
                        blank=True,
                        help_text="If all messages are of one type: order.arrived",
                        max_length=200,
                        verbose_name="event type",
                    ),
                ),
                (
                    "type_path",
                    models.CharField(
                        blank=True,
                        help_text="If each message names its type: meta.kind",
                        max_length=200,
                        validators=[events.broker.paths.validate_path],
                        verbose_name="path to the type",
                    ),
                ),
                (
                    "id_path",
                    models.CharField(
                        blank=True,
                        help_text="Messages of one type with the same id notify once. If empty, every message is a new event.",
                        max_length=200,
                        validators=[events.broker.paths.validate_path],
                        verbose_name="path to the id",
                    ),
                ),
                (
                    "user_path",
                    models.CharField(
                        blank=True,
                        help_text="For example customer.id, or key() for the message's key.",
                        max_length=200,
                        validators=[events.broker.paths.validate_path],
                        verbose_name="path to the user id",
                    ),
                ),
                (
                    "email_path",
                    models.CharField(
                        blank=True,
                        help_text="Overrides the user's own, or stands in for a user.",
                        max_length=200,
                        validators=[events.broker.paths.validate_path],
                        verbose_name="path to an email address",
                    ),
                ),
                (
                    "phone_path",
                    models.CharField(
                        blank=True,
                        help_text="Overrides the user's own, or stands in for a user.",
                        max_length=200,
                        validators=[events.broker.paths.validate_path],
                        verbose_name="path to a phone number",
                    ),
                ),
                (
                    "data_path",
                    models.CharField(
                        blank=True,
                        help_text="An object whose every field becomes a parameter: payload, or @ for the whole message.",
                        max_length=200,
                        validators=[events.broker.paths.validate_path],
                        verbose_name="path to all parameters",
                    ),
                ),
                ("heartbeat_at", models.DateTimeField(editable=False, null=True, verbose_name="last heartbeat")),
                ("problem", models.TextField(blank=True, editable=False, verbose_name="problem")),
            ],
            options={
                "verbose_name": "Kafka topic",
                "verbose_name_plural": "Kafka topics",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.TextField(blank=True, verbose_name="source")),
                ("name", models.TextField(db_collation="C", verbose_name="id")),
                ("type", models.TextField(db_collation="C", verbose_name="type")),
                ("user_id", models.TextField(blank=True, db_collation="C", verbose_name="user id")),
                ("to", models.JSONField(verbose_name="to")),
                ("data", models.JSONField(null=True, verbose_name="data")),
                ("happened_at", models.DateTimeField(verbose_name="happened")),
                ("created_at", models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="received")),
            ],
            options={
                "verbose_name": "event",
                "verbose_name_plural": "events",
                "indexes": [
                    models.Index(fields=["name"], name="event_by_name"),
                    models.Index(fields=["user_id", "id"], name="event_by_user"),
                    models.Index(fields=["type", "id"], name="event_by_type"),
                ],
            },
        ),
        migrations.CreateModel(
            name="EventRule",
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
                    "event_type",
                    models.CharField(help_text="Such as order.arrived", max_length=200, verbose_name="event type"),
                ),
                (
                    "sensitive",
                    models.BooleanField(
                        default=False,
                        help_text="For login codes and reset links. Their data and text are never shown, and are erased once sent.",
                        verbose_name="sensitive",
                    ),
                ),
                ("look_ups", models.JSONField(blank=True, default=dict, verbose_name="outside data")),
                (
                    "time_from",
                    models.CharField(
                        blank=True,
                        help_text="A parameter that holds a time, such as collect_until, or order.collect_until of outside data. If empty: the event.",
                        max_length=200,
                        validators=[events.parameters.validate_parameter],
                        verbose_name="count the delay from",
                    ),
                ),
                (
                    "delay_seconds",
                    models.IntegerField(
                        default=0,
                        validators=[
                            django.core.validators.MinValueValidator(-31622400),
                            django.core.validators.MaxValueValidator(31622400),
                        ],
                        verbose_name="delay",
                    ),
                ),
                (
                    "cancel_on",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=200),
                        blank=True,
                        default=list,
                        size=None,
                        verbose_name="called off by",
                    ),
                ),
                (
                    "cancel_key",
                    models.CharField(
                        blank=True,
                        help_text="A parameter that both events have, such as order_id. If empty: the user.",
                        max_length=200,
                        validators=[events.parameters.validate_parameter],
                        verbose_name="if it has the same",
                    ),
                ),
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
                "verbose_name": "event rule",
                "verbose_name_plural": "event rules",
                "ordering": ["event_type", "name"],
            },
        ),
        migrations.CreateModel(
            name="SetAsideMessage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("topic", models.CharField(max_length=249, verbose_name="topic")),
                ("partition", models.IntegerField(verbose_name="partition")),
                ("offset", models.BigIntegerField(verbose_name="offset")),
                ("identity", models.CharField(max_length=64, verbose_name="identity")),
                ("written_at", models.DateTimeField(null=True, verbose_name="written")),
                ("key", models.BinaryField(null=True, verbose_name="key")),
                ("headers", models.BinaryField(null=True, verbose_name="headers")),
                ("value", models.BinaryField(null=True, verbose_name="content")),
                ("size", models.BigIntegerField(verbose_name="size")),
                ("event_type", models.TextField(blank=True, verbose_name="event type")),
                ("sensitive", models.BooleanField(default=False, verbose_name="sensitive")),
                ("reason", models.TextField(verbose_name="reason")),
                (
                    "state",
                    models.CharField(
                        choices=[("set_aside", "Set aside"), ("replaying", "Replaying"), ("replayed", "Replayed")],
                        default="set_aside",
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="set aside at"),
                ),
            ],
            options={
                "verbose_name": "set-aside message",
                "verbose_name_plural": "set-aside messages",
                "indexes": [models.Index(fields=["state", "id"], name="set_aside_by_state")],
                "constraints": [models.UniqueConstraint(fields=("topic", "identity"), name="set_aside_once")],
            },
        ),
        migrations.CreateModel(
            name="Condition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "stage",
                    models.CharField(
                        choices=[("event", "The event, when it comes"), ("due", "Outside data, when it is due")],
                        default="event",
                        max_length=10,
                        verbose_name="checked on",
                    ),
                ),
                (
                    "parameter",
                    models.CharField(
                        max_length=200, validators=[events.parameters.validate_parameter], verbose_name="parameter"
                    ),
                ),
                (
                    "operator",
                    models.CharField(
                        choices=[
                            ("in", "is one of"),
                            ("not", "is none of"),
                            ("gte", "is at least"),
                            ("lte", "is at most"),
                            ("present", "is present"),
                        ],
                        max_length=10,
                        verbose_name="comparison",
                    ),
                ),
                ("value", models.JSONField(verbose_name="value")),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="condition_rows",
                        to="events.eventrule",
                    ),
                ),
            ],
            options={
                "verbose_name": "condition",
                "verbose_name_plural": "conditions",
                "ordering": ["id"],
                "default_permissions": (),
                "indexes": [models.Index(fields=["rule"], name="condition_by_rule")],
            },
        ),
        migrations.CreateModel(
            name="Match",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("notified", "Handed over"),
                            ("called_off", "Called off"),
                            ("dropped", "Dropped"),
                            ("expired", "Expired"),
                            ("failed", "Failed"),
                        ],
                        max_length=10,
                    ),
                ),
                ("detail", models.TextField(db_default="")),
                (
                    "key",
                    models.UUIDField(
                        help_text="A digest of the rule and the value by which it can be called off.", null=True
                    ),
                ),
                ("happened_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(help_text="Null while the time has yet to be looked up.", null=True)),
                (
                    "secret",
                    models.JSONField(help_text="A sensitive event's data, for as long as this waits.", null=True),
                ),
                ("asked_at", models.DateTimeField(help_text="When it began to wait for outside data.", null=True)),
                ("held_since", models.DateTimeField(help_text="By a broken data source.", null=True)),
                ("notification_id", models.BigIntegerField(null=True)),
                (
                    "event",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="matches",
                        to="events.event",
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="events.eventrule",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(condition=models.Q(("key__isnull", False)), fields=["key"], name="match_by_key"),
                    models.Index(
                        condition=models.Q(("state", "notified"), _negated=True),
                        fields=["state", "event"],
                        name="match_not_notified",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("state", "waiting"), ("secret__isnull", True), _connector="OR"),
                        name="match_erased_once_final",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TopicParameter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[^\\W\\d_]\\w*\\Z", "Start with a letter, and use letters, digits and _."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                (
                    "path",
                    models.CharField(
                        max_length=200, validators=[events.broker.paths.validate_path], verbose_name="path"
                    ),
                ),
                ("optional", models.BooleanField(default=False, verbose_name="may be missing")),
                (
                    "topic",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parameters",
                        to="events.topic",
                        verbose_name="topic",
                    ),
                ),
            ],
            options={
                "verbose_name": "parameter",
                "verbose_name_plural": "parameters",
                "ordering": ["id"],
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("topic", "name"), name="topic_parameter_once")],
            },
        ),
        migrations.CreateModel(
            name="TopicPartition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField(verbose_name="partition")),
                ("lag", models.BigIntegerField(null=True, verbose_name="lag")),
                ("consumer", models.TextField(verbose_name="consumer")),
                ("heartbeat_at", models.DateTimeField(verbose_name="last heartbeat")),
                (
                    "topic",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="partitions",
                        to="events.topic",
                        verbose_name="topic",
                    ),
                ),
            ],
            options={
                "verbose_name": "partition",
                "verbose_name_plural": "partitions",
                "ordering": ["number"],
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("topic", "number"), name="topic_partition_once")],
            },
        ),
        # Autovacuum's default waits until a fifth of a table is dead, and claims would wade through all of that.
        migrations.RunSQL(
            "ALTER TABLE events_event SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 20000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(
            "ALTER TABLE events_match SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 20000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
    ]
