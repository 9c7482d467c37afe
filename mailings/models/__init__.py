"""What staff write."""

from mailings.models.mailing import Mailing, MailingConflict
from mailings.models.options import SendingOptions
from mailings.models.plan import Plan, PlanStep
from mailings.models.template import Template, TemplateVersion, Translation

__all__ = [
    "Mailing",
    "MailingConflict",
    "Plan",
    "PlanStep",
    "SendingOptions",
    "Template",
    "TemplateVersion",
    "Translation",
]
