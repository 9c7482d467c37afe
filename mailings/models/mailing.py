"""The mailing, its validation, and the guard that keeps a late save from undoing the scheduler's work."""

import uuid
import zoneinfo
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.db.models import Q

from mailings.context import audience_of, check_context
from mailings.models.options import UNKNOWN_ZONE, AddressPolicy, SendingOptions, address_policy_field
from mailings.models.template import Template
from mailings.windows import zone_named
from task_queue.models import Priority

SCHEDULE_FIELDS = ("scheduled_datetime", "repeat_frequency", "time_zone")
NO_FAILURES = {
    "last_error": "",
    "failed_attempts": 0,
    "failing_since": None,
    "next_attempt_at": None,
    "looking_up_since": None,
}


class MailingConflict(Exception):
    """The mailing's status does not allow this change. The message says why."""


class Mailing(SendingOptions):
    class Type(models.TextChoices):
        SCHEDULED = "To scheduled send", "At the scheduled time"
        IMMEDIATE = "To immediate send", "At once"

    class Status(models.TextChoices):
        DRAFT = "Draft"
        PENDING = "Pending"
        IN_PROCESSING = "In processing", "In processing"
        PAUSED = "Paused"
        DONE = "Done"
        CANCELLED = "Cancelled"
        FAILED = "Failed"

    class Repeat(models.TextChoices):
        DAILY = "daily"
        WEEKLY = "weekly"
        MONTHLY = "monthly"

    CLIENT_STATUSES = (Status.DRAFT, Status.PENDING)
    EDITABLE_STATUSES = (*CLIENT_STATUSES, Status.FAILED)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)
    title = models.CharField(max_length=255)
    type_mailing = models.CharField("send", max_length=20, choices=Type.choices, default=Type.SCHEDULED)
    status = models.CharField(max_length=20, choices=Status.choices, default=Status.DRAFT)
    is_promo = models.BooleanField("promotional", default=True)
    priority = models.CharField(max_length=10, choices=Priority.choices, default=Priority.NORMAL)
    template = models.ForeignKey(Template, on_delete=models.PROTECT, related_name="mailings")
    context = models.JSONField(default=dict, blank=True)
    scheduled_datetime = models.DateTimeField("scheduled time", null=True, blank=True)
    repeat_frequency = models.CharField("repeat", max_length=10, choices=Repeat.choices, null=True, blank=True)
    time_zone = models.CharField(max_length=64, blank=True, help_text="Repeats keep their local time in this zone.")
    address_policy = address_policy_field(AddressPolicy.UNCHECKED)

    # The scheduler's own.
    execution_datetime = models.DateTimeField("last handed over", null=True, editable=False)
    last_run_id = models.CharField(max_length=128, blank=True, editable=False)
    # Repeats count from the time that staff chose, so neither a short month nor a clock change shifts the series.
    repeat_anchor = models.DateTimeField(null=True, editable=False)
    note = models.TextField(blank=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)
    failed_attempts = models.PositiveSmallIntegerField(default=0, editable=False)
    failing_since = models.DateTimeField(null=True, editable=False)
    next_attempt_at = models.DateTimeField(null=True, editable=False)
    looking_up_since = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["scheduled_datetime"], condition=Q(status="Pending"), name="mailing_pending")]

    def __str__(self) -> str:
        return self.title

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Raises MailingConflict rather than put back a status that the scheduler has moved on."""
        fields = kwargs.get("update_fields")
        with transaction.atomic():  # The post_save signal's task joins it.
            stored = Mailing.objects.select_for_update().filter(pk=self.pk).first()
            derived = {}
            if stored and (fields is None or "status" in fields):
                stored.check_change(self.status, self.last_run_id)
                if self.status in self.CLIENT_STATUSES:
                    derived.update(NO_FAILURES)
            rescheduled = [name for name in SCHEDULE_FIELDS if fields is None or name in fields]
            if stored and any(getattr(self, name) != getattr(stored, name) for name in rescheduled):
                derived["repeat_anchor"] = None
            for name, value in derived.items():
                setattr(self, name, value)
            if fields:
                kwargs["update_fields"] = {*fields, *derived}
            super().save(*args, **kwargs)

    @property
    def is_immediate(self) -> bool:
        return self.type_mailing == self.Type.IMMEDIATE

    @property
    def is_editable(self) -> bool:
        return self.status in self.EDITABLE_STATUSES

    @property
    def is_running(self) -> bool:
        return self.status in (self.Status.IN_PROCESSING, self.Status.PAUSED)

    @property
    def zone(self) -> zoneinfo.ZoneInfo:
        return zone_named(self.time_zone) or zoneinfo.ZoneInfo(settings.TIME_ZONE)

    def check_editable(self) -> None:
        if not self.is_editable:
            raise MailingConflict(
                f'This mailing is now "{self.status}". Only a Draft, Pending or Failed mailing can be changed.'
            )

    def check_change(self, status: str, seen_run_id: str) -> None:
        """May a client who last saw the run `seen_run_id` write `status` over this stored mailing?"""
        if status != self.status:
            self.check_editable()
            self.check_client_status(status)
        if seen_run_id != self.last_run_id:
            raise MailingConflict("This mailing has been sent since you opened it. Open it again to change it.")

    @classmethod
    def check_client_status(cls, status: str) -> None:
        if status not in cls.CLIENT_STATUSES:
            raise MailingConflict(f'The status can be set only to Draft or Pending. Notify itself sets "{status}".')

    def clean(self) -> None:
        errors: dict[str, Any] = self._schedule_errors()
        try:
            check_context(self.context)
            audience_of(self.context)
        except ValidationError as error:
            errors["context"] = error
        template = Template.objects.filter(pk=self.template_id).first() if self.template_id else None
        errors |= self.template_errors(template)
        if errors:
            raise ValidationError(errors)

    def _schedule_errors(self) -> dict[str, Any]:
        errors: dict[str, Any] = {}
        if self.is_immediate and self.repeat_frequency:
            errors["repeat_frequency"] = "An immediate mailing cannot repeat."
        if not self.is_immediate and not self.scheduled_datetime:
            errors["scheduled_datetime"] = "A scheduled mailing needs a time."
        if self.scheduled_datetime and not 2000 <= self.scheduled_datetime.year < 2200:
            errors["scheduled_datetime"] = "The year must be from 2000 to 2199."
        if self.time_zone and not zone_named(self.time_zone):
            errors["time_zone"] = UNKNOWN_ZONE
        return errors
