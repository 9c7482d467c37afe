"""What the admin's home page and header say about the installation."""

from typing import Any

from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest

from mailings.models import Mailing
from notification_api import reports
from notification_api.models import Run
from transports.models import ProviderHealth
from transports.providers import providers

SHOWN = 8


def is_capturing() -> bool:
    return any(provider.scheme == "capture" for found in providers().values() for provider in found)


def stopped_providers() -> list[ProviderHealth]:
    configured = [provider.name for found in providers().values() for provider in found]
    return list(ProviderHealth.objects.filter(Q(broken_since__isnull=False) | Q(paused=True), name__in=configured))


def environment_badge(request: HttpRequest) -> list[str] | None:
    if settings.DEMO:
        return ["Demo: nothing is sent", "info"]
    return ["Capturing, not sending", "warning"] if is_capturing() else None


def add_dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    context["is_capturing"] = is_capturing()
    if request.user.has_perm("mailings.view_mailing") or request.user.has_perm("mailings.change_mailing"):
        context.update(
            shows_mailings=True,
            stopped_providers=stopped_providers(),
            recent_runs=reports.latest(Run.objects.exclude(kind=Run.Kind.RULE), SHOWN),
            upcoming=Mailing.objects.filter(status=Mailing.Status.PENDING).order_by("scheduled_datetime")[:SHOWN],
            troubled=Mailing.objects.exclude(last_error="").order_by("-updated_at")[:SHOWN],
        )
    return context
