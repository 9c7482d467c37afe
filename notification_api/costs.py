"""What a run's messages are expected to cost, and what its cascade saved."""

import functools
from collections.abc import Sequence
from decimal import Decimal

from django.conf import settings

from mailings.plans import Steps
from notification_api.models import Run
from notification_api.tally import Total
from transports.providers import providers
from transports.segments import count_segments


def unit_prices(plan: Steps, sms_text: str) -> dict[str, str]:
    """At the price of each channel's first paid provider. An SMS is reckoned by the length of its template."""
    prices = _prices(tuple(settings.PROVIDER_URLS.items()))
    units = {"sms": count_segments(sms_text)}
    return {channel: str(prices.get(channel, 0) * units.get(channel, 1)) for channel in plan.channels}


@functools.lru_cache(maxsize=1)
def _prices(urls: object) -> dict[str, Decimal]:
    return {
        channel: next((provider.price for provider in found if provider.price), Decimal(0))
        for channel, found in providers().items()
    }


def paid_channels(run: Run) -> frozenset[str]:
    """An SMS costs money even where nobody has told Notify its price."""
    return frozenset(channel for channel, price in run.unit_prices.items() if channel == "sms" or Decimal(price))


def saved(run: Run, finished_recipients: int, totals: Sequence[Total]) -> Decimal:
    """The dearest step for every recipient whose plan has ended, less what was spent."""
    steps = Steps.from_json(run.plan).steps
    if len(steps) < 2 or not run.started_at:
        return Decimal(0)
    dearest = max(sum(_unit_price(run, channel, totals) for channel in step.channels) for step in steps)
    spent = sum(total.cost for total in totals)
    return round(max(Decimal(dearest * finished_recipients - spent), Decimal(0)), 6)


def _unit_price(run: Run, channel: str, totals: Sequence[Total]) -> Decimal:
    """The average of the messages that were paid for, or the expected price while there are none."""
    paid = [
        total
        for total in totals
        if total.channel == channel and (total.outcome == "sent" or total.reason in ("undelivered", "outcome_unknown"))
    ]
    count = sum(total.deliveries for total in paid)
    if not count:
        return Decimal(run.unit_prices[channel])
    return sum((total.cost for total in paid), Decimal(0)) / count
