"""What a worker needs to know of a run. None of it changes once the run has started."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings

from mailings.windows import SendWindow, zone_named
from notification_api.models import Run


@dataclass(frozen=True)
class RunTerms:
    run: Run
    values: dict[str, Any]
    is_promo: bool
    window: SendWindow | None
    zone: ZoneInfo
    expires_at: datetime | None
    has_budget: bool


def load_terms(run_pk: int) -> RunTerms:
    run = Run.objects.select_related("budget").get(pk=run_pk)
    default_window = settings.PROMO_SEND_WINDOW if run.is_promo else None
    return RunTerms(
        run=run,
        values={**run.context, "title": run.title},
        is_promo=run.is_promo,
        window=SendWindow.from_json(run.send_window) if run.send_window else default_window,
        zone=zone_named(run.time_zone) or ZoneInfo(settings.TIME_ZONE),
        expires_at=run.expires_at,
        has_budget=hasattr(run, "budget"),
    )
