"""What the runs of one day of a rule or a reminder share. Their names begin with that day. The caller holds a lock."""

import uuid
from datetime import date
from decimal import Decimal

from django.db.models import F
from django.db.models.functions import Greatest

from notification_api.models import Budget, Run


def next_name(mailing_id: uuid.UUID, name: str) -> str:
    """One that follows an edit gets a number."""
    earlier = Run.objects.filter(mailing_id=mailing_id, name__startswith=name).count()
    return f"{name}.{earlier + 1}" if earlier else name


def shared_budget(mailing_id: uuid.UUID, day: date, amount: Decimal | None) -> int | None:
    """The budget of the day's earlier runs, if there is one, brought up to date."""
    earlier = Run.objects.filter(mailing_id=mailing_id, name__startswith=str(day), budget__isnull=False)
    pk = earlier.values_list("budget", flat=True).first() if amount is not None else None
    if pk:
        Budget.objects.filter(pk=pk).update(amount=Greatest(F("spent"), amount))
    return pk
