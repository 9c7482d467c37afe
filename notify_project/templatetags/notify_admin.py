"""Template tags for the admin's pages."""

from typing import Any

from django import template

from notification_api import reasons
from notification_api.reports import Progress

register = template.Library()
register.filter("explain", reasons.explain)


@register.inclusion_tag("admin/notify/progress_bar.html")
def progress_bar(progress: Progress) -> dict[str, Any]:
    outcomes = progress.outcomes
    parts = [(outcome, count) for outcome, count in outcomes.items() if count and outcome != "waiting"]
    return {"recipients": progress.recipients, "outcomes": outcomes, "parts": parts}
