"""Plans, and the rows that hold their steps."""

import uuid
from collections.abc import Iterable

from django.contrib.postgres.fields import ArrayField
from django.db import models, transaction
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from mailings.plans import CHANNELS, MAX_WAIT_SECONDS, UNTILS, Step, Steps

UNTIL_NAMES = {"sent": _("sent"), "delivered": _("delivered"), "read": _("read")}


class Plan(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    updated_at = models.DateTimeField(_("changed"), auto_now=True)
    name = models.CharField(_("name"), max_length=200)
    advance_on_outage = models.BooleanField(
        _("move on during an outage"),
        default=False,
        help_text=_("Whether an outage of our own provider may move users on to a paid step."),
    )

    class Meta:
        verbose_name = _("plan")
        verbose_name_plural = _("plans")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def frozen(self) -> Steps:
        steps = (Step(tuple(row.channels), row.until, row.wait_seconds) for row in self.steps.all())
        return Steps(tuple(steps), self.advance_on_outage)

    def set_steps(self, steps: Iterable[Step]) -> None:
        """Replaces the steps of a saved plan. Outside input goes through `plans.problems_in` first."""
        with transaction.atomic():
            self.save(update_fields=["updated_at"])  # Its lock keeps two writers' steps from being merged.
            self.steps.all().delete()
            for position, step in enumerate(steps, 1):
                self.steps.create(position=position, **step.to_json())


class PlanStep(models.Model):
    plan = models.ForeignKey(Plan, on_delete=models.CASCADE, related_name="steps")
    position = models.PositiveSmallIntegerField(_("position"), default=0)
    channels = ArrayField(models.CharField(max_length=10), verbose_name=_("channels"))
    until = models.CharField(_("until"), max_length=10, choices=UNTIL_NAMES, default="sent")
    wait_seconds = models.PositiveIntegerField(_("wait"), null=True, blank=True)

    class Meta:
        verbose_name = _("step")
        verbose_name_plural = _("steps")
        ordering = ["position", "id"]
        constraints = [
            models.CheckConstraint(
                condition=Q(channels__len__gt=0, channels__contained_by=list(CHANNELS)), name="step_has_known_channels"
            ),
            models.CheckConstraint(condition=Q(until__in=UNTILS), name="step_until_is_known"),
            models.CheckConstraint(condition=Q(wait_seconds__range=(1, MAX_WAIT_SECONDS)), name="step_wait_in_range"),
        ]

    def __str__(self) -> str:
        return _("Step %(number)d") % {"number": self.position}
