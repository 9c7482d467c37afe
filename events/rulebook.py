"""Rules, ready to be asked about an event. Each process reads a rule again only when it has changed."""

import uuid
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from events.conditions import Check, text_of
from events.inner import InnerEvent, digest_of
from events.models.rules import EventRule
from events.parameters import as_time, find
from notification_api.notifications import New, Origin


class Unfit(Exception):
    """The event, or its outside data, lacks something that the rule needs. It never quotes a value."""


class Rule:
    def __init__(self, row: EventRule) -> None:
        self.row, self.zone = row, row.zone
        self.conditions, self.due_conditions = row.conditions, row.due_conditions
        self.timing_key = row.look_up_of(row.time_from)
        self.origin = Origin(
            id=row.pk,
            title=row.name,
            template_id=row.template_id,
            plan_id=row.plan_id,
            is_promo=row.is_promo,
            priority=row.priority,
            send_window=row.send_window,
            time_zone=row.time_zone,
            budget=row.budget,
        )

    def fits(self, event: InnerEvent) -> bool:
        return all(check.holds(event.data, self.zone) for check in self.conditions)

    def unmet(self, checks: list[Check], data: Mapping[str, Any]) -> list[Check]:
        return [check for check in checks if not check.holds(data, self.zone)]

    def key_of(self, event: InnerEvent) -> uuid.UUID | None:
        """What ties a notification to the events that call it off."""
        if not self.row.cancel_on:
            return None
        if not self.row.cancel_key:
            return digest_of(str(self.row.pk), event.user_id or (event.to.get("email") or event.to["phone"]).lower())
        return digest_of(str(self.row.pk), text_of(_parameter(event, self.row.cancel_key)))

    def questions(self, event: InnerEvent) -> dict[str, Any]:
        """The values to look up, by their sources' keys."""
        return {key: _parameter(event, path) for key, path in self.row.look_ups.items()}

    def due_at(self, event: InnerEvent, happened_at: datetime, outside: Mapping[str, Any]) -> datetime:
        delay = timedelta(seconds=self.row.delay_seconds)
        if not self.row.time_from:
            return happened_at + delay
        start = as_time(find(outside if self.timing_key else event.data, self.row.time_from), self.zone)
        if start is None:
            raise Unfit(_("%(parameter)s is absent, or is not a time.") % {"parameter": self.row.time_from})
        # Whole days keep the local time, so that "a day before" holds across a change of the clocks.
        return (start.astimezone(UTC if delay.seconds else self.zone) + delay).astimezone(UTC)

    def expires_at(self, due_at: datetime) -> datetime | None:
        return due_at + timedelta(seconds=self.row.ttl_seconds) if self.row.ttl_seconds else None

    def notification(self, event: InnerEvent, due_at: datetime, outside: Mapping[str, Any], is_sensitive: bool) -> New:
        values = {**outside, "event": event.data}
        return New(self.origin, event.user_id, values, event.to, self.expires_at(due_at), is_sensitive)


def _parameter(event: InnerEvent, path: str) -> Any:
    found = find(event.data, path)
    if found is None and path == "user_id":
        found = event.user_id or None
    if found is None:
        raise Unfit(_("The event has no %(parameter)s.") % {"parameter": path})
    return found


_known: dict[uuid.UUID, Rule] = {}


def concerning(types: Collection[str]) -> list[Rule]:
    """The rules that these types start or call off, even those that are off."""
    return _rules(EventRule.objects.filter(Q(event_type__in=types) | Q(cancel_on__overlap=list(types))))


def by_id(rule_id: uuid.UUID | None) -> Rule | None:
    return next(iter(_rules(EventRule.objects.filter(pk=rule_id))), None) if rule_id else None


def is_sensitive(event_type: str) -> bool:
    return EventRule.objects.filter(event_type=event_type, sensitive=True).exists()


def _rules(rows: QuerySet[EventRule]) -> list[Rule]:
    stamps = dict(rows.values_list("pk", "updated_at"))
    if stale := [pk for pk, stamp in stamps.items() if pk not in _known or _known[pk].row.updated_at != stamp]:
        _known.update(
            {row.pk: Rule(row) for row in EventRule.objects.filter(pk__in=stale).prefetch_related("condition_rows")}
        )
    return [_known[pk] for pk in stamps if pk in _known]
