"""The admin pages for templates and their layouts."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.options import BaseModelAdmin
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin, StackedInline
from unfold.widgets import UnfoldAdminTextareaWidget

from mailings.admin.editor import EditorPages
from mailings.inline_forms import TranslationForm
from mailings.models import Layout, Template, Translation
from mailings.models.template import MAX_TRANSLATIONS
from mailings.plans import CHANNEL_NAMES
from notify_project.admin_tools import OwnedRows, OwnerAdmin

CHANNEL_FIELDSETS: list[Any] = [
    (_("Email"), {"fields": ["subject", "body_html", "body_text"]}),
    (_("SMS"), {"fields": ["sms_text"]}),
    (_("Push"), {"fields": ["push_title", "push_text"]}),
    (_("Inbox"), {"fields": ["inbox_title", "inbox_text"]}),
]
_TEXT_ROWS = {"body_html": 12, "body_text": 6, "sms_text": 3, "push_text": 2, "inbox_text": 3}


class SourceWidgets(BaseModelAdmin):
    def formfield_for_dbfield(self, db_field: models.Field, request: HttpRequest, **kwargs: Any) -> Any:
        if rows := _TEXT_ROWS.get(db_field.name):
            kwargs["widget"] = UnfoldAdminTextareaWidget({"class": "notify-code", "spellcheck": "false", "rows": rows})
        return super().formfield_for_dbfield(db_field, request, **kwargs)


class TranslationInline(SourceWidgets, OwnedRows, StackedInline):
    model = Translation
    form = TranslationForm
    max_num = MAX_TRANSLATIONS
    fields = ["language", *(field for _, channel in CHANNEL_FIELDSETS for field in channel["fields"])]


@admin.register(Template)
class TemplateAdmin(SourceWidgets, EditorPages, OwnerAdmin):
    list_display = ["name", "subject", "layout", "channels", "languages", "updated_at"]
    search_fields = ["name", "subject"]
    fieldsets = [(None, {"fields": ["name", "layout"]}), *CHANNEL_FIELDSETS]
    inlines = [TranslationInline]
    compressed_fields = False  # Labels go above, since the preview takes half the width.

    def get_queryset(self, request: HttpRequest) -> QuerySet[Template]:
        return super().get_queryset(request).prefetch_related("translations", "layout")

    @admin.display(description=_("channels"))
    def channels(self, template: Template) -> str:
        return ", ".join(str(name) for channel, name in CHANNEL_NAMES.items() if not template.missing_text([channel]))

    @admin.display(description=_("translations"))
    def languages(self, template: Template) -> str:
        return ", ".join(translation.language for translation in template.translations.all()) or "-"


@admin.register(Layout)
class LayoutAdmin(SourceWidgets, ModelAdmin):
    list_display = ["name", "updated_at"]
    search_fields = ["name"]
    warn_unsaved_form = True
