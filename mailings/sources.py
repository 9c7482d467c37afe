"""A template's source fields in one language: which of them each channel uses, and the rules that they must meet."""

import re
from collections.abc import Mapping

from django.utils.translation import gettext as _

from mailings.plans import CHANNELS
from mailings.rendering import TemplateError, check_source

SOURCE_FIELDS = (
    *("subject", "body_text", "body_html", "sms_text"),
    *("push_title", "push_text", "inbox_title", "inbox_text"),
)
FRAMED_FIELDS = ("body_html", "body_text")
# Only in a version: the email's bodies without their layout, which push and inbox fall back on.
BARE_FIELDS = {"body_html": "bare_html", "body_text": "bare_text"}
_CONTENT = re.compile(r"\{\{\s*content\s*\}\}")


def fields_for(channel: str, sources: Mapping[str, str]) -> tuple[str | None, str | None, str | None] | None:
    """The fields that give the channel its title, text and HTML, or None if it has no text."""

    def first_written(*fields: str) -> str | None:
        return next((field for field in fields if sources.get(field, "").strip()), None)

    if channel == "email":
        title, text, html = first_written("subject"), first_written("body_text"), first_written("body_html")
    elif channel == "sms":
        title, text, html = None, first_written("sms_text"), None
    elif channel in CHANNELS:
        title, text = (
            first_written(f"{channel}_title", "subject"),
            first_written(f"{channel}_text", "bare_text", "body_text"),
        )
        html = None if text else first_written("bare_html", "body_html")
    else:
        return None
    return (title, text, html) if text or html else None


def source_errors(sources: Mapping[str, str]) -> dict[str, str]:
    """By field. The default language and each translation must stand alone, since a message never mixes two."""
    errors = {}
    if not any(fields_for(channel, sources) for channel in CHANNELS):
        errors["body_text"] = _("Write a text body, an HTML body, or a text for SMS, push or inbox.")
    if fields_for("email", sources) and not sources.get("subject", "").strip():
        errors["subject"] = _("An email needs a subject.")
    for channel in ("push", "inbox"):
        if sources.get(f"{channel}_title", "").strip() and not fields_for(channel, sources):
            errors[f"{channel}_text"] = _("A title needs a text: write one here, or an email body.")
    return errors | _syntax_errors(sources)


def layout_errors(frames: Mapping[str, str]) -> dict[str, str]:
    written = {field: frame for field, frame in frames.items() if frame.strip()} or {"body_html": ""}
    problem = _("Put {{ content }} exactly once, where the template's own text goes.")
    return {field: problem for field, frame in written.items() if len(_CONTENT.findall(frame)) != 1} | _syntax_errors(
        frames
    )


def framed(frame: str, body: str) -> str:
    return _CONTENT.sub(lambda found: body, frame) if frame.strip() and body.strip() else body


def bodies_for_other_channels(sources: Mapping[str, str]) -> dict[str, str]:
    return {bare: sources[field] for field, bare in BARE_FIELDS.items()}


def _syntax_errors(sources: Mapping[str, str]) -> dict[str, str]:
    errors = {}
    for field in SOURCE_FIELDS:
        try:
            check_source(field, sources.get(field, ""))
        except TemplateError as error:
            errors[field] = _("Error on line %(line)d: %(message)s") % vars(error) if error.line else error.message
    return errors
