"""Users' consent to promos, suppressed addresses, and the key of the unsubscribe links."""

from django.db import models
from django.db.models import Q

from recipients import user_ids
from recipients.text import excerpt
from task_queue.clock import QueueNow


class Channel(models.TextChoices):
    EMAIL = "email"
    SMS = "sms", "SMS"
    PUSH = "push"
    INBOX = "inbox"


class Consent(models.Model):
    """A user with no row allows promos on every channel."""

    class Via(models.TextChoices):
        LINK = "link", "Unsubscribe link"
        API = "api", "API"
        STAFF = "staff"

    # Not a foreign key: the user may live in the Auth API, and a refusal must outlive a contact.
    user_id = models.CharField("user id", primary_key=True, max_length=user_ids.MAX_LENGTH, db_collation="C")
    email = models.BooleanField(default=True)
    sms = models.BooleanField("SMS", default=True)
    push = models.BooleanField(default=True)
    inbox = models.BooleanField(default=True)
    changed_at = models.DateTimeField("changed", db_default=QueueNow())
    changed_via = models.CharField("changed through", max_length=10, choices=Via.choices)
    changed_by = models.TextField(blank=True, help_text="The name of the API token or the staff member.")

    class Meta:
        verbose_name_plural = "consent"
        indexes = [models.Index(fields=["changed_at", "user_id"], name="consent_changed")]
        constraints = [models.CheckConstraint(condition=~Q(user_id=""), name="consent_user_id_not_blank")]

    def __str__(self) -> str:
        return self.user_id


class Suppression(models.Model):
    class Cause(models.TextChoices):
        HARD_BOUNCE = "hard_bounce", "Hard bounce"
        COMPLAINT = "complaint"
        OPT_OUT = "opt_out", "Opt-out"
        DEAD_TOKEN = "dead_token", "Dead token"
        MANUAL = "manual"

    channel = models.CharField(max_length=10, choices=Channel.choices)
    address = models.TextField()
    key = models.TextField(db_collation="C", editable=False, help_text="The address, as `address_key` spells it.")
    cause = models.CharField(max_length=20, choices=Cause.choices, default=Cause.MANUAL)
    source = models.TextField(help_text="The provider, API token or staff member that reported it.")
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField("date", db_default=QueueNow())
    lifted_at = models.DateTimeField("lifted", null=True)
    lifted_by = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["key"], condition=Q(lifted_at__isnull=False), name="suppression_lifted")]
        constraints = [
            models.UniqueConstraint(
                fields=["key", "channel"], condition=Q(lifted_at__isnull=True), name="suppression_once_in_force"
            ),
            models.CheckConstraint(condition=Q(channel__in=Channel.values), name="suppression_channel_known"),
        ]

    def __str__(self) -> str:
        return excerpt(self.address, 60)


class LinkKey(models.Model):
    """Kept apart from SECRET_KEY, so that links in sent mail survive its rotation."""

    ONLY = 1

    id = models.SmallIntegerField(primary_key=True)
    secret = models.BinaryField()

    class Meta:
        default_permissions = ()
        constraints = [models.CheckConstraint(condition=Q(id=1), name="link_key_only_one")]
