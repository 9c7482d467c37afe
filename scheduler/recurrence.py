"""When a repeating mailing falls due."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

STEPS = {"daily": relativedelta(days=1), "weekly": relativedelta(weeks=1), "monthly": relativedelta(months=1)}


def occurrences_after(moment: datetime, anchor: datetime, frequency: str, zone: ZoneInfo) -> Iterator[datetime]:
    """The repeats of `anchor` that are later than `moment`, in UTC, without end.

    Each has the anchor's local time. A time that the clocks skip moves forward by the gap; one that they show twice
    counts the first time; a day that the month lacks becomes its last.
    """
    local = anchor.astimezone(zone).replace(tzinfo=None, fold=0)
    for count in itertools.count(1):
        occurrence = (local + STEPS[frequency] * count).replace(tzinfo=zone).astimezone(UTC)
        if occurrence > moment:
            moment = occurrence
            yield occurrence


def advance(
    last: datetime, now: datetime, anchor: datetime, frequency: str, zone: ZoneInfo
) -> tuple[list[datetime], datetime]:
    """The occurrences after `last` that have already passed, and the first that has not."""
    missed: list[datetime] = []
    for occurrence in occurrences_after(last, anchor, frequency, zone):
        if occurrence > now:
            return missed, occurrence
        missed.append(occurrence)
    raise AssertionError("the series has no end")
