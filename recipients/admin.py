"""The admin pages for the built-in contacts, consent, suppressions and address checks."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.decorators import action
from unfold.paginator import InfinitePaginator

from notify_project.admin_tools import RecordAdmin
from notify_project.badges import badge
from recipients import address_checks, consent, suppression
from recipients.address_keys import address_key
from recipients.forms import ConsentForm, ContactForm, SuppressionForm
from recipients.models import AddressCheck, Category, Channel, CheckDay, Consent, Contact, ContactQuerySet, Suppression
from recipients.text import excerpt
from recipients.user_ids import normalize_user_id

MAX_COUNTED = 10_000
MAX_FOUND = 1000
MAX_LIFTED = 1000


class CategoryFilter(admin.SimpleListFilter):
    title = "category"
    parameter_name = "category"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return list(Category.objects.values_list("name", "name"))

    def queryset(self, request: HttpRequest, queryset: QuerySet[Contact]) -> QuerySet[Contact]:
        name = self.value()
        if not name:
            return queryset
        return queryset.filter(categories__contains=[name]) if (name, name) in self.lookup_choices else queryset.none()


class BuiltInDirectoryAdmin(ModelAdmin):
    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if settings.AUTH_API_URL and request.method == "GET":
            messages.warning(
                request, "AUTH_API_URL is set, so mailings use the Auth API and not the built-in contacts."
            )
        return super().changelist_view(request, extra_context)


@admin.register(Contact)
class ContactAdmin(BuiltInDirectoryAdmin):
    form = ContactForm
    list_display = ["contact", "email", "phone", "category_names", "id"]
    list_filter = [CategoryFilter, "email_confirmed"]
    search_fields = ["name", "email", "phone", "id__exact"]
    search_help_text = "Name, email, phone or user id"
    ordering = ["id"]
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    fieldsets = [
        (None, {"fields": ["name", "categories", "id"]}),
        ("Addresses", {"fields": ["email", "email_confirmed", "phone", "push_tokens"]}),
        ("Details", {"fields": ["time_zone", "language", "subscription_expires_at", "attributes"]}),
    ]

    def get_readonly_fields(self, request: HttpRequest, obj: Contact | None = None) -> list[str]:
        # Deliveries refer to the id, and saving under a new one would make a second contact.
        return ["id"] if obj else []

    def get_search_results(
        self, request: HttpRequest, queryset: ContactQuerySet, search_term: str
    ) -> tuple[QuerySet[Contact], bool]:
        # A whole address is found through its index; a part of one needs a scan.
        if "@" in search_term and (exact := queryset.with_email(search_term.strip())).exists():
            return exact, False
        return super().get_search_results(request, queryset, search_term)

    @admin.display(ordering="name")
    def contact(self, contact: Contact) -> str:
        return str(contact)

    @admin.display(description="categories")
    def category_names(self, contact: Contact) -> str:
        return ", ".join(contact.categories)


@admin.register(Category)
class CategoryAdmin(BuiltInDirectoryAdmin):
    list_display = ["name", "contacts"]
    search_fields = ["name"]

    def contacts(self, category: Category) -> str:
        count = Contact.objects.filter(categories__contains=[category.name])[: MAX_COUNTED + 1].count()
        return format_html(
            '<a href="{}?{}" class="text-primary-600 dark:text-primary-500">{}</a>',
            reverse("admin:recipients_contact_changelist"),
            urlencode({CategoryFilter.parameter_name: category.name}),
            f"over {MAX_COUNTED:,}" if count > MAX_COUNTED else f"{count:,}",
        )


class LongListAdmin(RecordAdmin):
    """Staff may add rows, and the list neither counts nor sorts them."""

    paginator = InfinitePaginator
    sortable_by = ()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return ModelAdmin.has_add_permission(self, request)


@admin.register(Consent)
class ConsentAdmin(LongListAdmin):
    form = ConsentForm
    list_display = ["user_id", *Channel.values, "changed_at", "source"]
    list_filter = [*Channel.values, "changed_via", "changed_at"]
    search_fields = ["user_id"]
    search_help_text = "User id, or a contact's email"
    ordering = ["-changed_at", "-user_id"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_operate_permission(request)

    def get_readonly_fields(self, request: HttpRequest, obj: Consent | None = None) -> list[str]:
        return ["user_id", "changed_at", "source"] if obj else []

    def get_fieldsets(self, request: HttpRequest, obj: Consent | None = None) -> list[Any]:
        return [
            (None, {"fields": self.get_readonly_fields(request, obj) or ["user_id"]}),
            ("Promos allowed", {"fields": Channel.values, "description": "Service messages go out in any case."}),
        ]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Consent], search_term: str
    ) -> tuple[QuerySet[Consent], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        ids = list(Contact.objects.with_email(term).values_list("id", flat=True))
        with suppress(ValueError):
            ids.append(normalize_user_id(term))
        return queryset.filter(pk__in=ids), False

    def save_model(self, request: HttpRequest, obj: Consent, form: ConsentForm, change: bool) -> None:
        consent.choose(obj.user_id, form.switched(), Consent.Via.STAFF, request.user.get_username())

    @admin.display(description="source")
    def source(self, row: Consent) -> str:
        return ": ".join(filter(None, [row.get_changed_via_display(), row.changed_by]))


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("in_force", "In force"), ("lifted", "Lifted")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Suppression]) -> QuerySet[Suppression]:
        return queryset.filter(lifted_at__isnull=self.value() == "in_force") if self.value() else queryset


@admin.register(Suppression)
class SuppressionAdmin(LongListAdmin):
    form = SuppressionForm
    list_display = ["short_address", "channel", "state", "why", "source", "created_at"]
    list_filter = [StateFilter, "channel", "cause", "created_at"]
    search_fields = ["address"]
    search_help_text = "An address, its start, or @domain"
    ordering = ["-id"]
    actions = ["lift"]
    list_disable_select_all = True  # It would offer the paginator's made-up count.
    change_form_outer_before_template = "recipients/lift_panel.html"

    def get_fields(self, request: HttpRequest, obj: Suppression | None = None) -> list[str]:
        if obj is None:
            return ["channel", "address", "cause", "detail"]
        lifting = ["lifted_at", "lifted_by"] if obj.lifted_at else []
        return ["channel", "address", "state", "cause", "detail", "source", "created_at", *lifting]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Suppression], search_term: str
    ) -> tuple[QuerySet[Suppression], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        as_email = address_key(Channel.EMAIL, term)
        if term.startswith("@"):
            return queryset.filter(key__endswith=as_email), False
        # Looked up first, and once for each of the two partial indexes. With the list's own order and limit,
        # PostgreSQL would read the whole table: 1.4 s for a million rows.
        found: list[int] = []
        for in_force in (True, False):
            ids = queryset.filter(lifted_at__isnull=in_force).order_by("key").values_list("pk", flat=True)
            for match in (suppression.of_address(term), Q(key__startswith=as_email), Q(key__startswith=term)):
                found += ids.filter(match)[:MAX_FOUND]
        return queryset.filter(pk__in=found), False

    def save_model(self, request: HttpRequest, obj: Suppression, form: SuppressionForm, change: bool) -> None:
        obj.pk = suppression.add(obj.channel, obj.address, obj.cause, _staff_source(request), obj.detail)[0]

    @admin.display(description="address")
    def short_address(self, row: Suppression) -> str:
        return str(row)

    def state(self, row: Suppression) -> str:
        label = {"text": "lifted"} if row.lifted_at else {"text": "in force", "type": "warning"}
        return render_to_string("unfold/helpers/label.html", label)

    @admin.display(description="cause")
    def why(self, row: Suppression) -> str:
        return format_html(
            '<div>{}<div class="notify-subtle">{}</div></div>', row.get_cause_display(), excerpt(row.detail, 60)
        )

    @action(description="Lift the selected suppressions", permissions=["operate"])
    @transaction.atomic
    def lift(self, request: HttpRequest, queryset: QuerySet[Suppression]) -> None:
        rows = list(queryset.filter(lifted_at=None).select_for_update()[: MAX_LIFTED + 1])
        if len(rows) > MAX_LIFTED:
            messages.error(request, f"Nothing was lifted. Select at most {MAX_LIFTED:,} suppressions at a time.")
            return
        count = suppression.lift(Suppression.objects.filter(pk__in=[row.pk for row in rows]), _staff_source(request))
        for row in rows:
            self.log_change(request, row, "Lifted.")
        messages.success(request, f"Lifted {count:,} suppression{pluralize(count)}.")


def _staff_source(request: HttpRequest) -> str:
    return f"Staff: {request.user.get_username()}"


@admin.register(AddressCheck)
class AddressCheckAdmin(RecordAdmin):
    """Deleting one forgets its verdict, and lets the address be paid for again."""

    list_display = ["key", "verdict", "payments", "checked_at", "detail"]
    fields = readonly_fields = list_display
    search_fields = ["key"]
    search_help_text = _("An address, or its start")
    ordering = ["-id"]
    sortable_by = ()
    paginator = InfinitePaginator
    list_disable_select_all = True
    list_before_template = "recipients/check_days.html"

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return ModelAdmin.has_delete_permission(self, request, obj)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        days = {"check_days": CheckDay.objects.order_by("-day")[:7], "budget": settings.EMAIL_CHECK_DAILY_BUDGET}
        return super().changelist_view(request, days | {"is_checking": bool(settings.EMAIL_CHECK_URL)})

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[AddressCheck], search_term: str
    ) -> tuple[QuerySet[AddressCheck], bool]:
        if not search_term.strip():
            return queryset, False
        found = queryset.filter(key__startswith=address_key(Channel.EMAIL, search_term)).order_by("key")
        return queryset.filter(pk__in=list(found.values_list("pk", flat=True)[:MAX_FOUND])), False

    @admin.display(description=_("verdict"))
    def verdict(self, row: AddressCheck) -> str:
        verdict = address_checks.verdict_of(row, timezone.now()) or ""
        labels = {"valid": _("Valid"), "invalid": _("Invalid"), "unverifiable": _("No answer"), "": _("None yet")}
        return badge(verdict, labels[verdict])
