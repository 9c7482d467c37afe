import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.text
import django.db.models.lookups
from django.db import migrations, models

import recipients.models.contacts
import recipients.models.fields
import task_queue.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("task_queue", "0001_initial"),  # For queue_now().
    ]

    operations = [
        migrations.CreateModel(
            name="CheckDay",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("checks", models.IntegerField(default=0)),
                ("spent", models.DecimalField(decimal_places=6, default=0, max_digits=20)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ContactImport",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("file_name", models.CharField(max_length=255)),
                ("options", models.JSONField()),
                ("language", models.CharField(help_text="Of its report.", max_length=10)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("reading", "Reading"),
                            ("previewed", "Previewed"),
                            ("writing", "Writing"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="reading",
                        max_length=10,
                    ),
                ),
                ("percent", models.PositiveSmallIntegerField(default=0)),
                ("report", models.JSONField(default=dict)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(db_default=task_queue.clock.QueueNow())),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AddressCheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField(db_collation="C", unique=True, verbose_name="address")),
                ("valid", models.BooleanField(null=True, verbose_name="valid")),
                ("payments", models.SmallIntegerField(default=0, verbose_name="paid calls")),
                ("calls", models.IntegerField(default=0, help_text="Rises with each call, whose answer names it.")),
                (
                    "lost_at",
                    models.DateTimeField(help_text="While a call is in flight: when it counts as lost.", null=True),
                ),
                ("detail", models.TextField(blank=True, verbose_name="last error")),
                ("checked_at", models.DateTimeField(verbose_name="checked")),
            ],
            options={
                "verbose_name": "address check",
                "verbose_name_plural": "address checks",
                "indexes": [
                    models.Index(
                        condition=models.Q(("lost_at__isnull", False)), fields=["lost_at"], name="check_in_flight"
                    )
                ],
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("payments__range", (0, 2))), name="paid_at_most_twice")
                ],
            },
        ),
        migrations.CreateModel(
            name="Category",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        help_text="Mailings refer to a category by this name, and do not follow when it is renamed.",
                        max_length=100,
                        unique=True,
                        validators=[recipients.models.contacts.validate_category_name],
                        verbose_name="name",
                    ),
                ),
            ],
            options={
                "verbose_name": "category",
                "verbose_name_plural": "categories",
                "ordering": ["name"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("name", ""), _negated=True), models.Q(("name__iexact", "all"), _negated=True)
                        ),
                        name="category_name_not_blank_or_reserved",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Consent",
            fields=[
                (
                    "user_id",
                    recipients.models.fields.KeyField(
                        db_collation="C", max_length=128, primary_key=True, serialize=False, verbose_name="user id"
                    ),
                ),
                ("email", models.BooleanField(default=True, verbose_name="email")),
                ("sms", models.BooleanField(default=True, verbose_name="SMS")),
                ("push", models.BooleanField(default=True, verbose_name="push")),
                ("inbox", models.BooleanField(default=True, verbose_name="inbox")),
                ("changed_at", models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="changed")),
                (
                    "changed_via",
                    models.CharField(
                        choices=[
                            ("link", "Unsubscribe link"),
                            ("api", "API"),
                            ("staff", "Staff"),
                            ("erasure", "Erasure"),
                        ],
                        max_length=10,
                        verbose_name="changed through",
                    ),
                ),
                (
                    "changed_by",
                    models.TextField(
                        blank=True,
                        help_text="The name of the API token or the staff member.",
                        verbose_name="changed by",
                    ),
                ),
            ],
            options={
                "verbose_name": "consent",
                "verbose_name_plural": "consent",
                "indexes": [models.Index(fields=["changed_at", "user_id"], name="consent_changed")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("user_id", ""), _negated=True), name="consent_user_id_not_blank"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Contact",
            fields=[
                (
                    "id",
                    recipients.models.fields.KeyField(
                        blank=True,
                        db_collation="C",
                        default=recipients.models.contacts.new_contact_id,
                        help_text="The id that your other systems use for this user. Leave it blank to generate one.",
                        max_length=128,
                        primary_key=True,
                        serialize=False,
                        verbose_name="user id",
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=200, verbose_name="name")),
                ("email", models.CharField(blank=True, max_length=254, verbose_name="email")),
                ("email_confirmed", models.BooleanField(default=False, verbose_name="email confirmed")),
                (
                    "phone",
                    models.CharField(
                        blank=True,
                        help_text="With the country code, as in +4915112345678.",
                        max_length=32,
                        verbose_name="phone",
                    ),
                ),
                (
                    "push_tokens",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None, verbose_name="push tokens"
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        blank=True,
                        help_text="An IANA name, such as Europe/Berlin.",
                        max_length=64,
                        verbose_name="time zone",
                    ),
                ),
                (
                    "language",
                    models.CharField(
                        blank=True,
                        help_text="A language tag, such as de or pt-BR.",
                        max_length=35,
                        verbose_name="language",
                    ),
                ),
                (
                    "subscription_expires_at",
                    models.DateField(blank=True, null=True, verbose_name="subscription expires"),
                ),
                (
                    "attributes",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text='A JSON object. Templates read {"city": "Bonn"} as user.attributes.city.',
                        verbose_name="attributes",
                    ),
                ),
                (
                    "categories",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None, verbose_name="categories"
                    ),
                ),
            ],
            options={
                "verbose_name": "contact",
                "verbose_name_plural": "contacts",
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(fields=["categories"], name="contact_categories"),
                    models.Index(
                        django.db.models.functions.comparison.Collate(
                            django.db.models.functions.text.Lower("name"), "C"
                        ),
                        name="contact_name",
                    ),
                    django.contrib.postgres.indexes.HashIndex(
                        condition=models.Q(("phone", ""), _negated=True), fields=["phone"], name="contact_phone"
                    ),
                    models.Index(
                        condition=models.Q(("subscription_expires_at__isnull", False)),
                        fields=["subscription_expires_at"],
                        name="contact_expiry",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("email"),
                        condition=models.Q(("email", ""), _negated=True),
                        name="contact_email_unique",
                    ),
                    models.CheckConstraint(condition=models.Q(("id", ""), _negated=True), name="contact_id_not_blank"),
                    models.CheckConstraint(
                        condition=models.Q(
                            django.db.models.lookups.Exact(
                                models.Func("attributes", function="jsonb_typeof", output_field=models.TextField()),
                                "object",
                            )
                        ),
                        name="contact_attributes_are_an_object",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ImportPart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content", models.BinaryField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="parts", to="recipients.contactimport"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="LinkKey",
            fields=[
                ("id", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("secret", models.BinaryField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="link_key_only_one")],
            },
        ),
        migrations.CreateModel(
            name="Suppression",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "channel",
                    models.CharField(
                        choices=[("email", "Email"), ("sms", "SMS"), ("push", "Push"), ("inbox", "Inbox")],
                        max_length=10,
                        verbose_name="channel",
                    ),
                ),
                ("address", models.TextField(verbose_name="address")),
                (
                    "key",
                    models.TextField(
                        db_collation="C", editable=False, help_text="The address, as `address_key` spells it."
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("hard_bounce", "Hard bounce"),
                            ("complaint", "Complaint"),
                            ("opt_out", "Opt-out"),
                            ("dead_token", "Dead token"),
                            ("manual", "Manual"),
                            ("erased", "Erased user: no promotional messages"),
                        ],
                        default="manual",
                        max_length=20,
                        verbose_name="cause",
                    ),
                ),
                (
                    "source",
                    models.TextField(
                        help_text="The provider, API token or staff member that reported it.", verbose_name="source"
                    ),
                ),
                ("detail", models.TextField(blank=True, verbose_name="detail")),
                ("created_at", models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="date")),
                ("lifted_at", models.DateTimeField(null=True, verbose_name="lifted")),
                ("lifted_by", models.TextField(blank=True, verbose_name="lifted by")),
            ],
            options={
                "verbose_name": "suppression",
                "verbose_name_plural": "suppressions",
                "indexes": [
                    models.Index(
                        condition=models.Q(("lifted_at__isnull", False)), fields=["key"], name="suppression_lifted"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("lifted_at__isnull", True)),
                        fields=("key", "channel"),
                        name="suppression_once_in_force",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("channel__in", ["email", "sms", "push", "inbox"])),
                        name="suppression_channel_known",
                    ),
                ],
            },
        ),
    ]
