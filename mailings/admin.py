"""The admin pages for mailings, templates and plans."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.options import BaseModelAdmin, InlineModelAdmin
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from unfold.admin import ModelAdmin, StackedInline, TabularInline
from unfold.widgets import UnfoldAdminTextareaWidget

from mailings.forms import MailingForm
from mailings.inline_forms import StepForm, StepFormSet, TranslationForm
from mailings.models import Mailing, Plan, PlanStep, Template, Translation
from mailings.models.template import MAX_TRANSLATIONS
from mailings.plans import CHANNEL_NAMES, MAX_STEPS
from mailings.wording import duration_text, money_text, plan_text
from notification_api import reports
from notification_api.models import Run
from notify_project.admin_tools import badge, progress_cell
from notify_project.run_panel import run_panel

CHANNEL_FIELDSETS: list[Any] = [
    ("Email", {"fields": ["subject", "body_html", "body_text"]}),
    ("SMS", {"fields": ["sms_text"]}),
    ("Push", {"fields": ["push_title", "push_text"]}),
    ("Inbox", {"fields": ["inbox_title", "inbox_text"]}),
]
_TEXT_ROWS = {"body_html": 12, "body_text": 6, "sms_text": 3, "push_text": 2, "inbox_text": 3}


class SourceWidgets(BaseModelAdmin):
    def formfield_for_dbfield(self, db_field: models.Field, request: HttpRequest, **kwargs: Any) -> Any:
        if rows := _TEXT_ROWS.get(db_field.name):
            kwargs["widget"] = UnfoldAdminTextareaWidget({"class": "notify-code", "spellcheck": "false", "rows": rows})
        return super().formfield_for_dbfield(db_field, request, **kwargs)


class OwnedRows(InlineModelAdmin):
    """Rows that are part of their owner, and so follow the permissions for it."""

    extra = 0

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._owner.has_view_permission(request, obj)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._owner.has_change_permission(request, obj) if obj else self._owner.has_add_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request, obj)

    @property
    def _owner(self) -> admin.ModelAdmin:
        return self.admin_site.get_model_admin(self.parent_model)


class OwnerAdmin(ModelAdmin):
    warn_unsaved_form = True

    def get_deleted_objects(self, owners: Any, request: HttpRequest) -> Any:
        """Steps, translations and versions go with their owner, and need no permission of their own."""
        deleted, counts, _, protected = super().get_deleted_objects(owners, request)
        return deleted, counts, set(), protected


class TranslationInline(SourceWidgets, OwnedRows, StackedInline):
    model = Translation
    form = TranslationForm
    max_num = MAX_TRANSLATIONS
    fields = ["language", *(field for _, channel in CHANNEL_FIELDSETS for field in channel["fields"])]


@admin.register(Template)
class TemplateAdmin(SourceWidgets, OwnerAdmin):
    list_display = ["name", "subject", "channels", "languages", "updated_at"]
    search_fields = ["name", "subject"]
    fieldsets = [(None, {"fields": ["name"]}), *CHANNEL_FIELDSETS]
    inlines = [TranslationInline]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Template]:
        return super().get_queryset(request).prefetch_related("translations")

    def channels(self, template: Template) -> str:
        return ", ".join(name for channel, name in CHANNEL_NAMES.items() if not template.missing_text([channel]))

    @admin.display(description="translations")
    def languages(self, template: Template) -> str:
        return ", ".join(translation.language for translation in template.translations.all()) or "-"


class StepInline(OwnedRows, TabularInline):
    model = PlanStep
    form = StepForm
    formset = StepFormSet
    max_num = MAX_STEPS
    hide_title = True

    def get_fields(self, request: HttpRequest, obj: Plan | None = None) -> Any:
        number = "number" if self.has_change_permission(request, obj) else "position"
        return [number, "channels", "until", "wait_seconds"]

    def get_extra(self, request: HttpRequest, obj: Plan | None = None, **kwargs: Any) -> int:
        return 0 if obj else 2


@admin.register(Plan)
class PlanAdmin(OwnerAdmin):
    list_display = ["name", "in_words", "advance_on_outage", "updated_at"]
    search_fields = ["name"]
    fieldsets = [
        (
            None,
            {
                "fields": ["name", "advance_on_outage"],
                "description": "A user goes through the steps until one succeeds. A step that cannot reach the user "
                "is passed at once. The last step needs no condition and no wait.",
            },
        )
    ]
    inlines = [StepInline]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Plan]:
        return super().get_queryset(request).prefetch_related("steps")

    @admin.display(description="steps")
    def in_words(self, plan: Plan) -> str:
        return plan_text(plan.frozen())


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
        ("Delivery", {"fields": ["plan", "send_window", "ttl_seconds", "budget"]}),
        ("Time", {"fields": ["type_mailing", "scheduled_datetime", "time_zone", "repeat_frequency", "status"]}),
    ]
    read_only_fieldsets = [
        (None, {"fields": ["title", "state", "template", "context", "is_promo", "priority", "when"]}),
        ("Delivery", {"fields": ["steps", "hours", "time_to_live", "cost_limit"]}),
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
