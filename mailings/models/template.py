"""Templates, their translations, and the unchanging versions of both that deliveries are rendered from."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction

from mailings.languages import MAX_TAG_LENGTH, normalize_tag
from mailings.plans import CHANNEL_NAMES, listed
from mailings.sources import SOURCE_FIELDS, fields_for, source_errors

MAX_TRANSLATIONS = 80
_OWN_TITLE = "Leave blank to use the subject."
_OWN_TEXT = "Leave blank to use the email's text."


class Sources(models.Model):
    """What a message says in one language."""

    subject = models.CharField(max_length=1000, blank=True, help_text="For example: Hello, {{ user.name }}!")
    body_html = models.TextField("HTML body", blank=True, help_text="Styles in a style block are inlined for you.")
    body_text = models.TextField("text body", blank=True, help_text="Leave blank to derive it from the HTML.")
    sms_text = models.TextField("SMS text", blank=True, help_text="Needed by any plan with an SMS step.")
    push_title = models.CharField(max_length=1000, blank=True, help_text=_OWN_TITLE)
    push_text = models.TextField(blank=True, help_text=_OWN_TEXT)
    inbox_title = models.CharField(max_length=1000, blank=True, help_text=_OWN_TITLE)
    inbox_text = models.TextField(blank=True, help_text=_OWN_TEXT)

    class Meta:
        abstract = True

    def sources(self) -> dict[str, str]:
        return {field: getattr(self, field) for field in SOURCE_FIELDS}

    def clean(self) -> None:
        if errors := source_errors(self.sources()):
            raise ValidationError(errors)


class Template(Sources):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)
    name = models.CharField(max_length=200)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def missing_text(self, channels: Iterable[str]) -> str | None:
        """A sentence that names the channels for which the default language has no text."""
        sources = self.sources()
        missing = [CHANNEL_NAMES[channel] for channel in dict.fromkeys(channels) if not fields_for(channel, sources)]
        return f"This template has no text for {listed(missing, 'or')}." if missing else None

    def set_translations(self, translations: Mapping[str, Mapping[str, str]]) -> None:
        """Replaces all translations of a saved template. Like `save`, it does not check their text."""
        with transaction.atomic():
            self.save(update_fields=["updated_at"])  # Its lock keeps `current_version` from seeing half a change.
            self.translations.all().delete()
            for language, sources in translations.items():
                self.translations.create(language=language, **sources)

    def content(self) -> dict[str, Any]:
        """As a version holds it."""
        return {**self.sources(), "translations": {each.language: each.sources() for each in self.translations.all()}}

    def current_version(self) -> "TemplateVersion":
        """The version that holds the stored text, made now if the text has changed since the last one."""
        with transaction.atomic():
            stored = Template.objects.select_for_update(no_key=True).get(pk=self.pk)
            content = stored.content()
            latest = self.versions.order_by("-number").first()
            if latest and latest.content == content:
                return latest
            return self.versions.create(number=latest.number + 1 if latest else 1, content=content)


class Translation(Sources):
    template = models.ForeignKey(Template, on_delete=models.CASCADE, related_name="translations", db_index=False)
    language = models.CharField(max_length=MAX_TAG_LENGTH, help_text="A tag such as de or pt-BR. de also serves de-AT.")

    class Meta:
        ordering = ["language"]
        constraints = [
            # Deferred, so that one save of the admin's form can swap two tags.
            models.UniqueConstraint(
                fields=["template", "language"],
                name="one_translation_per_language",
                deferrable=models.Deferrable.DEFERRED,
            )
        ]

    def __str__(self) -> str:
        return self.language

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.language = normalize_tag(self.language)
        super().save(*args, **kwargs)


class TemplateVersion(models.Model):
    template = models.ForeignKey(Template, on_delete=models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    content = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["template", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.template}, version {self.number}"
