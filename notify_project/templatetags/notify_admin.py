"""Template tags for the admin's pages."""

from decimal import Decimal
from typing import Any

from django import template
from django.utils.text import capfirst

from mailings.plans import CHANNEL_NAMES
from mailings.serializers import MoneyField
from notification_api import reasons
from notification_api.reports import Progress
from notify_project.badges import badge

register = template.Library()
register.filter("explain", reasons.explain)
register.filter("badge", badge)


@register.filter
def money(amount: Decimal) -> str:
    return MoneyField().to_representation(amount)


@register.filter
def channel_name(channel: str) -> str:
    return capfirst(CHANNEL_NAMES.get(channel, channel))


@register.filter
def entry(mapping: dict[str, Any], key: str) -> Any:
    return mapping[key]


@register.inclusion_tag("admin/notify/progress_bar.html")
def progress_bar(progress: Progress) -> dict[str, Any]:
    outcomes = progress.outcomes
    parts = [(outcome, count) for outcome, count in outcomes.items() if count and outcome != "waiting"]
    return {"recipients": progress.recipients, "outcomes": outcomes, "parts": parts}
