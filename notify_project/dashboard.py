"""What the admin's home page and header say about the installation."""

from typing import Any

from django.conf import settings
from django.db.models import F, Q
from django.http import HttpRequest
from django.utils.translation import gettext as _

from mailings.models import Mailing
from notification_api import reports
from notification_api.chart import chart
from notification_api.models import Run
from notify_project import health
from notify_project.run_panel import may_watch
from scheduler.models import Reminder
from task_queue.heartbeats import life_of
from transports import health as provider_health
from transports import hold
from workers import backlogs

SHOWN = 6


def environment_badge(request: HttpRequest) -> list[str] | None:
    if request.user.is_staff and hold.current():
        return [_("All sending is on hold"), "danger"]
    if settings.SEND_ONLY_TO:
        return [_("Staging: sends only to an allow-list"), "warning"]
    if settings.DEMO:
        return [_("Demo: nothing is sent"), "info"]
    return [_("Capturing, not sending"), "warning"] if health.is_capturing() else None


def add_dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    context.update(is_capturing=health.is_capturing(), scheduler=life_of("scheduler"), workers=life_of("worker"))
    if may_watch(request):
        runs = Run.objects.exclude(kind=Run.Kind.RULE)
        coming = Q(status=Mailing.Status.PENDING) | Q(status=Mailing.Status.PAUSED, paused_from=Mailing.Status.PENDING)
        context.update(
            health.stoppages(),
            shows_mailings=True,
            providers=provider_health.states(),
            queue_age=max(each.age for each in backlogs.ages()),
            chart=chart(by_day="days" in request.GET),
            open_runs=reports.latest(runs.filter(finished_at=None, recipients__isnull=False), 4 * SHOWN),
            recent_runs=reports.latest(runs.exclude(finished_at=None), SHOWN),
            upcoming=Mailing.objects.filter(coming).order_by(F("scheduled_datetime").asc(nulls_first=True))[:SHOWN],
            troubled=[
                *Mailing.objects.exclude(last_error="").order_by("-updated_at")[:SHOWN],
                *Reminder.objects.filter(enabled=True).exclude(last_error="")[:SHOWN],
            ],
        )
    return context
