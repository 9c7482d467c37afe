"""Runs, their chunks and deliveries, the tally of their outcomes, and API tokens."""

import uuid
from datetime import datetime, timedelta
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from mailings.models import TemplateVersion
from task_queue.clock import QueueNow
from task_queue.models import QueueRow, Rank


def money_field(**options: Any) -> models.DecimalField:
    return models.DecimalField(max_digits=20, decimal_places=6, **options)


def loose_key(model: type[models.Model], related_name: str = "+", **options: Any) -> models.ForeignKey:
    """With no database constraint, which would cost a look-up and a shared lock for every message."""
    options = {"db_index": False, **options}
    return models.ForeignKey(model, models.DO_NOTHING, related_name=related_name, db_constraint=False, **options)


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

    plan = models.JSONField()
    first_channels = ArrayField(models.TextField(), help_text="Those of the plan's first step.")
    is_cascade = models.BooleanField(help_text="Whether a user can have more than one delivery.")
    send_window = models.JSONField(null=True)
    time_zone = models.CharField(max_length=64, blank=True, help_text="For users who have none.")
    ttl_seconds = models.PositiveIntegerField("time to live", null=True)
    unit_prices = models.JSONField(help_text="What one message on each of the plan's channels was expected to cost.")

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

    @property
    def expires_at(self) -> datetime | None:
        return self.started_at + timedelta(seconds=self.ttl_seconds) if self.started_at and self.ttl_seconds else None


class Budget(models.Model):
    """Apart from its run, so that paying for a message never waits for the run's lock."""

    run = models.OneToOneField(Run, on_delete=models.CASCADE, primary_key=True, related_name="budget")
    amount = money_field()
    spent = money_field(default=0, help_text="Includes sends that are in flight.")

    class Meta:
        constraints = [models.CheckConstraint(name="budget_holds", condition=Q(spent__lte=models.F("amount")))]

    def __str__(self) -> str:
        return f"{self.spent} of {self.amount}"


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

    UNFINISHED = (State.WAITING, State.SENDING)
    REACHED = (State.SENT, State.DELIVERED, State.READ)

    run = loose_key(Run, "deliveries")
    template_version = loose_key(TemplateVersion)
    step = models.SmallIntegerField(db_default=1, help_text="Of the plan, counted from 1.")
    in_cascade = models.BooleanField(db_default=False)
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
    cost = money_field(db_default=0)
    # The price of a call that has begun, committed before it where a repeat or a budget is at stake.
    reserved = money_field(null=True, blank=True)
    # A receipt that came before the send was recorded. It becomes the state when the send is.
    receipt = models.CharField(max_length=10, blank=True, db_default="")
    sent_at = models.DateTimeField(null=True, blank=True)
    delivered_at = models.DateTimeField(null=True, blank=True)
    read_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            # The condition is always true. It keeps a look-up by id alone off this index, which the planner would
            # otherwise read from end to end whenever its statistics say that the table is empty.
            models.Index(fields=["run", "id"], condition=Q(run__isnull=False), name="delivery_by_run"),
            models.Index(
                fields=["channel", "rank", "parked", "due_at"], condition=Q(state="waiting"), name="delivery_waiting"
            ),
            models.Index(fields=["lease_expires_at"], condition=Q(state="sending"), name="delivery_sending"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["user_id", "run", "channel", "step"], name="one_delivery_per_step"),
            models.CheckConstraint(
                name="delivery_state_fits_times",
                condition=Q(state="waiting", lease_expires_at__isnull=True, finished_at__isnull=True)
                | Q(state="sending", lease_expires_at__isnull=False, finished_at__isnull=True)
                | (~Q(state="waiting") & ~Q(state="sending") & Q(lease_expires_at=None, finished_at__isnull=False)),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.channel} to {self.user_id}"


class Cascade(models.Model):
    """Where one user is in a plan of several deliveries. Whoever moves it on, or touches its receipts, locks it."""

    run = loose_key(Run)
    template_version = loose_key(TemplateVersion)
    user_id = models.CharField(max_length=128, db_collation="C")
    step = models.SmallIntegerField(db_default=1)
    look_again_at = models.DateTimeField(null=True)
    outcome = models.CharField(max_length=10, blank=True, db_default="", help_text="Blank until the plan ends.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "user_id"], name="one_cascade_per_user")]

    def __str__(self) -> str:
        return f"User {self.user_id}, step {self.step}"


class Nudge(models.Model):
    """Asks for a cascade to be looked at. Adding one takes no lock, so recording a send never waits for a cascade."""

    run = loose_key(Run)
    user_id = models.CharField(max_length=128, db_collation="C")
    rank = models.SmallIntegerField(choices=Rank.choices)
    due_at = models.DateTimeField(db_default=QueueNow())

    class Meta:
        indexes = [models.Index(fields=["rank", "due_at"], name="nudge_due")]

    def __str__(self) -> str:
        return f"User {self.user_id} at {self.due_at}"


class Tally(models.Model):
    """A change in a run's totals.

    Whatever ends or reopens deliveries adds rows here in the same transaction, and workers fold them together. So a
    report sums a few rows however large the run, and no counter row is fought over.
    """

    run = loose_key(Run, db_index=True)
    outcome = models.CharField(max_length=10)
    reason = models.CharField(max_length=40, blank=True, db_default="")
    channel = models.CharField(max_length=10, blank=True, db_default="")
    recipients = models.IntegerField(db_default=0)
    deliveries = models.IntegerField(db_default=0)
    cost = money_field(db_default=0)

    def __str__(self) -> str:
        return f"{self.recipients} {self.outcome}"


class PromoDay(models.Model):
    """The promotional runs that were let through to a user on their latest such day."""

    user_id = models.CharField(primary_key=True, max_length=128, db_collation="C")
    day = models.DateField()
    runs = ArrayField(models.BigIntegerField())

    def __str__(self) -> str:
        return f"User {self.user_id} on {self.day}"


class InboxMessage(models.Model):
    id = models.BigIntegerField(primary_key=True, help_text="That of its delivery.")
    user_id = models.CharField("user id", max_length=128, db_collation="C")
    title = models.TextField(blank=True)
    text = models.TextField(blank=True)
    created_at = models.DateTimeField(db_default=QueueNow())
    read_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["user_id", "created_at"], name="inbox_by_user")]

    def __str__(self) -> str:
        return self.title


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
