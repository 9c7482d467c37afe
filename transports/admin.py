"""The admin pages for captured messages and the providers' health."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from unfold.admin import ModelAdmin

from notify_project.admin_tools import RecordAdmin, badge
from transports.models import CapturedMessage, ProviderHealth


@admin.register(CapturedMessage)
class CapturedMessageAdmin(RecordAdmin):
    list_display = ["to", "subject", "channel", "created_at"]
    list_display_links = ["to", "subject"]
    list_filter = ["channel"]
    search_fields = ["to", "subject", "user_id__exact"]
    ordering = ["-id"]
    fields = readonly_fields = ["to", "subject", "preview", "text_part", "delivery", "created_at"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return ModelAdmin.has_delete_permission(self, request, obj)

    @admin.display(description="HTML")
    def preview(self, message: CapturedMessage) -> str:
        if not message.html:
            return "-"
        return format_html('<iframe class="notify-preview" title="Message" sandbox srcdoc="{}"></iframe>', message.html)

    @admin.display(description="text")
    def text_part(self, message: CapturedMessage) -> str:
        return format_html('<pre class="notify-text">{}</pre>', message.text)

    def delivery(self, message: CapturedMessage) -> str:
        url = reverse("admin:notification_api_delivery_change", args=[message.delivery_id])
        return format_html('<a class="notify-link" href="{}">To user {}</a>', url, message.user_id)


@admin.register(ProviderHealth)
class ProviderHealthAdmin(RecordAdmin):
    list_display = ["name", "status", "broken_since", "last_error", "last_error_at"]

    def status(self, health: ProviderHealth) -> str:
        return badge("broken" if health.broken_since else "working")
