"""Templates, and the unchanging versions of them that deliveries are rendered from."""

import uuid
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction

from mailings.rendering import TemplateError, check_source

SOURCE_FIELDS = ("subject", "body_text", "body_html", "sms_text")


class Template(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)
    name = models.CharField(max_length=200)
    subject = models.CharField(max_length=1000, blank=True, help_text="For example: Hello, {{ user.name }}!")
    body_html = models.TextField("HTML body", blank=True, help_text="Styles in a style block are inlined for you.")
    body_text = models.TextField("text body", blank=True, help_text="Leave blank to derive it from the HTML.")
    sms_text = models.TextField("SMS text", blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def has_email(self) -> bool:
        return bool(self.body_text.strip() or self.body_html.strip())

    def clean(self) -> None:
        errors = {}
        if not self.has_email and not self.sms_text.strip():
            errors["body_text"] = "Write a text body, an HTML body or an SMS text."
        if self.has_email and not self.subject.strip():
            errors["subject"] = "An email needs a subject."
        for field in SOURCE_FIELDS:
            try:
                check_source(field, getattr(self, field))
            except TemplateError as error:
                errors[field] = f"Error on line {error.line}: {error.message}" if error.line else error.message
        if errors:
            raise ValidationError(errors)

    def current_version(self) -> "TemplateVersion":
        """The version that holds the stored text, made now if the text has changed since the last one."""
        with transaction.atomic():
            stored = Template.objects.select_for_update(no_key=True).filter(pk=self.pk)
            content: dict[str, Any] = dict(stored.values(*SOURCE_FIELDS).get())
            latest = self.versions.order_by("-number").first()
            if latest and latest.content == content:
                return latest
            return self.versions.create(number=latest.number + 1 if latest else 1, content=content)


class TemplateVersion(models.Model):
    template = models.ForeignKey(Template, on_delete=models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    content = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["template", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.template}, version {self.number}"
