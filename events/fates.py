"""What became of events: under each rule that they matched, and then on each channel."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from events.models.events import Event, Match
from events.models.rules import EventRule
from notification_api import notifications
from notification_api.models import Delivery


@dataclass(frozen=True)
class Fate:
    match: Match
    rule: EventRule | None
    deliveries: list[Delivery]


def fates_of(events: Sequence[Event]) -> dict[int, list[Fate]]:
    matches = list(Match.objects.filter(event__in=events).defer("secret").order_by("pk"))
    rules = EventRule.objects.only("name").in_bulk({match.rule_id for match in matches})
    deliveries = defaultdict(list)
    for delivery in notifications.deliveries_of([match.notification_id for match in matches if match.notification_id]):
        deliveries[delivery.notification_id].append(delivery)
    fates: dict[int, list[Fate]] = {event.pk: [] for event in events}
    for match in matches:
        fates[match.event_id].append(Fate(match, rules.get(match.rule_id), deliveries[match.notification_id or -1]))
    return fates
