"""The admin's panel on one run, which both the mailing's page and the run's page show."""

from typing import Any

from django.http import HttpRequest

from notification_api import reports
from notification_api.models import Run
from notify_project.dashboard import stopped_providers


def may_watch(request: HttpRequest) -> bool:
    return may_retry(request) or any(map(request.user.has_perm, ["mailings.view_mailing", "notification_api.view_run"]))


def may_retry(request: HttpRequest) -> bool:
    return any(map(request.user.has_perm, ["mailings.change_mailing", "notification_api.change_run"]))


def run_panel(request: HttpRequest, run: Run) -> dict[str, Any]:
    return {
        "report": reports.report(run),
        "stopped_providers": [] if run.finished_at else stopped_providers(),
        "may_retry": may_retry(request),
    }
