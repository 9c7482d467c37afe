"""Templates compiled once and rendered for each recipient."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import css_inline
from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from mailings.rendering.errors import TemplateError


@dataclass
class Rendered:
    subject: str
    text: str
    html: str


class CompiledText:
    def __init__(self, field: str, source: str) -> None:
        self.field = field
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, autoescape=field.endswith("html"))
        try:
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise TemplateError(field, error.lineno, str(error.message)) from None

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            return self._template.render(variables)
        except Exception as error:
            raise TemplateError(self.field, None, str(error)) from None


class CompiledEmail:
    def __init__(self, subject: str, body_text: str, body_html: str) -> None:
        self._subject = CompiledText("subject", subject)
        self._text = CompiledText("body_text", body_text)
        self._html = CompiledText("body_html", body_html)

    def render(self, variables: Mapping[str, Any]) -> Rendered:
        html = self._html.render(variables)
        if "<style" in html:
            html = css_inline.inline(html, load_remote_stylesheets=False)
        subject = re.sub(r"\s+", " ", self._subject.render(variables)).strip()
        return Rendered(subject, self._text.render(variables) or Markup(html).striptags(), html)


def check_source(field: str, source: str) -> None:
    CompiledText(field, source)
