"""Rehearsals, and the audience that each has yet to go through."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from mailings.models import Mailing
from task_queue.clock import QueueNow


class Rehearsal(models.Model):
    class Status(models.TextChoices):
        GATHERING = "gathering"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    mailing = models.OneToOneField(Mailing, models.CASCADE, related_name="+")
    fingerprint = models.CharField(max_length=64, help_text="Of the mailing, its template and its plan.")
    status = models.CharField(max_length=10, choices=Status.choices, default=Status.GATHERING)
    error = models.TextField(blank=True)
    context = models.JSONField(default=dict, help_text="With the data sources' answers.")
    recipients = models.PositiveIntegerField(default=0)
    rehearsed = models.PositiveIntegerField(default=0)
    forecast = models.JSONField(default=dict)
    as_of = models.DateTimeField(help_text="When the mailing would start.")
    created_at = models.DateTimeField(db_default=QueueNow())
    finished_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Rehearsal {self.pk}"


class RehearsalChunk(models.Model):
    rehearsal = models.ForeignKey(Rehearsal, models.CASCADE, related_name="chunks")
    user_ids = ArrayField(models.TextField())

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Chunk {self.pk}"
