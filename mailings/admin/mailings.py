"""The admin pages for mailings."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from unfold.admin import ModelAdmin

from mailings.forms import MailingForm
from mailings.models import Mailing
from mailings.wording import duration_text, money_text, plan_text
from notification_api import reports
from notification_api.models import Run
from notify_project.admin_tools import progress_cell
from notify_project.badges import badge
from notify_project.run_panel import run_panel


@admin.register(Mailing)
class MailingAdmin(ModelAdmin):
    form = MailingForm
    list_display = ["title", "state", "progress", "when", "priority", "execution_datetime"]
    list_filter = ["status", "priority", "is_promo"]
    list_per_page = 30
    search_fields = ["title"]
    warn_unsaved_form = True
    change_form_outer_before_template = "admin/notify/mailing_panel.html"
    change_form_before_template = "admin/notify/mailing_hidden_fields.html"
    fieldsets = [
        ("Message", {"fields": ["title", "template", "context", "is_promo", "priority"]}),
        ("Audience", {"fields": ["user_categories", "category_match", "exclude_categories"]}),
        ("Delivery", {"fields": ["plan", "send_window", "ttl_seconds", "budget", "address_policy"]}),
        ("Time", {"fields": ["type_mailing", "scheduled_datetime", "time_zone", "repeat_frequency", "status"]}),
    ]
    read_only_fieldsets = [
        (None, {"fields": ["title", "state", "template", "context", "is_promo", "priority", "when"]}),
        ("Delivery", {"fields": ["steps", "hours", "time_to_live", "cost_limit", "address_policy"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Mailing]:
        mailings = super().get_queryset(request)
        saving = request.method == "POST" and request.path.endswith("/change/")
        # Locked from the form's check to its save, so that the scheduler cannot start it in between.
        return mailings.select_for_update() if saving else mailings

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        # The form moves the typed time to the mailing's own zone. In UTC, Django refuses no time on the way there.
        with timezone.override("UTC"):
            return super().changeform_view(request, *args, **kwargs)

    def has_change_permission(self, request: HttpRequest, obj: Mailing | None = None) -> bool:
        """A form opened before the mailing started may still be posted: it is shown again, with the reason."""
        shown_read_only = obj is not None and not obj.is_editable and request.method != "POST"
        return super().has_change_permission(request, obj) and not shown_read_only

    def has_delete_permission(self, request: HttpRequest, obj: Mailing | None = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.is_running)

    def get_fieldsets(self, request: HttpRequest, obj: Mailing | None = None) -> Any:
        return self.fieldsets if obj is None or self.has_change_permission(request, obj) else self.read_only_fieldsets

    def get_readonly_fields(self, request: HttpRequest, obj: Mailing | None = None) -> list[str]:
        return ["state", "when", "steps", "hours", "time_to_live", "cost_limit"]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if run := _last_run(context["original"]):
            context.update(run_panel(request, run))
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description="status", ordering="status")
    def state(self, mailing: Mailing) -> str:
        return badge(mailing.status)

    def progress(self, mailing: Mailing) -> str:
        if mailing.last_error:
            return f"Could not start: {mailing.last_error[:100]}"
        if mailing.looking_up_since:
            return "Waiting for a data source"
        run = _last_run(mailing)
        if run is None:
            return "-"
        return progress_cell(reports.progress_of([run])[0]) if run.recipients else run.note

    @admin.display(ordering="scheduled_datetime")
    def when(self, mailing: Mailing) -> str:
        if mailing.is_immediate or mailing.scheduled_datetime is None:
            return "At once"
        time = f"{mailing.scheduled_datetime.astimezone(mailing.zone):%Y-%m-%d %H:%M} {mailing.zone.key}"
        return f"{time}, {mailing.repeat_frequency}" if mailing.repeat_frequency else time

    @admin.display(description="plan")
    def steps(self, mailing: Mailing) -> str:
        return f"{mailing.plan}: {plan_text(mailing.frozen_plan())}" if mailing.plan else "Email alone"

    @admin.display(description="send window")
    def hours(self, mailing: Mailing) -> str:
        if window := mailing.send_window:
            return f"{window['start']} to {window['end']}, in each user's own time zone"
        return "The site's, if it has one" if mailing.is_promo else "Any hour"

    def time_to_live(self, mailing: Mailing) -> str:
        return duration_text(mailing.ttl_seconds) if mailing.ttl_seconds else "No limit"

    @admin.display(description="budget")
    def cost_limit(self, mailing: Mailing) -> str:
        return "No limit" if mailing.budget is None else f"{money_text(mailing.budget)} for each run"


def _last_run(mailing: Mailing | None) -> Run | None:
    if mailing is None or not mailing.last_run_id:
        return None
    return Run.objects.defer("context").filter(mailing_id=mailing.pk, name=mailing.last_run_id).first()
