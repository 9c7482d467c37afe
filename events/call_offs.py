"""A later event calls off what an earlier one with the same key has not yet sent, whichever of them comes in first."""

import uuid
from collections.abc import Collection, Sequence
from datetime import datetime

import msgspec

from events import sql
from events.models.events import CallOff
from notification_api import notifications
from task_queue import db


class New(msgspec.Struct):
    key: uuid.UUID
    happened_at: datetime
    event_pk: int
    detail: str


def apply(new: Sequence[New]) -> None:
    """A match that has not committed yet is missed here. It asks `overtaken_by` again when it falls due."""
    if new:
        keys = list({each.key for each in new})
        db.execute(sql.NOTE_CALL_OFFS, call_offs=msgspec.json.encode(new).decode())
        db.execute(sql.CALL_OFF_WAITING, keys=keys)
        notifications.call_off([pk for (pk,) in db.rows(sql.CALL_OFF_NOTIFIED, keys=keys)])


def latest(keys: Collection[uuid.UUID | None]) -> dict[uuid.UUID | None, CallOff]:
    return CallOff.objects.in_bulk([key for key in keys if key])


def overtaken_by(call_off: CallOff | None, happened_at: datetime, event_pk: int) -> str | None:
    """Names the event that calls this one off, if one does. No event calls itself off."""
    is_later = call_off and (call_off.happened_at, call_off.event_pk) > (happened_at, event_pk)
    return call_off.detail if call_off and is_later else None
