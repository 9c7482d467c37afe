"""The columns that every queue table has, and the table of tasks."""

from django.db import models
from django.db.models import Q

from task_queue.clock import QueueNow


class Rank(models.IntegerChoices):
    """A priority, as queue tables store it: the lowest goes first."""

    HIGH = 0
    NORMAL = 1
    LOW = 2


class Priority(models.TextChoices):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"

    @property
    def rank(self) -> int:
        return Rank[self.name].value


class QueueRow(models.Model):
    """A row that workers claim under a lease. It is claimed while `lease_expires_at` is set."""

    rank = models.SmallIntegerField("priority", choices=Rank.choices, db_default=Rank.NORMAL.value)
    due_at = models.DateTimeField(db_default=QueueNow())
    attempts = models.SmallIntegerField(db_default=0)
    lease = models.IntegerField(db_default=0, help_text="Rises with each claim. Every write names it.")
    lease_expires_at = models.DateTimeField(null=True, blank=True)
    rescues = models.SmallIntegerField(db_default=0, help_text="How often a worker stopped while it held this.")
    crashes = models.SmallIntegerField(db_default=0, help_text="How often a worker stopped while running only this.")
    created_at = models.DateTimeField(db_default=QueueNow())
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True


class Task(QueueRow):
    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    name = models.CharField(max_length=200)
    payload = models.JSONField()
    state = models.CharField(max_length=10, choices=State.choices, db_default=State.WAITING.value)
    error = models.TextField(blank=True, db_default="")

    class Meta:
        indexes = [
            models.Index(fields=["rank", "due_at"], condition=Q(state="waiting"), name="task_waiting"),
            models.Index(fields=["lease_expires_at"], condition=Q(state="running"), name="task_running"),
        ]
        constraints = [
            models.CheckConstraint(
                name="task_state_fits_times",
                condition=Q(state="waiting", lease_expires_at__isnull=True, finished_at__isnull=True)
                | Q(state="running", lease_expires_at__isnull=False, finished_at__isnull=True)
                | Q(state__in=["done", "failed"], lease_expires_at__isnull=True, finished_at__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} #{self.pk}"
