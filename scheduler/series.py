"""Moves a mailing on when its run ends: to Done, or back to Pending for its next occurrence."""

from datetime import datetime

from mailings.models import Mailing
from scheduler import recurrence
from task_queue import clock

LISTED = 10


def end_occurrence(mailing: Mailing) -> str:
    """The caller holds the mailing's lock. Returns a note on the occurrences that were missed, if any."""
    now = clock.now()
    stored = Mailing.objects.filter(pk=mailing.pk)
    last = mailing.scheduled_datetime
    if mailing.is_immediate or not mailing.repeat_frequency or last is None:
        stored.update(status=Mailing.Status.DONE, updated_at=now)
        return ""
    anchor = mailing.repeat_anchor or last
    missed, upcoming = recurrence.advance(last, now, anchor, mailing.repeat_frequency, mailing.zone)
    note = _missed_note(missed, mailing)
    stored.update(
        status=Mailing.Status.PENDING,
        scheduled_datetime=upcoming,
        repeat_anchor=anchor,
        note=f"{mailing.note} {note}".strip(),
        updated_at=now,
    )
    return note


def _missed_note(missed: list[datetime], mailing: Mailing) -> str:
    if not missed:
        return ""
    times = ", ".join(f"{moment.astimezone(mailing.zone):%Y-%m-%d %H:%M}" for moment in missed[:LISTED])
    more = f" and {len(missed) - LISTED} more" if len(missed) > LISTED else ""
    count = "1 occurrence" if len(missed) == 1 else f"{len(missed)} occurrences"
    return f"Missed {count}, as the last run started late or was still sending: {times}{more} ({mailing.zone.key})."
