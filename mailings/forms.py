"""The admin's form for a mailing. It rearranges the fields for staff, and leaves the rules to the model."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from mailings.context import template_values
from mailings.form_fields import DurationField, MoneyField, NamesField, WindowField, ZoneField
from mailings.models import Mailing, MailingConflict
from mailings.models.options import MAX_TTL_SECONDS
from recipients.directory import EVERYONE


class ContextField(forms.JSONField):
    def to_python(self, value: Any) -> Any:
        try:
            return super().to_python(value)
        except (RecursionError, ValueError) as error:
            raise forms.ValidationError("This JSON is nested too deeply, or holds too long a number.") from error

    def bound_data(self, data: Any, initial: Any) -> Any:
        return forms.fields.InvalidJSONInput(data or "")  # Shown again exactly as it was typed.


class SendingOptionsForm(forms.ModelForm):
    """For any model that inherits `SendingOptions`."""

    send_window = WindowField(
        help_text="In each user's own time zone, and it may span midnight. The inbox ignores it. "
        "Left blank, a promotional message keeps to the site's window, if there is one."
    )
    ttl_seconds = DurationField(
        MAX_TTL_SECONDS,
        label="Time to live",
        help_text="A message that has not left by then expires, and is never sent.",
    )
    budget = MoneyField(
        help_text="The most that one run may cost. Paid steps beyond it are skipped. Blank is no limit."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if isinstance(plan := self.fields.get("plan"), forms.ModelChoiceField):
            plan.empty_label = "Email alone"
        if policy := self.fields.get("address_policy"):
            policy.required = False  # The model's default stands in.


class StandingOrderForm(SendingOptionsForm):
    time_zone = ZoneField(help_text=_("For users who have none of their own."))
    budget = MoneyField(
        label=_("Budget"), help_text=_("The most that one day may cost. Paid steps beyond it are skipped.")
    )


class MailingForm(SendingOptionsForm):
    user_categories = NamesField(
        label="Categories", required=False, help_text=f'Separated by commas. Everyone is "{EVERYONE}".'
    )
    category_match = forms.ChoiceField(
        label="A user must be in",
        choices=[("all", "all of these categories"), ("any", "any of these categories")],
        required=False,
        widget=widgets.UnfoldAdminSelectWidget,
    )
    exclude_categories = NamesField(label="Leave out", required=False, help_text="Users in any of these.")
    context = ContextField(
        label="Template values",
        required=False,
        widget=widgets.UnfoldAdminTextareaWidget({"rows": 4, "class": "notify-code"}),
        help_text='A JSON object. With {"discount": 20}, the template can say {{ discount }}.',
    )
    time_zone = ZoneField(help_text="The scheduled time is in this zone, and repeats keep their local time in it.")
    repeat_frequency = forms.TypedChoiceField(
        label="Repeat",
        choices=[("", "Never"), *Mailing.Repeat.choices],
        required=False,
        empty_value=None,
        widget=widgets.UnfoldAdminSelectWidget,
    )
    status = forms.ChoiceField(
        choices=[(Mailing.Status.DRAFT.value, "Draft: do not send"), (Mailing.Status.PENDING.value, "Pending: send")],
        widget=widgets.UnfoldAdminSelectWidget,
        help_text="A Pending mailing goes out by itself when its time comes, and cannot be called back.",
    )
    seen_run_id = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        mailing = self.instance
        self.initial["seen_run_id"] = mailing.last_run_id
        if isinstance(mailing.context, dict):
            self._split_context(mailing.context)
        if mailing.scheduled_datetime:
            self.initial["scheduled_datetime"] = timezone.make_naive(mailing.scheduled_datetime, mailing.zone)

    def _split_context(self, context: dict[str, Any]) -> None:
        self.initial["context"] = template_values(context)
        self.initial["category_match"] = context.get("category_match", "all")
        for key in ("user_categories", "exclude_categories"):
            names = context.get(key, [])
            if isinstance(names, list) and all("," not in str(name) for name in names):
                self.initial[key] = names
            else:  # The field would split such a name.
                self.initial["context"][key] = names

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        super().clean()
        if not self.instance._state.adding:
            try:
                self.instance.check_editable()
                self.instance.check_change(data.get("status", self.instance.status), data.get("seen_run_id", ""))
            except MailingConflict as conflict:
                self.add_error(None, f"Nothing was saved. {conflict}")
        if "context" in data:
            data["context"] = self._join_context(data["context"] or {})
        if data.get("scheduled_datetime"):
            data["scheduled_datetime"] = self._in_own_zone(data["scheduled_datetime"])
        return data

    def _join_context(self, context: Any) -> Any:
        if isinstance(context, dict):
            for key in ("user_categories", "exclude_categories"):
                if self.cleaned_data.get(key):
                    context[key] = self.cleaned_data[key]
            if self.cleaned_data.get("category_match") == "any":
                context["category_match"] = "any"
        return context

    def _in_own_zone(self, typed: datetime) -> datetime:
        zone = ZoneInfo(self.cleaned_data.get("time_zone") or settings.TIME_ZONE)
        return typed.replace(tzinfo=zone)

    def _update_errors(self, errors: forms.ValidationError) -> None:
        """The model reports on its context as a whole; an empty audience belongs beside the categories."""
        found = getattr(errors, "error_dict", {})
        if any(error.code == "no_audience" for error in found.get("context", [])):
            del found["context"]
            if "context" not in self.errors:
                self.add_error("user_categories", f'Name at least one category. Everyone is "{EVERYONE}".')
        super()._update_errors(errors)  # type: ignore[misc]
