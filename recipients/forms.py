"""The admin's form for a contact."""

import json
from typing import Any

from django import forms
from unfold.widgets import UnfoldAdminSelect2MultipleWidget, UnfoldAdminTextareaWidget

from recipients.models import Category, Contact


class JsonText(forms.CharField):
    """Shows bad input again as it was typed. Django's JSONField crashes on deep nesting and lone surrogates."""

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False, indent=2) if value else ""
        return value

    def clean(self, value: Any) -> Any:
        try:
            return json.loads(super().clean(value) or "{}")
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise forms.ValidationError(f"This is not valid JSON. {error.msg}: {place}.") from None
        except (ValueError, RecursionError):
            raise forms.ValidationError("This JSON is nested too deeply, or holds too long a number.") from None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.clean(data) != (initial or {})


class Lines(forms.CharField):
    """A list of strings, one to a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.clean(data) != (initial or [])


def _category_choices() -> list[tuple[str, str]]:
    return list(Category.objects.values_list("name", "name"))


class ContactForm(forms.ModelForm):
    categories = forms.MultipleChoiceField(
        choices=_category_choices,
        required=False,
        widget=UnfoldAdminSelect2MultipleWidget,
        help_text="Mailings choose their audience by category. Add new ones under Categories.",
    )
    push_tokens = Lines(required=False, widget=UnfoldAdminTextareaWidget({"rows": 2}), help_text="One to a line.")
    attributes = JsonText(
        required=False,
        widget=UnfoldAdminTextareaWidget({"rows": 5}),
        help_text=Contact._meta.get_field("attributes").help_text,
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance._state.adding:
            self.initial["id"] = kwargs.get("initial", {}).get("id", "")
