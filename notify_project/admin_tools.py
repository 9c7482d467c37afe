"""What the apps' admin modules share."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest
from django.template.loader import render_to_string
from unfold.admin import ModelAdmin

from notification_api.reports import Progress
from notify_project.templatetags.notify_admin import progress_bar

_COLOURS = {
    "success": ("done", "sent", "delivered", "read", "working", "active"),
    "info": ("pending", "in processing", "in progress", "receiving", "sending", "running"),
    "warning": ("paused", "skipped", "expired", "abandoned"),
    "danger": ("failed", "broken", "revoked"),
}


def badge(text: str) -> str:
    colour = next((colour for colour, words in _COLOURS.items() if text.lower() in words), "")
    return render_to_string("unfold/helpers/label.html", {"text": text, "type": colour})


def progress_cell(progress: Progress) -> str:
    return render_to_string("admin/notify/progress_bar.html", progress_bar(progress))


def report_retried(request: HttpRequest, count: int) -> None:
    if count:
        messages.success(request, f"{count:,} failed will be tried again.")
    else:
        messages.info(request, "Nothing has failed, so there is nothing to retry.")


class RecordAdmin(ModelAdmin):
    """For rows that Notify writes and staff only read. There may be millions, so none is counted without need."""

    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_operate_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Django's permission to change the model allows its actions, though not its form."""
        return super().has_change_permission(request)
