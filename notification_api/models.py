"""Runs, their chunks and deliveries, the tally of their outcomes, and API tokens."""

import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from mailings.models import TemplateVersion
from task_queue.clock import QueueNow
from task_queue.models import QueueRow, Rank


class Run(models.Model):
    class Status(models.TextChoices):
        RECEIVING = "receiving"
        IN_PROGRESS = "in_progress", "In progress"
        PAUSED = "paused"
        DONE = "done"
        CANCELLED = "cancelled"
        ABANDONED = "abandoned"

    # Not a foreign key: an outside scheduler has mailings of its own.
    mailing_id = models.UUIDField("mailing id")
    name = models.CharField("run id", max_length=128)
    is_named = models.BooleanField(default=True, help_text="False where Notify made up the run id.")
    key = models.UUIDField(default=uuid.uuid4, help_text="Makes its Message-IDs unique.")
    status = models.CharField(max_length=12, choices=Status.choices, default=Status.RECEIVING)
    title = models.CharField(max_length=255)
    is_promo = models.BooleanField("promotional")
    rank = models.SmallIntegerField("priority", choices=Rank.choices)
    template_version = models.ForeignKey(TemplateVersion, on_delete=models.PROTECT, related_name="+")
    context = models.JSONField()
    terms = models.JSONField(help_text="A digest of each field that all its chunks must share.")
    total_chunk = models.PositiveIntegerField("chunks")
    recipients = models.PositiveIntegerField(null=True, help_text="Distinct users, once no more chunks can come.")
    note = models.TextField(blank=True)

    # How far workers have turned the chunks into deliveries.
    next_chunk = models.PositiveIntegerField(default=1)
    next_offset = models.PositiveIntegerField(default=0)
    expanded_at = models.DateTimeField(null=True)

    created_at = models.DateTimeField(db_default=QueueNow())
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["mailing_id", "id"], name="run_by_mailing"),
            models.Index(fields=["status"], condition=Q(finished_at__isnull=True), name="run_open"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["mailing_id", "name"], name="one_run_per_occurrence"),
            models.CheckConstraint(
                name="run_status_fits_fields",
                condition=Q(status="receiving", recipients__isnull=True, finished_at__isnull=True)
                | Q(status__in=["in_progress", "paused"], recipients__isnull=False, finished_at__isnull=True)
                | Q(status__in=["done", "cancelled", "abandoned"], recipients__isnull=False, finished_at__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return self.title


class Chunk(models.Model):
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="chunks", db_index=False)
    number = models.PositiveIntegerField()
    user_ids = ArrayField(models.TextField())
    size = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_chunk_per_number")]

    def __str__(self) -> str:
        return f"Chunk {self.number}"


class Delivery(QueueRow):
    class State(models.TextChoices):
        WAITING = "waiting"
        SENDING = "sending"
        SENT = "sent"
        DELIVERED = "delivered"
        READ = "read"
        SKIPPED = "skipped"
        FAILED = "failed"
        EXPIRED = "expired"
        CANCELLED = "cancelled"

    # No database constraints on the keys: each would cost a look-up and a shared lock for every message.
    run = models.ForeignKey(
        Run, on_delete=models.DO_NOTHING, related_name="deliveries", db_index=False, db_constraint=False
    )
    template_version = models.ForeignKey(
        TemplateVersion, on_delete=models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    user_id = models.CharField("user id", max_length=128, db_collation="C")
    channel = models.CharField(max_length=10, db_collation="C")
    state = models.CharField(max_length=10, choices=State.choices, db_default=State.WAITING.value)
    reason = models.CharField(max_length=40, blank=True, db_default="")
    detail = models.TextField(blank=True, db_default="")
    address = models.TextField(blank=True, db_default="")
    provider = models.TextField(blank=True, db_default="")
    unknown_sends = models.SmallIntegerField(
        db_default=0, help_text="Attempts that the provider may have taken without saying so."
    )
    held_since = models.DateTimeField(null=True, blank=True, help_text="By a broken provider or directory.")
    # Waits for a provider: it is claimed as soon as one works, and `due_at` is only when it gives up.
    parked = models.BooleanField(db_default=False)
    sent_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(fields=["run", "id"], name="delivery_by_run"),
            models.Index(
                fields=["channel", "rank", "parked", "due_at"], condition=Q(state="waiting"), name="delivery_waiting"
            ),
            models.Index(fields=["lease_expires_at"], condition=Q(state="sending"), name="delivery_sending"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["user_id", "run", "channel"], name="one_delivery_per_user"),
            models.CheckConstraint(
                name="delivery_state_fits_times",
                condition=Q(state="waiting", lease_expires_at__isnull=True, finished_at__isnull=True)
                | Q(state="sending", lease_expires_at__isnull=False, finished_at__isnull=True)
                | (~Q(state="waiting") & ~Q(state="sending") & Q(lease_expires_at=None, finished_at__isnull=False)),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.channel} to {self.user_id}"


class Tally(models.Model):
    """A change in how many of a run's recipients have an outcome.

    Whatever ends or reopens deliveries adds rows here in the same statement, and workers fold them together. So a
    report sums a few rows however large the run, and no counter row is fought over.
    """

    run = models.ForeignKey(Run, on_delete=models.DO_NOTHING, related_name="+", db_constraint=False)
    outcome = models.CharField(max_length=10)
    reason = models.CharField(max_length=40, blank=True)
    recipients = models.IntegerField()

    def __str__(self) -> str:
        return f"{self.recipients} {self.outcome}"


class ApiToken(models.Model):
    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name
