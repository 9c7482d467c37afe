"""Check and render the templates that staff write."""

from mailings.rendering.compiled import CompiledEmail, CompiledText, Rendered, check_source
from mailings.rendering.errors import TemplateError

__all__ = ["CompiledEmail", "CompiledText", "Rendered", "TemplateError", "check_source"]
