"""The admin pages for API tokens."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.forms import ModelForm
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.decorators import action
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from notification_api import tokens
from notification_api.models import ApiToken
from notification_api.models.tokens import Scope
from notify_project.admin_tools import admin_page
from notify_project.badges import badge


class TokenForm(ModelForm):
    scopes = forms.MultipleChoiceField(
        label=_("It may"), choices=Scope.choices, widget=UnfoldAdminCheckboxSelectMultipleWidget
    )


@admin.register(ApiToken)
class ApiTokenAdmin(ModelAdmin):
    form = TokenForm
    list_display = ["name", "status", "scopes", "created_at", "last_used_at", "revoked_at"]
    actions = ["revoke"]

    @admin.display(description=_("status"))
    def status(self, token: ApiToken) -> str:
        return badge("revoked", _("Revoked")) if token.revoked_at else badge("active", _("Active"))

    def save_model(self, request: HttpRequest, token: ApiToken, form: ModelForm, change: bool) -> None:
        if change:
            token.save(update_fields=["name", "scopes"])
        else:
            request.new_token_secret = tokens.issue(token)  # type: ignore[attr-defined]

    def response_add(self, request: HttpRequest, token: ApiToken, post_url_continue: Any = None) -> HttpResponse:
        """Shown in this one answer. A redirect would have to carry the secret in a cookie or the session."""
        secret = request.new_token_secret  # type: ignore[attr-defined]
        return admin_page(self, request, "new_token", title=token.name, secret=secret)

    @action(description=_("Revoke the selected tokens"), permissions=["change"])
    def revoke(self, request: HttpRequest, queryset: QuerySet[ApiToken]) -> None:
        active = queryset.filter(revoked_at=None)
        for token in active:
            self.log_change(request, token, str(_("Revoked.")))
        messages.success(request, _("Revoked: %(count)d.") % {"count": active.update(revoked_at=timezone.now())})
