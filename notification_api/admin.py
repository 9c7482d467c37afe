"""The admin pages for runs, deliveries and API tokens."""

from collections.abc import Iterable
from typing import Any

from django.apps import apps
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Prefetch, Q, QuerySet
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.html import format_html
from django.views.decorators.http import require_POST
from unfold.admin import ModelAdmin
from unfold.decorators import action
from unfold.paginator import InfinitePaginator

from mailings.models import Mailing
from mailings.plans import CHANNELS
from notification_api import reports, runs, tokens
from notification_api.models import ApiToken, Delivery, InboxMessage, Run
from notification_api.reasons import REASONS, explain
from notification_api.tally import OUTCOMES
from notify_project.admin_tools import RecordAdmin, progress_cell, report_retried
from notify_project.badges import badge
from notify_project.run_panel import may_retry, may_watch, run_panel
from notify_project.templatetags.notify_admin import money
from recipients.user_ids import normalize_user_id
from transports.models import CapturedMessage

_SENDERS = {"mailing": "mailings.Mailing", "rule": "events.EventRule", "reminder": "scheduler.Reminder"}


@admin.register(Run)
class RunAdmin(RecordAdmin):
    list_display = ["title", "state", "progress", "name", "created_at", "finished_at"]
    list_filter = ["status", "kind"]
    search_fields = ["title", "name__exact"]
    ordering = ["-id"]
    fields = [
        *("title", "mailing", "name", "template_version", "rank", "is_promo", "context", "total_chunk"),
        *("plan", "send_window", "ttl_seconds"),
        *("created_at", "started_at", "finished_at"),
    ]
    readonly_fields = ["mailing"]
    change_form_outer_before_template = "admin/notify/run_panel.html"

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("<int:pk>/panel/", guarded(self.panel_view), name="run_panel"),
            path("<int:pk>/retry-failed/", guarded(require_POST(self.retry_view)), name="run_retry_failed"),
            *super().get_urls(),
        ]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        context.update(run_panel(request, context["original"]))
        return super().render_change_form(request, context, *args, **kwargs)

    def panel_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not may_watch(request):
            raise PermissionDenied
        return render(request, "admin/notify/run_panel.html", run_panel(request, get_object_or_404(Run, pk=pk)))

    def retry_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not may_retry(request):
            raise PermissionDenied
        run = get_object_or_404(Run, pk=pk)
        mailing = Mailing.objects.filter(pk=run.mailing_id, last_run_id=run.name).first()
        retried = runs.retry_failed(run)
        report_retried(request, retried)
        self.log_change(request, mailing or run, f"Retried {retried:,} failed.")
        if mailing:
            return redirect("admin:mailings_mailing_change", mailing.pk)
        return redirect("admin:notification_api_run_change", run.pk)

    @admin.display(description="status", ordering="status")
    def state(self, run: Run) -> str:
        return badge(run.status, run.get_status_display())

    def progress(self, run: Run) -> str:
        return "-" if run.recipients is None else progress_cell(reports.progress_of([run])[0])

    @admin.display(description="sent by")
    def mailing(self, run: Run) -> str:
        model = apps.get_model(_SENDERS[run.kind])
        sender = model.objects.filter(pk=run.mailing_id).first()
        if sender is None:
            return str(run.mailing_id)
        url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_change", args=[run.mailing_id])
        return format_html('<a class="notify-link" href="{}">{}: {}</a>', url, run.get_kind_display(), sender)


class KnownValuesFilter(admin.SimpleListFilter):
    """Django's own filter would read every row to list the values."""

    values: Iterable[str]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, value) for value in self.values]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        return queryset.filter(self.condition(value)) if (value := self.value()) else queryset

    def condition(self, value: str) -> Q:
        return Q(**{str(self.parameter_name): value})


class ReasonFilter(KnownValuesFilter):
    title = parameter_name = "reason"
    values = REASONS


class ChannelFilter(KnownValuesFilter):
    title = parameter_name = "channel"
    values = CHANNELS


