"""What staff write."""

from mailings.models.mailing import Mailing, MailingConflict
from mailings.models.template import Template, TemplateVersion

__all__ = ["Mailing", "MailingConflict", "Template", "TemplateVersion"]