class OutcomeFilter(KnownValuesFilter):
    title = parameter_name = "outcome"
    values = ("waiting", *OUTCOMES)

    def condition(self, value: str) -> Q:
        return Q(state__in={"waiting": Delivery.UNFINISHED, "sent": Delivery.REACHED}.get(value, [value]))


@admin.register(Delivery)
class DeliveryAdmin(RecordAdmin):
    list_display = ["user_id", "address", "run", "channel", "status", "why", "attempts", "finished_at"]
    list_filter = [OutcomeFilter, "state", ChannelFilter, ReasonFilter]
    list_select_related = ()
    search_fields = ["user_id"]
    search_help_text = "User id"
    ordering = ["-id"]
    sortable_by = ()
    paginator = InfinitePaginator
    fields = [
        *("user_id", "address", "run", "step", "channel", "status", "why", "provider", "shown", "template_version"),
        *("attempts", "unknown_sends", "rescues", "paid", "created_at", "next_attempt"),
        *("sent_at", "delivered_at", "read_at", "finished_at"),
    ]
    readonly_fields = ["status", "why", "shown", "paid", "next_attempt"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return super().get_queryset(request).prefetch_related(Prefetch("run", Run.objects.only("title")))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Delivery], search_term: str
    ) -> tuple[QuerySet[Delivery], bool]:
        try:
            return queryset.filter(user_id=normalize_user_id(search_term.strip())) if search_term else queryset, False
        except ValueError:
            return queryset.none(), False

    @admin.display(description="state")
    def status(self, delivery: Delivery) -> str:
        return badge(delivery.state)

    @admin.display(description="reason")
    def why(self, delivery: Delivery) -> str:
        return format_html('{}<div class="notify-subtle">{}</div>', explain(delivery.reason), delivery.detail)

    def next_attempt(self, delivery: Delivery) -> Any:
        if delivery.state != Delivery.State.WAITING:
            return "-"
        due = f"{timezone.localtime(delivery.due_at):%Y-%m-%d %H:%M:%S %Z}"
        return (
            f"As soon as a provider is working; otherwise it is looked at again at {due}." if delivery.parked else due
        )

    @admin.display(description="cost")
    def paid(self, delivery: Delivery) -> str:
        return money(delivery.cost)

    @admin.display(description="message")
    def shown(self, delivery: Delivery) -> str:
        if message := InboxMessage.objects.filter(pk=delivery.pk).first():
            return format_html('<pre class="notify-text">{}\n\n{}</pre>', message.title, message.text)
        pk = CapturedMessage.objects.filter(delivery_id=delivery.pk).values_list("pk", flat=True).first()
        if pk is None:
            return "-"
        url = reverse("admin:transports_capturedmessage_change", args=[pk])
        return format_html('<a class="notify-link" href="{}">Show the message</a>', url)


@admin.register(ApiToken)
class ApiTokenAdmin(ModelAdmin):
    list_display = ["name", "status", "created_at", "last_used_at", "revoked_at"]
    actions = ["revoke"]

    def status(self, token: ApiToken) -> str:
        return badge("revoked" if token.revoked_at else "active")

    def save_model(self, request: HttpRequest, token: ApiToken, form: ModelForm, change: bool) -> None:
        if change:
            token.save(update_fields=["name"])
        else:
            request.new_token_secret = tokens.issue(token)  # type: ignore[attr-defined]

    def response_add(self, request: HttpRequest, token: ApiToken, post_url_continue: Any = None) -> HttpResponse:
        """Shown in this one answer. A redirect would have to carry the secret in a cookie or the session."""
        secret = request.new_token_secret  # type: ignore[attr-defined]
        context = {**self.admin_site.each_context(request), "title": f"Token for {token}", "secret": secret}
        return TemplateResponse(request, "admin/notify/new_token.html", context)

    @action(description="Revoke the selected tokens", permissions=["change"])
    def revoke(self, request: HttpRequest, queryset: QuerySet[ApiToken]) -> None:
        active = queryset.filter(revoked_at=None)
        for token in active:
            self.log_change(request, token, "Revoked.")
        messages.success(request, f"Revoked {active.update(revoked_at=timezone.now())}.")
